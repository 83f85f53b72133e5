// This folder holds the operations behind the commands and the package's exports: pack, push, pull, copy, sign,
// verify, diff and inspect. An operation parses its references, opens repositories through `withRegistries`, and
// returns plain data. It prints nothing.
import { setMaxListeners } from "node:events";
import type { SkippedFile } from "../../schemas/file-tree.ts";
import { DEFAULT_LIMITS, type Limits } from "../../schemas/limits.ts";
import type { TlsSettings } from "../net/pools.ts";
import { type CredentialSource, fromLogin } from "../oci/auth/credentials.ts";
import { findStoredCredentials } from "../oci/auth/keychain.ts";
import { CLI_RETRY, OciClient } from "../oci/client.ts";
import { type Location, normalHost } from "../oci/reference.ts";
import type { TransferListener } from "../oci/registry.ts";
import type { Repository } from "../oci/repository.ts";

export interface CommonOptions {
  /** Overrides limits. A limit that is not set keeps its default. */
  limits?: Partial<Limits> | undefined;
}

export interface RegistryOptions extends CommonOptions {
  /** Uses plain HTTP. `true` applies to the registries that the call names; a list applies to those hosts. */
  insecure?: boolean | string[] | undefined;
  /**
   * The login for one registry: `host`, or by default the registry of the operation's reference. Other registries use
   * Docker's stored logins.
   */
  credentials?: { username: string; password: string; host?: string | undefined } | undefined;
  /** Allows link-local addresses, which cloud metadata services use. */
  allowLinkLocal?: boolean | undefined;
  tls?: TlsSettings | undefined;
  onTransfer?: TransferListener | undefined;
  signal?: AbortSignal | undefined;
}

export interface ArtifactRef {
  /** The digest of the manifest. */
  digest: string;
  /** The reference including the digest, so that it always identifies this content. */
  reference: string;
}

export interface WithSkippedFiles {
  leftOut: SkippedFile[];
}

export function limitsOf(options: CommonOptions): Limits {
  return { ...DEFAULT_LIMITS, ...options.limits };
}

export type OpenRepository = (location: Location, purpose?: "push") => Repository;

/**
 * Runs one operation with its own connections. `named` lists the locations that the user named. `insecure` applies
 * only to them, never to a registry that a bundle references. The `credentials` option applies to the last registry
 * in the list.
 */
export async function withRegistries<T>(
  named: Location[],
  options: RegistryOptions,
  work: (open: OpenRepository) => Promise<T>,
): Promise<T> {
  const { tls, onTransfer, signal, credentials: given } = options;
  const hosts = named.flatMap((location) => (location.kind === "registry" ? [location.host] : []));
  const ownHost = given?.host ? normalHost(given.host) : hosts.at(-1);
  const plainHosts = Array.isArray(options.insecure)
    ? options.insecure.map(normalHost)
    : options.insecure
      ? hosts
      : [];
  const credentials: CredentialSource = (location) =>
    given && location.host === ownHost
      ? Promise.resolve(fromLogin(given.username, given.password))
      : findStoredCredentials(location);
  // Abort the requests that are still running when the operation ends or fails.
  const end = new AbortController();
  setMaxListeners(0, end.signal);
  const onAbort = (): void => end.abort(signal?.reason);
  signal?.throwIfAborted();
  signal?.addEventListener("abort", onAbort);
  const client = new OciClient(limitsOf(options), CLI_RETRY, options);
  try {
    return await work((location, purpose) => {
      const insecure = location.kind === "registry" && plainHosts.includes(location.host);
      return client.open(location, {
        insecure,
        tls,
        onTransfer,
        signal: end.signal,
        credentials,
        willPush: purpose === "push",
      });
    });
  } catch (error) {
    signal?.throwIfAborted();
    throw error;
  } finally {
    signal?.removeEventListener("abort", onAbort);
    end.abort();
    await client.close();
  }
}
