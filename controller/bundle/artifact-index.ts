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
  /** Fetches a revision of a Bundle into the store again. */
  fetch: (bundle: Bundle, revision: string) => Promise<Artifact>;
  /** Returns the revisions of a Bundle that deployments still name. */
  referencedRevisions: (bundleKey: string) => Set<string>;
  /** How long a replaced artifact is still served, for consumers that have just read the old status. */
  retentionMs: number;
}

interface RetainedArtifact {
  bundleKey: string;
  grant: ReadGrant;
  revision: string;
  untilMs: number;
  /** Present for a pinned revision. `basis` identifies the Bundle settings with which it was resolved. */
  pin?: { artifact: Artifact; basis: string } | undefined;
}

/** Decides which artifacts are served. It uses only the resources for that, so that any replica can serve them. */
export class ArtifactIndex {
  /** Is called for a Bundle whose current artifact has no file, so that the Bundle does not stay Ready. */
  onMissing: (bundleKey: string) => void = () => undefined;
  readonly #deps: ArtifactIndexDeps;
  /** The previous and pinned artifacts that are still served, by Bundle UID and revision. */
  readonly #retained = new Map<string, RetainedArtifact>();
  readonly #prefetches = new Semaphore(4);
  readonly #fetches = new SingleFlight<Artifact>();

  constructor(deps: ArtifactIndexDeps) {
    this.#deps = deps;
    deps.bundles.onChange((key, before, after) => {
      const replaced = before?.status?.artifact;
      const current = after?.status?.artifact;
      // A standby replica must fetch the artifact before the leader or the registry fails. If this fetch fails, garbage
      // collection retries it.
      if (
        before &&
        after &&
        current &&
        current.digest !== replaced?.digest &&
        !deps.store.hasGrant({ digest: current.digest, reader: after.metadata.uid })
      )
        this.#prefetches.take(() => this.requireFile(after, current)).catch(() => undefined);
      if (before && after && replaced && current && canServe(after, deps.policy)) {
        if (replaced.revision !== current.revision && canServe(before, deps.policy))
          this.#retain(before, replaced);
      } else if (replaced) {
        // An artifact that is withdrawn without a replacement stops being served immediately, and so do the Bundle's
        // previous artifacts.
        for (const [id, { bundleKey }] of this.#retained) if (bundleKey === key) this.#retained.delete(id);
      }
    });
  }

  /**
   * Opens an artifact, and fetches it again if it is missing from the store. Returns undefined if no resource refers to
   * it.
   */
  open(address: ArtifactAddress): Promise<StoredFile | undefined> {
    return this.#find(address, (grant) => this.#deps.store.read(grant), this.onMissing);
  }

  async #find<T>(
    address: ArtifactAddress,
    lookup: (grant: ReadGrant) => Promise<T>,
    onMissing?: (bundleKey: string) => void,
  ): Promise<T | undefined> {
    const { bundles } = this.#deps;
    const bundle = bundles.get(keyOf(address));
    const current = bundle?.status?.artifact;
    if (bundle?.metadata.uid !== address.uid || !current || !canServe(bundle, this.#deps.policy))
      return undefined;
    const revision =
      current.digest === address.digest ? current.revision : await this.#findRetained(bundle, address.digest);
    if (revision === undefined) return undefined;

    const grant = { digest: address.digest, reader: address.uid };
    try {
      const stored = await lookup(grant);
      if (stored) return stored;
      if ((await this.#fetch(bundle, revision)).digest !== address.digest)
        throw new Error("the revision no longer unpacks to the same bytes");
      return await lookup(grant);
    } catch (error) {
      if (revision === current.revision) onMissing?.(keyOf(address));
      const message = `revision ${revision} of Bundle ${keyOf(address)} is not in the store and cannot be fetched again: ${messageOf(error)}`;
      throw new Failure("ArtifactUnavailable", message, { cause: error });
    }
  }

  /**
   * Resolves a revision with the Bundle's current URL, credentials and verification settings. `basis` changes with any
   * of them.
   */
  async resolve(bundle: Bundle, revision: string, basis: string): Promise<Artifact> {
    const current = bundle.status?.artifact;
    if (current?.revision === revision) return current;
    const known = this.#retained.get(`${bundle.metadata.uid}/${revision}`)?.pin;
    if (known?.basis === basis) return known.artifact;
    try {
      const artifact = await this.#fetch(bundle, revision, basis);
      this.#retain(bundle, artifact, { artifact, basis });
      return artifact;
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      const message = `revision ${revision} cannot be fetched with the current settings of the Bundle ${keyOf(bundle.metadata)}: ${error.message}`;
      throw new Failure("ArtifactUnavailable", message, { cause: error, retryAfterMs: error.retryAfterMs });
    }
  }

  /** Fetches the artifact again if its file is missing, and throws if that fails. */
  async requireFile({ metadata }: Bundle, { digest }: Pick<Artifact, "digest">): Promise<void> {
    await this.#find({ ...metadata, digest }, (grant) => this.#deps.store.has(grant));
  }

  /** Returns the current artifacts, which the store keeps even when it is full. */
  current(): (ReadGrant & { bundleKey: string })[] {
    return [...this.#deps.bundles.values()].flatMap(({ metadata, status }) =>
      status?.artifact
        ? [{ digest: status.artifact.digest, reader: metadata.uid, bundleKey: keyOf(metadata) }]
        : [],
    );
  }

  /**
   * Stops serving previous artifacts that nothing refers to, frees disk space, and restores missing or damaged files.
   */
  async collectGarbage(): Promise<void> {
    const { store, retentionMs, referencedRevisions } = this.#deps;
    for (const [id, { bundleKey, revision, untilMs }] of this.#retained) {
      if (untilMs <= Date.now() && !referencedRevisions(bundleKey).has(revision)) this.#retained.delete(id);
    }
    const current = this.current();
    // Keep the files of all referenced revisions. After a restart some have not been requested yet, and the registry
    // may have deleted them.
    const pinned = current.flatMap(({ bundleKey, reader }) => {
      const latest = this.#deps.bundles.get(bundleKey)?.status?.artifact?.revision;
      const older = [...referencedRevisions(bundleKey)].filter((revision) => revision !== latest);
      return older.flatMap((revision) => store.withOrigin(reader, `${revision} `));
    });
    await store.collectGarbage(
      [...current, ...pinned, ...[...this.#retained.values()].map(({ grant }) => grant)],
      retentionMs,
    );
    // Check the current files here, because a Bundle that fails on a newer digest never fetches its last good artifact
    // again.
    await mapConcurrently(current, 4, async ({ bundleKey, digest }) => {
      const bundle = this.#deps.bundles.get(bundleKey);
      if (bundle) await this.requireFile(bundle, { digest }).catch(() => this.onMissing(bundleKey));
    });
  }

  /**
   * Finds the revision of an artifact digest. After a restart only the manifest digests of referenced revisions are
   * known, so each is fetched once to learn its artifact digest.
   */
  async #findRetained(bundle: Bundle, digest: string): Promise<string | undefined> {
    const { uid } = bundle.metadata;
    const known = [...this.#retained.values()].find(
      ({ grant }) => grant.reader === uid && grant.digest === digest,
    );
    if (known) return known.revision;
    for (const revision of this.#deps.referencedRevisions(keyOf(bundle.metadata))) {
      if (
        !hasOptionsOf(bundle.spec, revision) ||
        revision === bundle.status?.artifact?.revision ||
        this.#retained.has(`${uid}/${revision}`)
      )
        continue;
      const artifact = await this.#fetch(bundle, revision);
      this.#retain(bundle, artifact);
      if (artifact.digest === digest) return revision;
    }
    return undefined;
  }

  #fetch(bundle: Bundle, revision: string, basis = ""): Promise<Artifact> {
    return this.#fetches.run(`${bundle.metadata.uid}/${revision}/${basis}`, () =>
      this.#deps.fetch(bundle, revision),
    );
  }

  #retain({ metadata }: Bundle, { digest, revision }: Artifact, pin?: RetainedArtifact["pin"]): void {
    const retained = {
      pin,
      bundleKey: keyOf(metadata),
      grant: { digest, reader: metadata.uid },
      revision,
      untilMs: Date.now() + this.#deps.retentionMs,
    };
    this.#retained.set(`${metadata.uid}/${revision}`, retained);
  }
}
