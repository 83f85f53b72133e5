import { Readable } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Dispatcher } from "undici";
import { backoffMs, sleep } from "../base/concurrency.ts";
import { Failure } from "../base/failure.ts";
import { USER_AGENT } from "../base/version.ts";
import { headerOf, type Headers, isDroppedConnection, isLoopback, retryAfterMs } from "./errors.ts";

/** A stream is given as a function, so that a retry can start it again. */
export type BlobContent = Uint8Array | (() => AsyncIterable<Uint8Array>);

export interface HttpRequest {
  method: "GET" | "HEAD" | "POST" | "PUT";
  url: URL;
  /** With lower-case names. */
  headers?: Record<string, string>;
  body?: BlobContent;
  /** What a token for this request must allow. */
  scopes?: string[];
}

export interface HttpResponse {
  /** Where the answer came from, after any redirects. */
  url: URL;
  status: number;
  headers: Headers;
  /** Read it or `dump` it, so that the connection is free again. */
  body: Dispatcher.ResponseData["body"];
}

/** Retries, redirects and authentication each wrap one of these and give another. */
export type Transport = (request: HttpRequest) => Promise<HttpResponse>;

export function transportOver(
  dispatcherFor: (url: URL) => Dispatcher,
  signal: AbortSignal | undefined,
): Transport {
  return async ({ method, url, headers, body }) => {
    // undici frees a connection one turn after its answer, and would sooner open another than wait for that.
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
  /** A longer Retry-After is handed to the caller instead of being waited out. */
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

/** Resolves an address that a response gave. One that gives up TLS is refused. */
export function followLink(response: Pick<HttpResponse, "url">, link: string | undefined): URL {
  const from = response.url;
  if (link === undefined || !URL.canParse(link, from.href)) {
    throw new Failure("RegistryError", `${from.host} answered without a usable address to go on to`);
  }
  const url = new URL(link, from);
  const mayBePlain = from.protocol === "http:" || (isLoopback(from.hostname) && isLoopback(url.hostname));
  if (url.protocol === "https:" || (url.protocol === "http:" && mayBePlain)) return url;
  throw new Failure(
    "RegistryError",
    `${from.host} points to ${url.protocol}//${url.host}, which is not protected by TLS; check the registry's external URL and its proxy's X-Forwarded-Proto`,
  );
}
