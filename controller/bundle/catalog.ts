import type { Artifact, Bundle } from "../../schemas/bundle.ts";
import { Failure, messageOf } from "../../src/failure.ts";
import type { ArtifactAddress } from "../../src/source/artifact-path.ts";
import type { Source } from "../../src/source/source.ts";
import type { ArtifactStore, Claim, StoredFile } from "../../src/source/store.ts";
import { SharedWork } from "../../src/waiting.ts";
import { type Cache, keyOf } from "../runtime/cache.ts";

export interface CatalogOptions {
  bundles: Cache<Bundle>;
  source: Source;
  store: ArtifactStore;
  /** How long a replaced artifact stays in service, for consumers that have just read the old status. */
  graceMs: number;
  signal: AbortSignal;
}

/** Says which artifacts are in service, from the Bundles' statuses alone, so that any replica can serve them. */
export class Catalog {
  readonly #options: CatalogOptions;
  readonly #replaced = new Map<string, { claim: Claim; artifact: Artifact; untilMs: number }>();
  readonly #refills = new SharedWork<void>();

  constructor(options: CatalogOptions) {
    this.#options = options;
    options.bundles.onChange((_key, before, after) => {
      const artifact = before?.status?.artifact;
      if (!artifact || artifact.digest === after?.status?.artifact?.digest) return;
      const claim = { digest: artifact.digest, reader: before.metadata.uid };
      this.#replaced.set(claimKey(claim), { claim, artifact, untilMs: Date.now() + options.graceMs });
    });
  }

  /** Undefined if no Bundle names this artifact. A miss in the store is fetched from the registry again. */
  async open(address: ArtifactAddress): Promise<StoredFile | undefined> {
    const { bundles, source, store, signal } = this.#options;
    const bundle = bundles.get(keyOf(address));
    if (bundle?.metadata.uid !== address.uid) return undefined;
    const claim = { digest: address.digest, reader: address.uid };
    const current = bundle.status?.artifact;
    const artifact =
      current?.digest === address.digest ? current : this.#replaced.get(claimKey(claim))?.artifact;
    if (!artifact) return undefined;

    const stored = await store.read(claim);
    if (stored) return stored;
    try {
      await this.#refills.run(claimKey(claim), () => source.refill(bundle, artifact, signal));
    } catch (error) {
      const message = `revision ${artifact.revision} of Bundle ${keyOf(address)} is not in the store and cannot be fetched again: ${messageOf(error)}`;
      throw new Failure("ArtifactUnavailable", message, { cause: error });
    }
    return store.read(claim);
  }

  /** Takes replaced artifacts out of service once their time is up, and frees the disk. */
  sweep(): Promise<void> {
    const { bundles, store, graceMs } = this.#options;
    for (const [key, { untilMs }] of this.#replaced) if (untilMs <= Date.now()) this.#replaced.delete(key);
    const current = [...bundles.values()].flatMap(({ metadata, status }) =>
      status?.artifact ? [{ digest: status.artifact.digest, reader: metadata.uid }] : [],
    );
    return store.sweep([...current, ...[...this.#replaced.values()].map(({ claim }) => claim)], graceMs);
  }
}

function claimKey({ reader, digest }: Claim): string {
  return `${reader}/${digest}`;
}
