// This folder holds the HTTP code that other folders share: connection pools, proxies, the link-local guard, error
// messages and a small server. A client starts with a `Transport` over a pool (`transportOver`), and wraps it with
// `withRetries` and `withRedirects`.
import { Readable } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Dispatcher } from "undici";
import { backoffMs, sleep } from "../base/concurrency.ts";
import { Failure } from "../base/failure.ts";
import { USER_AGENT } from "../base/version.ts";
import { headerOf, type Headers, isDroppedConnection, isLoopback, retryAfterMs } from "./errors.ts";

/** A stream is passed as a function, so that a retry can restart it. */
export type BlobContent = Uint8Array | (() => AsyncIterable<Uint8Array>);

export interface HttpRequest {
  method: "GET" | "HEAD" | "POST" | "PUT";
  url: URL;
  /** Header names must be in lower case. */
  headers?: Record<string, string>;
  body?: BlobContent;
  /** The scopes that a registry token for this request must have. */
  scopes?: string[];
}

export interface HttpResponse {
  /** The URL that responded, after any redirects. */
  url: URL;
  status: number;
  headers: Headers;
  /** Read or `dump` the body to release the connection. */
  body: Dispatcher.ResponseData["body"];
}

/** Sends one HTTP request. Retries, redirects and authentication each wrap a Transport and return a new one. */
export type Transport = (request: HttpRequest) => Promise<HttpResponse>;

export function transportOver(
  dispatcherFor: (url: URL) => Dispatcher,
  signal: AbortSignal | undefined,
): Transport {
  return async ({ method, url, headers, body }) => {
    // undici releases a connection one event loop turn after its response. Wait for that, or undici opens a new
    // connection.
    await nextTurn();
    const response = await dispatcherFor(url).request({
      origin: url.origin,
      path: url.pathname + url.search,
      method,
      headers: { "user-agent": USER_AGENT, ...headers },
      body: typeof body === "function" ? Readable.from(body(), { objectMode: false }) : body,
      signal,
      // undici would otherwise close the connection after each HEAD.
      reset: method === "HEAD" ? false : undefined,
    });
    return { url, status: response.statusCode, headers: response.headers, body: response.body };
  };
}

export interface RetryPolicy {
  attempts: number;
  /** The longest wait between attempts. A response with a longer Retry-After is returned to the caller. */
  maxWaitMs: number;
}

const TRANSIENT = [408, 429, 500, 502, 503, 504];

export function withRetries(
  next: Transport,
  policy: RetryPolicy,
  signal: AbortSignal | undefined,
): Transport {
  return async (request) => {
    for (let attempt = 1; ; attempt++) {
      const isLast = attempt >= policy.attempts;
      let waitMs = backoffMs(attempt, 200, policy.maxWaitMs);
      try {
        const response = await next(request);
        waitMs = retryAfterMs(response.headers, Date.now()) ?? waitMs;
        if (isLast || !TRANSIENT.includes(response.status) || waitMs > policy.maxWaitMs) return response;
        await response.body.dump();
      } catch (error) {
        if (isLast || !isDroppedConnection(error)) throw error;
      }
      await sleep(waitMs, signal);
    }
  };
}

const MAX_REDIRECTS = 10;

export function withRedirects(next: Transport): Transport {
  return async (first) => {
    let request = first;
    for (let hop = 0; hop <= MAX_REDIRECTS; hop++) {
      const response = await next(request);
      const isRead = request.method === "GET" || request.method === "HEAD";
      if (!(isRead ? [301, 302, 303, 307, 308] : [307, 308]).includes(response.status)) return response;
      await response.body.dump();
      const url = followLink(response, headerOf(response.headers, "location"));
      const { authorization, ...anonymous } = request.headers ?? {};
      request =
        url.origin === request.url.origin ? { ...request, url } : { ...request, url, headers: anonymous };
    }
    throw new Failure("RegistryError", `${first.url.host} redirects in a loop; check the registry's proxy`);
  };
}

/** Resolves a URL from a response, such as a redirect's Location. Rejects a downgrade from HTTPS to HTTP. */
export function followLink(response: Pick<HttpResponse, "url">, link: string | undefined): URL {
  const from = response.url;
  if (link === undefined || !URL.canParse(link, from.href)) {
    throw new Failure("RegistryError", `${from.host} answered without a valid URL for the next request`);
  }
  const url = new URL(link, from);
  const mayBePlain = from.protocol === "http:" || (isLoopback(from.hostname) && isLoopback(url.hostname));
  if (url.protocol === "https:" || (url.protocol === "http:" && mayBePlain)) return url;
  throw new Failure(
    "RegistryError",
    `${from.host} points to ${url.protocol}//${url.host}, which is not protected by TLS; check the registry's external URL and its proxy's X-Forwarded-Proto`,
  );
}
