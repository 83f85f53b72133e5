// This folder is the OCI client. `OciClient.open` returns a `Repository`, which is a repository in a registry or an
// OCI layout on disk. A registry request goes through `RegistryRepository` (the distribution protocol),
// `RegistryHost` (HTTP or HTTPS), authentication, redirects and retries to a connection pool of `src/net`.
import type { Limits } from "../../schemas/limits.ts";
import { ConnectionPools, type DialOptions } from "../net/pools.ts";
import { type RetryPolicy, transportOver, withRedirects, withRetries } from "../net/transport.ts";
import { TokenCache, withAuthentication } from "./auth/authenticate.ts";
import type { CredentialSource } from "./auth/credentials.ts";
import { Layout } from "./layout.ts";
import type { Location, RegistryLocation } from "./reference.ts";
import { registryError } from "./registry-error.ts";
import { apiAddress, RegistryHost } from "./registry-host.ts";
import { RegistryRepository, type TransferListener } from "./registry.ts";
import type { Repository } from "./repository.ts";

/** The retry policy of commands, which can afford to wait. */
export const CLI_RETRY: RetryPolicy = { attempts: 6, maxWaitMs: 60_000 };
/** The retry policy of reconcilers. Waits are short, because the work queue retries with its own backoff. */
export const CONTROLLER_RETRY: RetryPolicy = { attempts: 2, maxWaitMs: 250 };

/** The settings with which one caller accesses a repository. */
export interface Access extends DialOptions {
  insecure?: boolean | undefined;
  credentials?: CredentialSource | undefined;
  /** Requests push permission with the first token, which saves a second token request. */
  willPush?: boolean;
  onTransfer?: TransferListener | undefined;
  /** Aborts every request made through the repository. */
  signal?: AbortSignal | undefined;
}

/** Opens repositories, and owns the connections and tokens that they share. */
export class OciClient {
  readonly limits: Limits;
  readonly #retry: RetryPolicy;
  readonly #plainHosts = new Set<string>();
  readonly #pools: ConnectionPools;
  readonly #tokenCache = new TokenCache();

  constructor(
    limits: Limits,
    retry: RetryPolicy,
    { allowLinkLocal = false }: { allowLinkLocal?: boolean | undefined } = {},
  ) {
    this.#pools = new ConnectionPools(allowLinkLocal);
    this.limits = limits;
    this.#retry = retry;
  }

  open(location: Location, access: Access = {}): Repository {
    if (location.kind === "layout") return new Layout(location.folder, this.limits);
    return new RegistryRepository(location, this.#connect(location, access), {
      ...access,
      limits: this.limits,
    });
  }

  /** Throws unless the registry accepts these credentials. */
  async checkLogin(host: string, access: Access): Promise<void> {
    const response = await this.#connect({ kind: "registry", host, repository: "" }, access).send({
      method: "GET",
      target: "/v2/",
    });
    if (response.status !== 200)
      throw await registryError(response, `log in to ${host}`, "check that this is a registry's address");
    await response.body.dump();
  }

  close(): Promise<void> {
    return this.#pools.close();
  }

  #connect(location: RegistryLocation, access: Access): RegistryHost {
    const { insecure = false, credentials, signal } = access;
    const anonymous = withRedirects(
      withRetries(
        transportOver((url) => this.#pools.for(url, access), signal),
        this.#retry,
        signal,
      ),
    );
    const transport = withAuthentication(anonymous, {
      host: apiAddress(location.host),
      credentials: () => credentials?.(location) ?? Promise.resolve(undefined),
      tokenCache: this.#tokenCache,
    });
    return new RegistryHost({ host: location.host, insecure, transport, plainHosts: this.#plainHosts });
  }
}
