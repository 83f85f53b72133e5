// This folder gets and caches registry credentials from the controller's cloud identity. Each cloud has one file.
import { LRUCache } from "lru-cache";
import { SingleFlight } from "../../../base/concurrency.ts";
import { Failure } from "../../../base/failure.ts";
import { isLoopback } from "../../../net/errors.ts";
import type { Credentials, CredentialSource } from "../../../oci/auth/credentials.ts";
import { aws } from "./aws.ts";
import { azure } from "./azure.ts";
import { gcp } from "./gcp.ts";
import type { Environment } from "./provider.ts";

const PROVIDERS = { aws, gcp, azure };
const MAX_CACHE_MS = 30 * 60_000;

export type ProviderName = keyof typeof PROVIDERS;

/**
 * Returns the origin to log in to, if it is one of the cloud's registries or loopback. A token can be valid for the
 * whole cloud account, so it must not be sent to any other host that a Bundle names.
 */
export function cloudRegistry(name: ProviderName, host: string, insecure: boolean): URL {
  const { hostname, port } = new URL(`https://${host}`);
  if (isLoopback(hostname)) return new URL(`${insecure ? "http" : "https"}://${host}`);
  if (PROVIDERS[name].hosts.test(hostname) && port === "" && !insecure) return new URL(`https://${host}`);
  throw new Failure(
    "AccessDenied",
    `the ${name} identity is sent only to that cloud's registries, over TLS, and ${host} is not one of them; use spec.secretRef`,
    { permanent: true },
  );
}

/** Logs in to cloud registries with the controller's identity, and caches each login for part of its lifetime. */
export class CloudLogins {
  readonly #env: Environment;
  readonly #cache = new LRUCache<string, Credentials>({ max: 1000 });
  readonly #fetching = new SingleFlight<Credentials>();

  constructor(env: Environment = process.env) {
    this.#env = env;
  }

  sourceFor(name: ProviderName, insecure: boolean): CredentialSource {
    return async ({ host }) => {
      const registry = cloudRegistry(name, host, insecure);
      const key = `${name} ${registry.origin}`;
      const login = async (): Promise<Credentials> => {
        const { lifetimeMs, ...pair } = await PROVIDERS[name].login(registry, this.#env);
        const credentials: Credentials = { kind: "password", ...pair };
        this.#cache.set(key, credentials, {
          ttl: Math.ceil(Math.max(1, Math.min(lifetimeMs / 2, MAX_CACHE_MS))),
        });
        return credentials;
      };
      return this.#cache.get(key) ?? this.#fetching.run(key, login);
    };
  }
}
