import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Artifact, Bundle } from "../../schemas/api/bundle.ts";
import type { Limits } from "../../schemas/limits.ts";
import { readVerified } from "../../src/base/digest.ts";
import { onDisk } from "../../src/base/disk.ts";
import { Failure } from "../../src/base/failure.ts";
import { CONTROLLER_RETRY, OciClient } from "../../src/oci/client.ts";
import type { ArtifactReader } from "../../src/source/artifact-reader.ts";
import { Source } from "../../src/source/oci/fetch.ts";
import type { SourcePolicy } from "../../src/source/policy.ts";
import { ArtifactStore } from "../../src/source/store.ts";
import { type Cache, keyOf } from "../runtime/cache.ts";
import { UNTRACKED } from "../runtime/reconciler.ts";
import { ArtifactIndex, type ArtifactIndexDeps } from "./artifact-index.ts";
import { readSecrets, type SecretStores } from "./secrets.ts";

export interface FetcherSettings {
  /** The default is a temporary folder, which is removed on exit. */
  storageDir?: string | undefined;
  /** The maximum size of the store in bytes. */
  storageLimit: number;
  /** How long a replaced artifact is still served. */
  retentionMs: number;
  policy: Omit<SourcePolicy, "allowLayouts">;
  allowLinkLocal?: boolean | undefined;
  limits: Limits;
}

export interface FetcherDeps {
  bundles: Cache<Bundle>;
  stores: SecretStores;
  referencedRevisions?: ArtifactIndexDeps["referencedRevisions"];
  allowLayouts: boolean;
  /** The URL at which the artifacts are served. Absent for a command that serves nothing. */
  baseUrl?: string;
  signal: AbortSignal;
}

/**
 * Returns the settings for a command that reads Bundles once. It uses the caller's cloud identity, and no operator
 * policy.
 */
export function oneOffSettings(
  { limits, allowLinkLocal }: Pick<FetcherSettings, "limits" | "allowLinkLocal">,
  namespaces: string[],
): FetcherSettings {
  const policy = { allowedRegistries: [], requireVerification: false, cloudIdentityNamespaces: namespaces };
  return { limits, allowLinkLocal, storageLimit: Infinity, retentionMs: Infinity, policy };
}

/** Fetches the revisions of Bundles into the store, and reads them from it. It listens on nothing and writes no status. */
export interface Fetcher extends ArtifactReader {
  source: Source;
  index: ArtifactIndex;
  policy: SourcePolicy;
  storageDir: string;
  close(): Promise<void>;
}

export async function openFetcher(settings: FetcherSettings, deps: FetcherDeps): Promise<Fetcher> {
  const { bundles, stores, allowLayouts, baseUrl = "", signal } = deps;
  const storageDir =
    settings.storageDir ??
    (await onDisk("make a temporary folder", () => mkdtemp(join(tmpdir(), "kubebundle-"))));
  const store = await ArtifactStore.open(storageDir, {
    maxBytes: settings.storageLimit,
    pinned: () => index.current(),
  });
  const policy = { ...settings.policy, allowLayouts };
  const client = new OciClient(settings.limits, CONTROLLER_RETRY, settings);
  const source = new Source({ client, store, policy, baseUrl });
  const index: ArtifactIndex = new ArtifactIndex({
    bundles,
    store,
    policy,
    fetch: async (bundle, revision) =>
      source.fetchRevision(bundle, await readSecrets(bundle, stores, UNTRACKED), revision, signal),
    referencedRevisions: deps.referencedRevisions ?? (() => new Set()),
    retentionMs: settings.retentionMs,
  });
  return {
    source,
    index,
    policy,
    storageDir,
    async resolve(bundle, revision, onRead) {
      const basis = [String(bundle.metadata.generation)];
      if (revision !== bundle.status?.artifact?.revision) {
        await readSecrets(bundle, stores, {
          track(kind, key) {
            onRead(kind, key.name);
            const { changes } = kind === stores.secrets.type.kind ? stores.secrets : stores.serviceAccounts;
            basis.push(changes.get(keyOf(key))?.metadata.resourceVersion ?? "");
          },
        });
      }
      return index.resolve(bundle, revision, basis.join());
    },
    read: (bundle, artifact) => readArtifact(index, bundle, artifact),
    async close() {
      await client.close();
      if (!settings.storageDir) await rm(storageDir, { recursive: true, force: true });
    },
  };
}

async function readArtifact(
  index: ArtifactIndex,
  { metadata }: Bundle,
  { digest, revision }: Artifact,
): Promise<Uint8Array> {
  const file = await index.open({ ...metadata, digest });
  if (!file) throw new Failure("ArtifactUnavailable", `revision ${revision} is no longer served`);
  if (!file.handle) return file.bytes;
  try {
    const content = file.handle.createReadStream({ start: 0, autoClose: false });
    return await readVerified(content, { digest, size: file.size }, `revision ${revision}`);
  } finally {
    await file.handle.close();
  }
}
