// Fetches a Bundle from an OCI registry or layout. `select-tag.ts` chooses the tag, and `cloud/` gets cloud
// credentials.
import { LRUCache } from "lru-cache";
import type { Artifact, Bundle } from "../../../schemas/api/bundle.ts";
import { durationMs } from "../../../schemas/api/duration.ts";
import { withDeadline } from "../../base/concurrency.ts";
import { digestOf } from "../../base/digest.ts";
import { Failure } from "../../base/failure.ts";
import { toCanonicalJson } from "../../base/json.ts";
import { timestamp } from "../../base/time.ts";
import { download, toServedTarball } from "../../bundle/unpack.ts";
import type { Access, OciClient } from "../../oci/client.ts";
import { DEFAULT_TAG } from "../../oci/reference.ts";
import { type RawManifest, type Repository, requireDigest, requireManifest } from "../../oci/repository.ts";
import { type Trust, type Verified, verifyDigest } from "../../signature/verify.ts";
import { toArtifactPath } from "../artifact-path.ts";
import { checkPolicy, type SourcePolicy } from "../policy.ts";
import { hasOptionsOf, manifestDigestOf, toRevision, unpackOptionsOf } from "../revision.ts";
import type { ArtifactStore } from "../store.ts";
import { CloudLogins } from "./cloud/logins.ts";
import { chooseTag, describeSkipped } from "./select-tag.ts";

export interface SourceOptions {
  client: OciClient;
  store: ArtifactStore;
  policy: SourcePolicy;
  /** The prefix of artifact URLs, without a trailing slash. */
  baseUrl: string;
}

/** The settings that were read from a Bundle's Secrets. */
export interface Secrets extends Pick<Access, "credentials" | "tls" | "proxy"> {
  /** Set if and only if the Bundle has `spec.verify`. */
  trust?: Trust | undefined;
}

export interface Refreshed {
  artifact: Artifact;
  verified: Verified | undefined;
  skipped: string[];
}

/** Turns Bundles into stored artifacts. */
export class Source {
  readonly #options: SourceOptions;
  readonly #cloud = new CloudLogins();
  /**
   * Caches successful verifications by Bundle, digest and trusted signers. An unchanged tag then needs no more
   * requests, and a changed key causes a new verification.
   */
  readonly #verified = new LRUCache<string, Verified>({ max: 20_000 });

  constructor(options: SourceOptions) {
    this.#options = options;
  }

  /** Returns the artifact that the Bundle's spec currently selects. The artifact is verified and in the store. */
  refresh(bundle: Bundle, secrets: Secrets, signal: AbortSignal): Promise<Refreshed> {
    return this.#withRepository(bundle, secrets, signal, async (repository) => {
      const { tag, skipped } = await selectTag(repository, bundle);
      // The tag is resolved only once, so it cannot move between the verification and the download.
      const version = bundle.spec.ref?.digest ?? tag ?? DEFAULT_TAG;
      // A new Bundle without verification needs the manifest anyway, so skip the separate request for its digest.
      const manifest =
        bundle.status?.conditions || secrets.trust ? undefined : await requireManifest(repository, version);
      const digest = manifest?.digest ?? (await requireDigest(repository, version));
      const verified = await this.#verify(bundle, repository, digest, secrets);
      const revision = toRevision(bundle.spec, tag, digest);

      const previous = bundle.status?.artifact?.revision === revision ? bundle.status.artifact : undefined;
      const isStored =
        previous && (await this.#options.store.has({ digest: previous.digest, reader: bundle.metadata.uid }));
      const artifact = isStored ? previous : await this.#fetch(bundle, repository, revision, manifest);
      await this.#recordOrigin(bundle, artifact, secrets);
      const lastUpdateTime =
        previous?.digest === artifact.digest ? previous.lastUpdateTime : artifact.lastUpdateTime;
      return { artifact: this.withUrl(bundle, { ...artifact, lastUpdateTime }), verified, skipped };
    });
  }

  /** Fetches a previous revision by its digest, with the Bundle's current url, credentials and trusted signers. */
  fetchRevision(bundle: Bundle, secrets: Secrets, revision: string, signal: AbortSignal): Promise<Artifact> {
    return this.#withRepository(bundle, secrets, signal, async (repository) => {
      if (!hasOptionsOf(bundle.spec, revision))
        throw new Failure(
          "ArtifactUnavailable",
          "the revision was unpacked with other options than the spec has now",
        );
      const digest = manifestDigestOf(revision);
      try {
        await this.#verify(bundle, repository, digest, secrets);
        const artifact = await this.#fetch(bundle, repository, revision);
        await this.#recordOrigin(bundle, artifact, secrets);
        return artifact;
      } catch (error) {
        // When a registry garbage-collects a manifest, it deletes the signatures too, so the verification fails
        // first.
        const isGone =
          error instanceof Failure &&
          (error.reason === "ArtifactNotFound" ||
            (error.reason === "VerificationFailed" && (await repository.resolve(digest)) === undefined));
        if (!isGone) throw error;
        return this.#storedCopy(bundle, revision, secrets);
      }
    });
  }

  /**
   * Returns the stored copy of a revision that the registry has deleted. The same Bundle must have fetched the copy
   * with its current url and trusted signers.
   */
  async #storedCopy(bundle: Bundle, revision: string, secrets: Secrets): Promise<Artifact> {
    const { store } = this.#options;
    const [copy] = store.withOrigin(bundle.metadata.uid, originOf(bundle, revision, secrets));
    if (copy && (await store.has(copy)))
      return this.withUrl(bundle, {
        revision,
        digest: copy.digest,
        size: copy.size,
        lastUpdateTime: timestamp(),
      });
    throw new Failure(
      "ArtifactNotFound",
      `the revision was not found in ${bundle.spec.url}, so it is gone from the registry, and there is no stored copy that was fetched with the current url and keys; push it again, or use a newer revision`,
    );
  }

  #recordOrigin(bundle: Bundle, { digest, revision }: Artifact, secrets: Secrets): Promise<void> {
    return this.#options.store.addOrigin(
      { digest, reader: bundle.metadata.uid },
      originOf(bundle, revision, secrets),
    );
  }

  /** Reports whether this process has verified the revision with exactly these trusted signers. */
  hasVerified(bundle: Bundle, revision: string, trust: Trust): boolean {
    return this.#verified.has(verificationKey(bundle, manifestDigestOf(revision), trust));
  }

  /** Adds the path and the URL at which this process serves the artifact. */
  withUrl({ metadata }: Bundle, artifact: Omit<Artifact, "url" | "path">): Artifact {
    const path = toArtifactPath({ ...metadata, digest: artifact.digest });
    return { ...artifact, path, url: `${this.#options.baseUrl}/${path}` };
  }

  async #verify(
    bundle: Bundle,
    repository: Repository,
    digest: string,
    { trust }: Secrets,
  ): Promise<Verified | undefined> {
    if (!trust) return undefined;
    const key = verificationKey(bundle, digest, trust);
    const verified =
      this.#verified.get(key) ?? (await verifyDigest(repository, digest, trust, this.#options.client.limits));
    this.#verified.set(key, verified);
    return verified;
  }

  /**
   * Downloads and stores a revision. Bundles never share a download, because each Bundle must prove that its own
   * credentials can pull the content.
   */
  async #fetch(
    bundle: Bundle,
    repository: Repository,
    revision: string,
    manifest?: RawManifest,
  ): Promise<Artifact> {
    const { client, store } = this.#options;
    const options = { ...unpackOptionsOf(bundle.spec), limits: client.limits };
    const fetched = await download(repository, manifest ?? manifestDigestOf(revision), options);
    const tarball = await toServedTarball(fetched, options);
    const digest = await store.put(tarball, bundle.metadata.uid);
    return this.withUrl(bundle, {
      revision,
      digest,
      size: tarball.length,
      lastUpdateTime: timestamp(),
      ...metadataFrom(fetched.artifact.annotations),
    });
  }

  async #withRepository<T>(
    bundle: Bundle,
    secrets: Secrets,
    parent: AbortSignal,
    work: (repository: Repository) => Promise<T>,
  ): Promise<T> {
    const { insecure, timeout, provider = "generic" } = bundle.spec;
    const location = checkPolicy(bundle, this.#options.policy);
    return withDeadline(durationMs(timeout), parent, async (signal) => {
      const credentials =
        provider === "generic" ? secrets.credentials : this.#cloud.sourceFor(provider, insecure ?? false);
      try {
        return await work(this.#options.client.open(location, { ...secrets, credentials, insecure, signal }));
      } catch (error) {
        if (!signal.aborted || parent.aborted) throw error;
        throw new Failure(
          "RegistryUnreachable",
          `${bundle.spec.url} did not answer in full within spec.timeout (${timeout}); check the registry, or raise the timeout`,
          { cause: error },
        );
      }
    });
  }
}

/**
 * Identifies how a file was fetched. The text starts with the revision, so that the store can find and keep the
 * revisions that deployments reference.
 */
function originOf({ spec }: Bundle, revision: string, { trust }: Secrets): string {
  return `${revision} ${digestOf(toCanonicalJson([spec.url, trust]))}`;
}

function verificationKey({ metadata, spec }: Bundle, digest: string, trust: Trust): string {
  return digestOf(toCanonicalJson([metadata.uid, spec.url, digest, trust]));
}

/**
 * Selects the tag to fetch. A digest takes precedence over a range, and a range over a tag. Tags are listed only for
 * a range.
 */
async function selectTag(
  repository: Repository,
  { spec: { ref = {} } }: Bundle,
): Promise<{ tag: string | undefined; skipped: string[] }> {
  if (ref.digest) return { tag: undefined, skipped: [] };
  if (ref.semver === undefined) return { tag: ref.tag ?? DEFAULT_TAG, skipped: [] };
  const tags = await repository.listTags();
  if (!tags)
    throw new Failure(
      "ArtifactNotFound",
      `${repository.name} was not found; check spec.url, or push to it first`,
    );
  const choice = chooseTag(tags, ref.semver, ref.semverFilter);
  if (choice.tag) return choice;
  const filter = ref.semverFilter === undefined ? "" : ` and matches ${ref.semverFilter}`;
  throw new Failure(
    "ArtifactNotFound",
    `no tag of ${repository.name} is in the range ${ref.semver}${filter}; push one, or widen the range${describeSkipped(choice)}`,
  );
}

const MAX_METADATA_BYTES = 32 * 1024;

/** Selects the annotations for the status. A manifest can hold more than etcd accepts, so the longest are dropped. */
function metadataFrom(annotations: Record<string, string>): Pick<Artifact, "metadata"> {
  const sizeOf = ([key, value]: [string, string]): number => Buffer.byteLength(key + value);
  let totalBytes = 0;
  const kept = Object.entries(annotations)
    .sort((left, right) => sizeOf(left) - sizeOf(right))
    .filter((entry) => {
      totalBytes += sizeOf(entry);
      return totalBytes <= MAX_METADATA_BYTES;
    });
  return kept.length > 0 ? { metadata: Object.fromEntries(kept) } : {};
}
