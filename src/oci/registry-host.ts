import { codeOf, Failure } from "../base/failure.ts";
import { isLoopback, isPlainHttpServer } from "../net/errors.ts";
import type { HttpRequest, HttpResponse, Transport } from "../net/transport.ts";
import { DOCKER_HUB } from "./reference.ts";
import { unreachable } from "./registry-error.ts";

export interface RegistryRequest extends Omit<HttpRequest, "url"> {
  /** A path on this host, or a URL that the registry returned. */
  target: string | URL;
}

export interface RegistryHostOptions {
  host: string;
  insecure: boolean;
  transport: Transport;
  /** The loopback hosts that were found to use plain HTTP. All connections of one client share this set. */
  plainHosts: Set<string>;
}

export function apiAddress(host: string): string {
  return host === DOCKER_HUB ? "registry-1.docker.io" : host;
}

/** Sends requests to one registry over HTTPS or HTTP, and converts network errors to Failures. */
export class RegistryHost {
  readonly #options: RegistryHostOptions;

  constructor(options: RegistryHostOptions) {
    this.#options = options;
  }

  async send({ target, ...request }: RegistryRequest): Promise<HttpResponse> {
    const { host, insecure, transport, plainHosts } = this.#options;
    const address = apiAddress(host);
    const isPlain = insecure || plainHosts.has(host);
    const url =
      typeof target === "string" ? new URL(`${isPlain ? "http" : "https"}://${address}${target}`) : target;
    try {
      const response = await transport({ ...request, url });
      // A server that has switched to TLS answers a plain HTTP request with 400.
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
