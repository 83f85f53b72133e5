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

/** For a command, which has nothing else to do while it waits. */
export const CLI_RETRY: RetryPolicy = { attempts: 6, maxWaitMs: 60_000 };
/** For a reconciler, whose queue does the longer waiting. */
export const CONTROLLER_RETRY: RetryPolicy = { attempts: 2, maxWaitMs: 250 };

/** How one user of the client reaches a repository. */
export interface Access extends DialOptions {
  insecure?: boolean | undefined;
  credentials?: CredentialSource | undefined;
  /** Asks for a token that may push from the start, which saves a second one. */
  willPush?: boolean;
  onTransfer?: TransferListener | undefined;
  /** Ends every request made through the repository. */
  signal?: AbortSignal | undefined;
}

/** Opens repositories, and owns the connections and tokens that they share. */
export class OciClient {
  readonly limits: Limits;
  readonly #retry: RetryPolicy;
  readonly #plainHosts = new Set<string>();
  readonly #dispatchers: ConnectionPools;
  readonly #memory = new TokenCache();

  constructor(
    limits: Limits,
    retry: RetryPolicy,
    { allowLinkLocal = false }: { allowLinkLocal?: boolean | undefined } = {},
  ) {
    this.#dispatchers = new ConnectionPools(allowLinkLocal);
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

  /** Fails unless the registry lets these credentials in. */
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
    return this.#dispatchers.close();
  }

  #connect(location: RegistryLocation, access: Access): RegistryHost {
    const { insecure = false, credentials, signal } = access;
    const anonymous = withRedirects(
      withRetries(
        transportOver((url) => this.#dispatchers.for(url, access), signal),
        this.#retry,
        signal,
      ),
    );
    const exchange = withAuthentication(anonymous, {
      host: apiAddress(location.host),
      credentials: () => credentials?.(location) ?? Promise.resolve(undefined),
      memory: this.#memory,
    });
    return new RegistryHost({ host: location.host, insecure, exchange, plainHosts: this.#plainHosts });
  }
}
