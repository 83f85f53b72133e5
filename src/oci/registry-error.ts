import { Failure } from "../base/failure.ts";
import { objectsAt, textAt, tryParseJson } from "../base/json.ts";
import { readAtMost } from "../base/limits.ts";
import {
  describeNetworkError,
  isPlainHttpServer,
  isUntrustedCertificate,
  retryAfterMs,
} from "../net/errors.ts";
import type { HttpResponse } from "../net/transport.ts";

export function unreachable(host: string, error: unknown): Failure {
  if (error instanceof Failure) return error;
  let remedy = "check its address and the network";
  if (isPlainHttpServer(error)) remedy = "pass --insecure, or set spec.insecure, if that is intended";
  if (isUntrustedCertificate(error)) remedy = "provide its CA with --ca-file, or in spec.certSecretRef";
  const message = `cannot reach the registry ${host}: ${describeNetworkError(error)}; ${remedy}`;
  return new Failure("RegistryUnreachable", message, { cause: error });
}

/** Returns the status with the registry's error codes and messages, as in `400 MANIFEST_INVALID: manifest invalid`. */
async function describeResponse(response: HttpResponse): Promise<string> {
  const body = tryParseJson((await readAtMost(response.body, 64 * 1024).catch(() => undefined)) ?? "");
  const errors = objectsAt(body, "errors").map((error) =>
    [textAt(error, "code"), textAt(error, "message")].filter(Boolean).join(": "),
  );
  const details = errors.join(", ") || (textAt(body, "error_description") ?? textAt(body, "details") ?? "");
  return `${response.status} ${details.replaceAll(/\p{Cc}/gu, " ").slice(0, 300)}`.trim();
}

/** Converts an unexpected response to a Failure. `action` follows the word "cannot", as in "cannot read x". */
export async function registryError(
  response: HttpResponse,
  action: string,
  remedy?: string,
): Promise<Failure> {
  const finding = `cannot ${action}: the registry answered ${await describeResponse(response)}`;
  const options = { retryAfterMs: retryAfterMs(response.headers, Date.now()) };
  if (response.status === 401 || response.status === 403) {
    return new Failure(
      "AuthenticationFailed",
      `${finding}; check that the repository exists and that the credentials (bundle login, or spec.secretRef) give access to it`,
    );
  }
  if (response.status === 429)
    return new Failure(
      "RegistryError",
      `${finding}; its rate limit is exceeded, so try again later`,
      options,
    );
  const advice = response.status >= 500 ? "try again later" : remedy;
  return new Failure("RegistryError", advice ? `${finding}; ${advice}` : finding, options);
}
