import { createHash, createHmac, timingSafeEqual } from "node:crypto";
import type { IncomingMessage } from "node:http";
import type { Bundle } from "../../schemas/api/bundle.ts";
import { readWholeFile } from "../../src/base/disk.ts";
import { Failure } from "../../src/base/failure.ts";
import { objectsAt, textAt, tryParseJson } from "../../src/base/json.ts";
import { readAtMost } from "../../src/base/limits.ts";
import { headerOf } from "../../src/net/errors.ts";
import { rejectOtherMethods, type Route, sendJson, sendText } from "../../src/net/server.ts";
import { type Cache, keyOf } from "../runtime/cache.ts";

const MAX_BODY_BYTES = 1024 * 1024;
/**
 * Bundles are checked again after these delays, because the distribution registry announces a manifest just before it
 * moves the tag.
 */
const RECHECK_DELAYS_MS = [1000, 5000];
const MIN_TOKEN_LENGTH = 16;

/** A token bucket that allows `burst` requests at once, and then `perSecond` requests each second. */
export class RateLimit {
  readonly #burst: number;
  readonly #perSecond: number;
  #spent = 0;
  #atMs = 0;

  constructor(burst: number, perSecond: number) {
    this.#burst = burst;
    this.#perSecond = perSecond;
  }

  take(nowMs: number): boolean {
    this.#spent = Math.max(0, this.#spent - (Math.max(0, nowMs - this.#atMs) / 1000) * this.#perSecond);
    this.#atMs = nowMs;
    if (this.#spent + 1 > this.#burst) return false;
    this.#spent++;
    return true;
  }
}

/**
 * Returns the repositories, without their host, for which a request reports a push. Undefined if the format is unknown.
 */
export function pushedRepositories(body: unknown): string[] | undefined {
  const events = objectsAt(body, "events");
  // Only pushes count. The registry also reports our own pulls, and reacting to them would cause an endless loop.
  const isManifestPush = (event: object): boolean =>
    textAt(event, "action") === "push" && /manifest|index/.test(textAt(event, "target", "mediaType") ?? "");
  if (events.length > 0)
    return events.filter(isManifestPush).flatMap((event) => textAt(event, "target", "repository") ?? []);
  const ofHarbor = textAt(body, "event_data", "repository", "repo_full_name");
  if (ofHarbor) return textAt(body, "type") === "PUSH_ARTIFACT" ? [ofHarbor] : [];
  const reference = textAt(body, "reference") ?? textAt(body, "repository");
  return reference ? [repositoryOf(reference)] : undefined;
}

/** Strips the host, because a registry seldom knows the host name that Bundles use for it. */
function repositoryOf(reference: string): string {
  return reference.replace(/^oci:\/\/[^/]*\/|^(localhost|[^/]*[.:][^/]*)\//, "").split(/[:@]/)[0] ?? "";
}

/** Reads the token. It is called for each request, so that a mounted Secret can be rotated. */
export async function readWebhookToken(path: string): Promise<string> {
  const token = (await readWholeFile(path)).toString().trim();
  if (token.length >= MIN_TOKEN_LENGTH) return token;
  throw new Failure(
    "InvalidSpec",
    `the webhook token in ${path} is shorter than ${MIN_TOKEN_LENGTH} characters; generate a random token, for example with openssl rand -hex 32`,
  );
}

function isAuthentic({ headers }: IncomingMessage, body: Buffer, token: string): boolean {
  const hashOf = (text: string): Buffer => createHash("sha256").update(text).digest();
  const equals = (given: string | undefined, expected: string): boolean =>
    timingSafeEqual(hashOf(given ?? ""), hashOf(expected));
  const [, scheme = "", value = ""] = /^(\w+) +(.*)$/.exec(headers.authorization ?? "") ?? [];
  const password =
    scheme.toLowerCase() === "basic"
      ? Buffer.from(value, "base64")
          .toString()
          .replace(/^[^:]*:/, "")
      : value;
  return (
    equals(password, token) ||
    equals(
      headerOf(headers, "x-hub-signature-256"),
      `sha256=${createHmac("sha256", token).update(body).digest("hex")}`,
    )
  );
}

/**
 * Handles `POST /webhook`. A request only makes Bundles check their registry now; nothing in it is trusted as content.
 */
export function webhookRoute(
  tokenFile: string,
  bundles: Cache<Bundle>,
  enqueue: (key: string) => void,
): Route {
  // Unauthenticated requests have their own rate limit, so that they cannot use up the registry's.
  const triggers = new RateLimit(50, 10);
  const refusals = new RateLimit(10, 1);
  return async (request, response, path) => {
    if (path !== "/webhook") return false;
    if (rejectOtherMethods(request, response, ["POST"])) return true;
    const tooMany = (): true => sendText(response.setHeader("retry-after", "1"), 429, "too many requests");
    const body = await readAtMost(request.iterator({ destroyOnReturn: false }), MAX_BODY_BYTES);
    if (!body) return sendText(response.setHeader("connection", "close"), 413, "the body is over 1 MiB");
    if (!isAuthentic(request, body, await readWebhookToken(tokenFile))) {
      return refusals.take(Date.now())
        ? sendText(response, 401, "send the token as Authorization: Bearer TOKEN")
        : tooMany();
    }

    const repositories = pushedRepositories(tryParseJson(body));
    if (!repositories)
      return sendText(response, 400, 'send a registry\'s notification, or {"reference": "oci://HOST/REPO"}');
    if (repositories.length > 0 && !triggers.take(Date.now())) return tooMany();
    const matching =
      repositories.length > 0
        ? [...bundles.values()].filter(({ spec }) => repositories.includes(repositoryOf(spec.url)))
        : [];
    const keys = matching.map(({ metadata }) => keyOf(metadata));
    keys.forEach(enqueue);
    if (keys.length > 0)
      for (const delayMs of RECHECK_DELAYS_MS) setTimeout(() => keys.forEach(enqueue), delayMs).unref();
    return sendJson(response, 202, { bundles: matching.length });
  };
}
