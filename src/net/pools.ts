import { readFileSync } from "node:fs";
import { createSecureContext, rootCertificates, type SecureContext } from "node:tls";
import { LRUCache } from "lru-cache";
import { Agent, type Dispatcher, ProxyAgent } from "undici";
import { digestOf } from "../base/digest.ts";
import { Failure, messageOf } from "../base/failure.ts";
import { assertNotLinkLocal, guardedLookup } from "./link-local.ts";
import { proxyAuthorization, proxyFor } from "./proxy.ts";

/** PEM text. `ca` is trusted in addition to the default CAs, because blobs are often served by another host. */
export interface TlsSettings {
  ca?: string | undefined;
  cert?: string | undefined;
  key?: string | undefined;
}

export interface DialOptions {
  tls?: TlsSettings | undefined;
  /** Overrides the proxy from the environment. */
  proxy?: URL | undefined;
}

const TIMEOUTS = { connectTimeout: 10_000, headersTimeout: 60_000, bodyTimeout: 60_000 };

/** HTTP connection pools. Requests with different certificates or proxies never share a pool. */
export class ConnectionPools {
  readonly #pools = new LRUCache<string, Dispatcher>({
    max: 256,
    dispose: (pool) => void pool.close().catch(() => undefined),
  });

  readonly #allowLinkLocal: boolean;

  constructor(allowLinkLocal: boolean) {
    this.#allowLinkLocal = allowLinkLocal;
  }

  /**
   * Returns the pool for a URL, after the link-local check. Every request to a registry, its token service or a
   * redirect target goes through here.
   */
  for(url: URL, options: DialOptions): Dispatcher {
    const { tls = {}, proxy = proxyFor(url) } = options;
    if (!this.#allowLinkLocal)
      for (const { hostname } of proxy ? [url, proxy] : [url]) assertNotLinkLocal(hostname);
    const key = digestOf(JSON.stringify([tls.ca, tls.cert, tls.key, proxy]));
    const pool = this.#pools.get(key) ?? createPool(toSecureContext(tls), proxy, this.#allowLinkLocal);
    this.#pools.set(key, pool);
    return pool;
  }

  async close(): Promise<void> {
    await Promise.all([...this.#pools.values()].map((pool) => pool.destroy()));
  }
}

/** Creates a pool for addresses that the operator configured, not a tenant. Link-local addresses are allowed. */
export function createTrustedPool(proxy: URL | undefined): Dispatcher {
  return createPool(undefined, proxy, true);
}

function createPool(
  secureContext: SecureContext | undefined,
  proxy: URL | undefined,
  allowLinkLocal: boolean,
): Dispatcher {
  const connect = {
    secureContext,
    timeout: TIMEOUTS.connectTimeout,
    lookup: allowLinkLocal ? undefined : guardedLookup,
  };
  if (!proxy) return new Agent({ ...TIMEOUTS, connect });
  return new ProxyAgent({
    ...TIMEOUTS,
    uri: proxy.origin,
    token: proxyAuthorization(proxy),
    proxyTunnel: false,
    requestTls: connect,
    proxyTls: connect,
  });
}

function toSecureContext({ ca, cert, key }: TlsSettings): SecureContext | undefined {
  if (ca === undefined && cert === undefined && key === undefined) return undefined;
  try {
    if ((cert === undefined) !== (key === undefined))
      throw new Error("a client certificate and its key must be set together");
    if (ca !== undefined && !ca.includes("-----BEGIN CERTIFICATE-----"))
      throw new Error("the CA holds no PEM certificate");
    return createSecureContext({
      ca: ca === undefined ? undefined : [ca, ...defaultAuthorities()],
      cert,
      key,
    });
  } catch (error) {
    throw new Failure(
      "InvalidSpec",
      `the TLS settings for the registry cannot be used: ${messageOf(error)}; check the files or the Secret`,
    );
  }
}

function defaultAuthorities(): string[] {
  try {
    return [...rootCertificates, readFileSync(process.env.NODE_EXTRA_CA_CERTS ?? "", "utf8")];
  } catch {
    return [...rootCertificates];
  }
}
