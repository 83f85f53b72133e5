import { codeOf, Failure } from "../base/failure.ts";
import { isLoopback, isPlainHttpServer } from "../net/errors.ts";
import type { HttpRequest, HttpResponse, Transport } from "../net/transport.ts";
import { DOCKER_HUB } from "./reference.ts";
import { unreachable } from "./registry-error.ts";

export interface RegistryRequest extends Omit<HttpRequest, "url"> {
  /** A path on this host, or an address that the registry gave. */
  target: string | URL;
}

export interface RegistryHostOptions {
  host: string;
  insecure: boolean;
  exchange: Transport;
  /** The loopback hosts that were found to speak plain HTTP. It outlives this object. */
  plainHosts: Set<string>;
}

export function apiAddress(host: string): string {
  return host === DOCKER_HUB ? "registry-1.docker.io" : host;
}

/** Sends requests to one registry under the right scheme, and words the errors of the network. */
export class RegistryHost {
  readonly #options: RegistryHostOptions;

  constructor(options: RegistryHostOptions) {
    this.#options = options;
  }

  async send({ target, ...request }: RegistryRequest): Promise<HttpResponse> {
    const { host, insecure, exchange, plainHosts } = this.#options;
    const address = apiAddress(host);
    const isPlain = insecure || plainHosts.has(host);
    const url =
      typeof target === "string" ? new URL(`${isPlain ? "http" : "https"}://${address}${target}`) : target;
    try {
      const response = await exchange({ ...request, url });
      // This is how a server that has since turned to TLS answers.
      if (response.status === 400) plainHosts.delete(host);
      return response;
    } catch (error) {
      if (error instanceof Failure) throw error;
      const wantsPlain = isPlainHttpServer(error) || (url.port === "" && codeOf(error) === "ECONNREFUSED");
      if (!isPlain && typeof target === "string" && isLoopback(url.hostname) && wantsPlain) {
        plainHosts.add(host);
        return this.send({ ...request, target });
      }
      plainHosts.delete(host);
      throw unreachable(host, error);
    }
  }
}
