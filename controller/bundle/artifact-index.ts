import type { Artifact, Bundle } from "../../schemas/api/bundle.ts";
import { mapConcurrently, Semaphore, SingleFlight } from "../../src/base/concurrency.ts";
import { Failure, messageOf } from "../../src/base/failure.ts";
import type { ArtifactAddress } from "../../src/source/artifact-path.ts";
import { canServe, type SourcePolicy } from "../../src/source/policy.ts";
import { hasOptionsOf } from "../../src/source/revision.ts";
import type { ArtifactStore, ReadGrant, StoredFile } from "../../src/source/store.ts";
import { type Cache, keyOf } from "../runtime/cache.ts";

export interface ArtifactIndexDeps {
  bundles: Cache<Bundle>;
  store: ArtifactStore;
  policy: SourcePolicy;
  /** Stores a revision of a Bundle again. */
  fetch: (bundle: Bundle, revision: string) => Promise<Artifact>;
  /** Returns the revisions of a Bundle that deployments still name. */
  referencedRevisions: (bundleKey: string) => Set<string>;
  /** How long a replaced artifact stays in service, for consumers that have just read the old status. */
  retentionMs: number;
}

interface RetainedArtifact {
  bundleKey: string;
  claim: ReadGrant;
  revision: string;
  untilMs: number;
  /** Present if it was resolved as a pin, with what it was resolved under. */
  pin?: { artifact: Artifact; basis: string } | undefined;
}

/** Says which artifacts are in service, from the resources alone, so that any replica can serve them. */
export class ArtifactIndex {
  /** Is called for a Bundle whose current artifact has no file, so that the Bundle does not stay Ready. */
  onMissing: (bundleKey: string) => void = () => undefined;
  readonly #options: ArtifactIndexDeps;
  /** By UID and revision. */
  readonly #retained = new Map<string, RetainedArtifact>();
  readonly #prefetches = new Semaphore(4);
  readonly #fetches = new SingleFlight<Artifact>();

  constructor(options: ArtifactIndexDeps) {
    this.#options = options;
    options.bundles.onChange((key, before, after) => {
      const [replaced, current] = [before?.status?.artifact, after?.status?.artifact];
      // A replica that stands by must have it before the leader or the registry is lost. If this fails, a sweep tries again.
      if (
        before &&
        after &&
        current &&
        current.digest !== replaced?.digest &&
        !options.store.hasGrant({ digest: current.digest, reader: after.metadata.uid })
      )
        this.#prefetches.take(() => this.requireFile(after, current)).catch(() => undefined);
      if (before && after && replaced && current && canServe(after, options.policy)) {
        if (replaced.revision !== current.revision && canServe(before, options.policy))
          this.#remember(before, replaced);
      } else if (replaced) {
        // What is withdrawn, and not replaced, gets no grace, and neither does anything from before it.
        for (const [id, { bundleKey }] of this.#retained) if (bundleKey === key) this.#retained.delete(id);
      }
    });
  }

  /** Undefined if nothing names this artifact. A miss in the store is fetched from the registry again. */
  open(address: ArtifactAddress): Promise<StoredFile | undefined> {
    return this.#find(address, (claim) => this.#options.store.read(claim), this.onMissing);
  }

  async #find<T>(
    address: ArtifactAddress,
    look: (claim: ReadGrant) => Promise<T>,
    onMissing?: (bundleKey: string) => void,
  ): Promise<T | undefined> {
    const { bundles } = this.#options;
    const bundle = bundles.get(keyOf(address));
    const current = bundle?.status?.artifact;
    if (bundle?.metadata.uid !== address.uid || !current || !canServe(bundle, this.#options.policy))
      return undefined;
    const revision =
      current.digest === address.digest ? current.revision : await this.#findRetained(bundle, address.digest);
    if (revision === undefined) return undefined;

    const claim = { digest: address.digest, reader: address.uid };
    try {
      const stored = await look(claim);
      if (stored) return stored;
      if ((await this.#fetch(bundle, revision)).digest !== address.digest)
        throw new Error("it no longer unpacks to the same bytes");
      return await look(claim);
    } catch (error) {
      if (revision === current.revision) onMissing?.(keyOf(address));
      const message = `revision ${revision} of Bundle ${keyOf(address)} is not in the store and cannot be fetched again: ${messageOf(error)}`;
      throw new Failure("ArtifactUnavailable", message, { cause: error });
    }
  }

  /** A revision under the Bundle's present url, credentials and trust. `basis` changes with any of them. */
  async resolve(bundle: Bundle, revision: string, basis: string): Promise<Artifact> {
    const current = bundle.status?.artifact;
    if (current?.revision === revision) return current;
    const known = this.#retained.get(`${bundle.metadata.uid}/${revision}`)?.pin;
    if (known?.basis === basis) return known.artifact;
    try {
      const artifact = await this.#fetch(bundle, revision, basis);
      this.#remember(bundle, artifact, { artifact, basis });
      return artifact;
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      const message = `revision ${revision} cannot be had from the Bundle ${keyOf(bundle.metadata)} as it is now: ${error.message}`;
      throw new Failure("ArtifactUnavailable", message, { cause: error, retryAfterMs: error.retryAfterMs });
    }
  }

  /** Puts the file back if it is missing, or fails. */
  async requireFile({ metadata }: Bundle, { digest }: Pick<Artifact, "digest">): Promise<void> {
    await this.#find({ ...metadata, digest }, (claim) => this.#options.store.has(claim));
  }

  /** The present artifacts, which the store keeps even when it is full. */
  current(): (ReadGrant & { bundleKey: string })[] {
    return [...this.#options.bundles.values()].flatMap(({ metadata, status }) =>
      status?.artifact
        ? [{ digest: status.artifact.digest, reader: metadata.uid, bundleKey: keyOf(metadata) }]
        : [],
    );
  }

  /** Takes earlier artifacts out of service once nothing names them, frees the disk, and notices damage. */
  async collectGarbage(): Promise<void> {
    const { store, retentionMs, referencedRevisions } = this.#options;
    for (const [id, { bundleKey, revision, untilMs }] of this.#retained) {
      if (untilMs <= Date.now() && !referencedRevisions(bundleKey).has(revision)) this.#retained.delete(id);
    }
    const current = this.current();
    // After a restart nothing has asked for some of these yet, and the registry may no longer have them.
    const pinned = current.flatMap(({ bundleKey, reader }) => {
      const latest = this.#options.bundles.get(bundleKey)?.status?.artifact?.revision;
      const older = [...referencedRevisions(bundleKey)].filter((revision) => revision !== latest);
      return older.flatMap((revision) => store.withOrigin(reader, `${revision} `));
    });
    await store.collectGarbage(
      [...current, ...pinned, ...[...this.#retained.values()].map(({ claim }) => claim)],
      retentionMs,
    );
    // A Bundle that is failing on a newer digest would never fetch its last good one again by itself.
    await mapConcurrently(current, 4, async ({ bundleKey, digest }) => {
      const bundle = this.#options.bundles.get(bundleKey);
      if (bundle) await this.requireFile(bundle, { digest }).catch(() => this.onMissing(bundleKey));
    });
  }

  /** After a restart only a named revision's manifest digest is known, so it is fetched once to learn its file's. */
  async #findRetained(bundle: Bundle, digest: string): Promise<string | undefined> {
    const { uid } = bundle.metadata;
    const known = [...this.#retained.values()].find(
      ({ claim }) => claim.reader === uid && claim.digest === digest,
    );
    if (known) return known.revision;
    for (const revision of this.#options.referencedRevisions(keyOf(bundle.metadata))) {
      if (
        !hasOptionsOf(bundle.spec, revision) ||
        revision === bundle.status?.artifact?.revision ||
        this.#retained.has(`${uid}/${revision}`)
      )
        continue;
      const artifact = await this.#fetch(bundle, revision);
      this.#remember(bundle, artifact);
      if (artifact.digest === digest) return revision;
    }
    return undefined;
  }

  #fetch(bundle: Bundle, revision: string, basis = ""): Promise<Artifact> {
    return this.#fetches.run(`${bundle.metadata.uid}/${revision}/${basis}`, () =>
      this.#options.fetch(bundle, revision),
    );
  }

  #remember({ metadata }: Bundle, { digest, revision }: Artifact, pin?: RetainedArtifact["pin"]): void {
    const earlier = {
      pin,
      bundleKey: keyOf(metadata),
      claim: { digest, reader: metadata.uid },
      revision,
      untilMs: Date.now() + this.#options.retentionMs,
    };
    this.#retained.set(`${metadata.uid}/${revision}`, earlier);
  }
}
