// This folder answers a registry's authentication challenge with stored credentials, and caches the tokens.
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

/** Caches authentication challenges and tokens, so that later requests need no 401 round trip and no new token. */
export class TokenCache {
  readonly challenges = new LRUCache<string, Challenge>({ max: 1000 });
  /** The key includes the credentials, so a token is only used with the credentials that it was issued for. */
  readonly tokens = new LRUCache<string, string>({ max: 10_000 });
}

export interface AuthOptions {
  /** The registry's host. Requests to any other host are sent without credentials. */
  host: string;
  credentials: () => Promise<Credentials | undefined>;
  tokenCache: TokenCache;
}

/** Answers Basic and Bearer challenges. Every token is requested with the original credentials, never with a token. */
export function withAuthentication(
  next: Transport,
  { host, credentials, tokenCache }: AuthOptions,
): Transport {
  let loadedCredentials: Promise<Credentials | undefined> | undefined;
  const fetching = new Map<string, Promise<string>>();

  async function authorization(
    request: HttpRequest,
    challenge: Challenge,
    rejectedHeader?: string,
  ): Promise<string | undefined> {
    loadedCredentials ??= credentials();
    const given = await loadedCredentials;
    if (given?.kind === "bearer") return `Bearer ${given.token}`;
    if (challenge.scheme === "basic")
      return given?.kind === "password" ? `Basic ${encodeLogin(given)}` : undefined;

    const key = digestOf(JSON.stringify([request.url.origin, request.scopes, given]));
    const known = tokenCache.tokens.get(key);
    if (known && known !== rejectedHeader) return known;
    tokenCache.tokens.delete(key);
    // Add the scopes of a new challenge, which may require more than the request declared. The scopes of a cached
    // challenge belong to another request.
    const asked = rejectedHeader === undefined ? [] : (challenge.parameters.get("scope")?.split(" ") ?? []);
    const token =
      fetching.get(key) ??
      fetchToken(next, request.url, challenge, mergeScopes([...(request.scopes ?? []), ...asked]), given)
        .then(({ header, ttlMs }) => {
          tokenCache.tokens.set(key, header, { ttl: ttlMs });
          return header;
        })
        .finally(() => fetching.delete(key));
    fetching.set(key, token);
    return token;
  }

  return async (request) => {
    const { origin, protocol } = request.url;
    if (request.url.host !== new URL(`${protocol}//${host}`).host) return next(request);
    const send = (header: string | undefined): Promise<HttpResponse> =>
      next(header ? { ...request, headers: { ...request.headers, authorization: header } } : request);

    const cachedChallenge = tokenCache.challenges.get(origin);
    const first =
      cachedChallenge &&
      (await authorization(request, cachedChallenge).catch((error: unknown) => {
        // The token service may have moved. Drop the cached challenge, so that the next request gets a new one.
        tokenCache.challenges.delete(origin);
        throw error;
      }));
    const response = await send(first);
    if (response.status !== 401 || response.url.origin !== origin) return response;

    const offered = parseChallenges(headerOf(response.headers, "www-authenticate") ?? "");
    const challenge =
      offered.find(({ scheme }) => scheme === "bearer") ?? offered.find(({ scheme }) => scheme === "basic");
    if (!challenge) return response;
    tokenCache.challenges.set(origin, challenge);
    const second = await authorization(request, challenge, first ?? "").catch(async (error: unknown) => {
      await response.body.dump();
      throw error;
    });
    if (second === undefined || (second === first && challenge.scheme === "basic")) return response;
    await response.body.dump();
    return send(second);
  };
}

/** Merges scopes into one for each resource, with all the actions that were requested for it. */
function mergeScopes(scopes: string[]): string[] {
  const actions = new Map<string, string[]>();
  for (const scope of scopes.filter((text) => text.includes(":"))) {
    const resource = scope.slice(0, scope.lastIndexOf(":"));
    actions.set(resource, [...(actions.get(resource) ?? []), ...scope.slice(resource.length + 1).split(",")]);
  }
  return [...actions].map(([resource, names]) => `${resource}:${[...new Set(names)].join(",")}`);
}

async function fetchToken(
  transport: Transport,
  registry: URL,
  { parameters }: Challenge,
  scopes: string[],
  credentials: Exclude<Credentials, { kind: "bearer" }> | undefined,
): Promise<{ header: string; ttlMs: number }> {
  const realm = followLink({ url: registry }, parameters.get("realm"));
  const service = parameters.get("service");
  const send = (request: HttpRequest): Promise<HttpResponse> =>
    transport(request).catch((error: unknown) =>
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
