import { Agent } from "undici";
import type { Limits } from "../../schemas/limits.ts";
import { exchangeOver, type RetryPolicy, withRedirects, withRetries } from "./exchange.ts";
import { Layout } from "./layout.ts";
import type { Location } from "./reference.ts";
import { RegistryHost } from "./registry-host.ts";
import { RegistryRepository } from "./registry.ts";
import type { Repository } from "./repository.ts";

/** For a command, which has nothing else to do while it waits. */
export const PATIENT: RetryPolicy = { attempts: 6, maxWaitMs: 60_000 };
/** For a reconciler, whose queue does the longer waiting. */
export const IMPATIENT: RetryPolicy = { attempts: 2, maxWaitMs: 250 };

/** How one user of the client reaches a repository. */
export interface Access {
  insecure?: boolean | undefined;
  /** Ends every request made through the repository. */
  signal?: AbortSignal | undefined;
}

/** Opens repositories, and owns the connections that they share. */
export class OciClient {
  readonly limits: Limits;
  readonly #retry: RetryPolicy;
  readonly #plainHosts = new Set<string>();
  readonly #dispatcher = new Agent({ connectTimeout: 10_000, headersTimeout: 60_000, bodyTimeout: 60_000 });

  constructor(limits: Limits, retry: RetryPolicy) {
    this.limits = limits;
    this.#retry = retry;
  }

  open(location: Location, { insecure = false, signal }: Access = {}): Repository {
    if (location.kind === "layout") return new Layout(location.folder, this.limits);
    const exchange = withRedirects(withRetries(exchangeOver(this.#dispatcher, signal), this.#retry, signal));
    const host = new RegistryHost({ host: location.host, insecure, exchange, plainHosts: this.#plainHosts });
    return new RegistryRepository(location, host, this.limits);
  }

  close(): Promise<void> {
    return this.#dispatcher.destroy();
  }
}
