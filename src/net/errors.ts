import { codeOf, messageOf } from "../base/failure.ts";

const UNTRUSTED = "its certificate is not signed by a trusted authority";
const NO_ANSWER = "it did not answer in time";
const DROPPED = "the connection was dropped";

// These texts are fixed. Node's own messages contain ports and addresses that vary, which would change a resource's
// status on every retry.
const CAUSES: Record<string, string> = {
  ECONNREFUSED: "connection refused",
  ECONNRESET: DROPPED,
  EPIPE: DROPPED,
  UND_ERR_SOCKET: DROPPED,
  UND_ERR_DESTROYED: DROPPED,
  UND_ERR_INFO: DROPPED,
  ERR_HTTP2_STREAM_CANCEL: DROPPED,
  ERR_HTTP2_GOAWAY_SESSION: DROPPED,
  ERR_HTTP2_STREAM_ERROR: DROPPED,
  ERR_HTTP2_SESSION_ERROR: DROPPED,
  ERR_STREAM_PREMATURE_CLOSE: DROPPED,
  ENOTFOUND: "no such host",
  EAI_AGAIN: "the name could not be resolved",
  EHOSTUNREACH: "no route to host",
  ENETUNREACH: "no route to host",
  ETIMEDOUT: NO_ANSWER,
  UND_ERR_CONNECT_TIMEOUT: NO_ANSWER,
  UND_ERR_HEADERS_TIMEOUT: NO_ANSWER,
  UND_ERR_BODY_TIMEOUT: "it stopped sending",
  DEPTH_ZERO_SELF_SIGNED_CERT: UNTRUSTED,
  SELF_SIGNED_CERT_IN_CHAIN: UNTRUSTED,
  UNABLE_TO_VERIFY_LEAF_SIGNATURE: UNTRUSTED,
  UNABLE_TO_GET_ISSUER_CERT_LOCALLY: UNTRUSTED,
  CERT_SIGNATURE_FAILURE: UNTRUSTED,
  CERT_HAS_EXPIRED: "its certificate has expired",
  ERR_SSL_TLSV13_ALERT_CERTIFICATE_REQUIRED: "it requires a client certificate",
  ERR_SSL_SSLV3_ALERT_BAD_CERTIFICATE: "it requires a client certificate that it trusts",
};

export function describeNetworkError(error: unknown): string {
  if (error instanceof Error && error.name === "TimeoutError") return NO_ANSWER;
  if (isPlainHttpServer(error)) return "it speaks plain HTTP, not TLS";
  return CAUSES[codeOf(error) ?? ""] ?? messageOf(error);
}

/** Reports whether an open connection broke. A retry on a new connection is then likely to succeed. */
export function isDroppedConnection(error: unknown): boolean {
  return CAUSES[codeOf(error) ?? ""] === DROPPED;
}

export function isUntrustedCertificate(error: unknown): boolean {
  return CAUSES[codeOf(error) ?? ""] === UNTRUSTED;
}

export function isPlainHttpServer(error: unknown): boolean {
  return ["ERR_SSL_WRONG_VERSION_NUMBER", "ERR_SSL_PACKET_LENGTH_TOO_LONG"].includes(codeOf(error) ?? "");
}

/** Expects the `hostname` of a parsed URL, in which IP addresses are already normalized. */
export function isLoopback(hostname: string): boolean {
  return hostname === "localhost" || hostname === "[::1]" || /^127(\.\d+){3}$/.test(hostname);
}

export type Headers = Record<string, string | string[] | undefined>;

export function headerOf(headers: Headers, name: string): string | undefined {
  const value = headers[name];
  return Array.isArray(value) ? value.join(", ") : value;
}

/** Returns the delay that a Retry-After header requests. The header holds either seconds or a date. */
export function retryAfterMs(headers: Headers, nowMs: number): number | undefined {
  const value = headerOf(headers, "retry-after")?.trim() ?? "";
  const waitMs = /^\d+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - nowMs;
  return Number.isNaN(waitMs) ? undefined : Math.max(0, waitMs);
}
