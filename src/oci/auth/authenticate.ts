import { LRUCache } from "lru-cache";
import { digestOf } from "../../base/digest.ts";
import { Failure } from "../../base/failure.ts";
import { numberAt, textAt, tryParseJson } from "../../base/json.ts";
import { readAtMost } from "../../base/limits.ts";
import { headerOf } from "../../net/errors.ts";
import { followLink, type HttpRequest, type HttpResponse, type Transport } from "../../net/transport.ts";
import { registryError, unreachable } from "../registry-error.ts";
import { type Challenge, parseChallenges } from "./challenge.ts";
import { type Credentials, encodeLogin, IDENTITY_USERNAME } from "./credentials.ts";

const DEFAULT_TOKEN_SECONDS = 60;

/** What a client has learnt about logging in, so that a later request needs no challenge and no new token. */
export class TokenCache {
  readonly challenges = new LRUCache<string, Challenge>({ max: 1000 });
  /** Keyed by the credentials too: a token is never used for anyone but whoever earned it. */
  readonly tokens = new LRUCache<string, string>({ max: 10_000 });
}

export interface AuthOptions {
  /** Requests to any other host go without credentials. */
  host: string;
  credentials: () => Promise<Credentials | undefined>;
  memory: TokenCache;
}

/** Answers Basic and Bearer challenges. Every token is got from the original credentials, never from another token. */
export function withAuthentication(next: Transport, { host, credentials, memory }: AuthOptions): Transport {
  let own: Promise<Credentials | undefined> | undefined;
  const fetching = new Map<string, Promise<string>>();

  async function authorization(
    request: HttpRequest,
    challenge: Challenge,
    refused?: string,
  ): Promise<string | undefined> {
    const given = await (own ??= credentials());
    if (given?.kind === "bearer") return `Bearer ${given.token}`;
    if (challenge.scheme === "basic")
      return given?.kind === "password" ? `Basic ${encodeLogin(given)}` : undefined;

    const key = digestOf(JSON.stringify([request.url.origin, request.scopes, given]));
    const known = memory.tokens.get(key);
    if (known && known !== refused) return known;
    memory.tokens.delete(key);
    // A fresh challenge may ask for more than we thought of; a remembered one was about another request.
    const asked = refused === undefined ? [] : (challenge.parameters.get("scope")?.split(" ") ?? []);
    const token =
      fetching.get(key) ??
      fetchToken(next, request.url, challenge, mergeScopes([...(request.scopes ?? []), ...asked]), given)
        .then(({ header, ttlMs }) => (memory.tokens.set(key, header, { ttl: ttlMs }), header))
        .finally(() => fetching.delete(key));
    fetching.set(key, token);
    return token;
  }

  return async (request) => {
    const { origin, protocol } = request.url;
    if (request.url.host !== new URL(`${protocol}//${host}`).host) return next(request);
    const send = (header: string | undefined): Promise<HttpResponse> =>
      next(header ? { ...request, headers: { ...request.headers, authorization: header } } : request);

    const remembered = memory.challenges.get(origin);
    const first =
      remembered &&
      (await authorization(request, remembered).catch((error: unknown) => {
        // The token service may have moved, which only a new challenge can tell.
        memory.challenges.delete(origin);
        throw error;
      }));
    const response = await send(first);
    if (response.status !== 401 || response.url.origin !== origin) return response;

    const offered = parseChallenges(headerOf(response.headers, "www-authenticate") ?? "");
    const challenge =
      offered.find(({ scheme }) => scheme === "bearer") ?? offered.find(({ scheme }) => scheme === "basic");
    if (!challenge) return response;
    memory.challenges.set(origin, challenge);
    const second = await authorization(request, challenge, first ?? "").catch(async (error: unknown) => {
      await response.body.dump();
      throw error;
    });
    if (second === undefined || (second === first && challenge.scheme === "basic")) return response;
    await response.body.dump();
    return send(second);
  };
}

/** One scope for each resource, with all the actions that were named for it. */
function mergeScopes(scopes: string[]): string[] {
  const actions = new Map<string, string[]>();
  for (const scope of scopes.filter((text) => text.includes(":"))) {
    const resource = scope.slice(0, scope.lastIndexOf(":"));
    actions.set(resource, [...(actions.get(resource) ?? []), ...scope.slice(resource.length + 1).split(",")]);
  }
  return [...actions].map(([resource, names]) => `${resource}:${[...new Set(names)].join(",")}`);
}

async function fetchToken(
  exchange: Transport,
  registry: URL,
  { parameters }: Challenge,
  scopes: string[],
  credentials: Exclude<Credentials, { kind: "bearer" }> | undefined,
): Promise<{ header: string; ttlMs: number }> {
  const realm = followLink({ url: registry }, parameters.get("realm"));
  const service = parameters.get("service");
  const send = (request: HttpRequest): Promise<HttpResponse> =>
    exchange(request).catch((error: unknown) =>
      Promise.reject(unreachable(`${registry.host}'s token service at ${realm.host}`, error)),
    );

  let response: HttpResponse | undefined;
  if (credentials?.kind === "identity") {
    const form = {
      grant_type: "refresh_token",
      refresh_token: credentials.token,
      client_id: "kubebundle",
      scope: scopes.join(" "),
      ...(service && { service }),
    };
    const headers = { "content-type": "application/x-www-form-urlencoded" };
    response = await send({
      method: "POST",
      url: realm,
      headers,
      body: Buffer.from(new URLSearchParams(form).toString()),
    });
  }
  if (!response || response.status === 404 || response.status === 405) {
    await response?.body.dump();
    const url = new URL(realm);
    if (service) url.searchParams.set("service", service);
    for (const scope of scopes) url.searchParams.append("scope", scope);
    const login =
      credentials?.kind === "identity"
        ? { username: IDENTITY_USERNAME, password: credentials.token }
        : credentials;
    response = await send({
      method: "GET",
      url,
      headers: login ? { authorization: `Basic ${encodeLogin(login)}` } : {},
    });
  }
  if (response.status !== 200) throw await registryError(response, `log in to ${registry.host}`);

  const body = tryParseJson((await readAtMost(response.body, 1024 * 1024)) ?? "");
  const token = textAt(body, "token") || textAt(body, "access_token");
  if (!token)
    throw new Failure("RegistryError", `the token service at ${realm.host} answered without a token`);
  return {
    header: `Bearer ${token}`,
    ttlMs: Math.ceil(Math.max(numberAt(body, "expires_in") ?? 0, DEFAULT_TOKEN_SECONDS) * 900),
  };
}
