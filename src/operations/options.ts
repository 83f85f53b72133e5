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
  /** Those that are absent keep their defaults. */
  limits?: Partial<Limits> | undefined;
}

export interface RegistryOptions extends CommonOptions {
  /** Speaks plain HTTP: to the registries that the call names, or to these hosts. */
  insecure?: boolean | string[] | undefined;
  /** For one registry: `host`, or else that of the operation's own reference. Others use Docker's stored logins. */
  credentials?: { username: string; password: string; host?: string | undefined } | undefined;
  /** Permits link-local addresses, where cloud metadata services live. */
  allowLinkLocal?: boolean | undefined;
  tls?: TlsSettings | undefined;
  onTransfer?: TransferListener | undefined;
  signal?: AbortSignal | undefined;
}

export interface ArtifactRef {
  /** Of the manifest. */
  digest: string;
  /** With the digest, so that it names this content for good. */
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
 * Runs one operation with its own connections. `named` are the places that the user named: `insecure` is for those
 * alone, never for a registry that a bundle names, and given credentials are for the last registry among them.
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
  // Whatever is still being tried when the work fails ends with it.
  const end = new AbortController();
  setMaxListeners(0, end.signal);
  const follow = (): void => end.abort(signal?.reason);
  signal?.throwIfAborted();
  signal?.addEventListener("abort", follow);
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
    signal?.removeEventListener("abort", follow);
    end.abort();
    await client.close();
  }
}
