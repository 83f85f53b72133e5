import type { Artifact, Bundle } from "../../schemas/bundle.ts";
import { download, toServedTarball } from "../bundle/unpack.ts";
import { Failure } from "../failure.ts";
import type { OciClient } from "../oci/client.ts";
import { DEFAULT_TAG, isDigest, parseReference } from "../oci/reference.ts";
import { type Repository, requireDigest } from "../oci/repository.ts";
import { timestamp } from "../time.ts";
import { withDeadline } from "../waiting.ts";
import { toArtifactPath } from "./artifact-path.ts";
import type { ArtifactStore } from "./store.ts";

const TIMEOUT_MS = 60_000;

export interface SourceOptions {
  client: OciClient;
  store: ArtifactStore;
  /** What artifact URLs start with, without a last slash. */
  baseUrl: string;
  /** Only for Bundles from the user's own file: a tenant must not read the controller's disk. */
  allowLayouts: boolean;
}

/** Turns Bundles into stored artifacts. */
export class Source {
  readonly #options: SourceOptions;

  constructor(options: SourceOptions) {
    this.#options = options;
  }

  /** The artifact that the Bundle names now. When this returns, its file is in the store. */
  refresh(bundle: Bundle, signal: AbortSignal): Promise<Artifact> {
    return this.#withRepository(bundle, signal, async (repository) => {
      const { ref } = bundle.spec;
      const version = ref?.digest ?? ref?.tag ?? DEFAULT_TAG;
      // The tag is read this once, so that it cannot move between checking and pulling.
      const digest = await requireDigest(repository, version);
      const revision = isDigest(version) ? digest : `${version}@${digest}`;

      const previous = bundle.status?.artifact?.revision === revision ? bundle.status.artifact : undefined;
      if (
        previous &&
        (await this.#options.store.has({ digest: previous.digest, reader: bundle.metadata.uid }))
      ) {
        return this.addressed(bundle, previous);
      }
      const fetched = await this.#fetch(bundle, repository, digest);
      const lastUpdateTime = previous?.digest === fetched.digest ? previous.lastUpdateTime : timestamp();
      return this.addressed(bundle, { ...fetched, revision, lastUpdateTime });
    });
  }

  /** Fetches an earlier artifact again by its manifest digest, under the Bundle's present spec. */
  refill(bundle: Bundle, artifact: Artifact, signal: AbortSignal): Promise<void> {
    return this.#withRepository(bundle, signal, async (repository) => {
      const manifestDigest = artifact.revision.slice(artifact.revision.indexOf("@") + 1);
      const { digest } = await this.#fetch(bundle, repository, manifestDigest);
      if (digest !== artifact.digest) {
        throw new Failure(
          "ArtifactUnavailable",
          `revision ${artifact.revision} no longer unpacks to ${artifact.digest}`,
        );
      }
    });
  }

  /** The artifact with the URL at which this process serves it. */
  addressed({ metadata }: Bundle, artifact: Omit<Artifact, "url" | "path">): Artifact {
    const path = toArtifactPath({ ...metadata, digest: artifact.digest });
    return { ...artifact, path, url: `${this.#options.baseUrl}/${path}` };
  }

  async #fetch(
    bundle: Bundle,
    repository: Repository,
    manifestDigest: string,
  ): Promise<Pick<Artifact, "digest" | "size" | "metadata">> {
    const { client, store } = this.#options;
    const fetched = await download(repository, manifestDigest, { limits: client.limits });
    const tarball = await toServedTarball(fetched, { limits: client.limits });
    return {
      digest: await store.put(tarball, bundle.metadata.uid),
      size: tarball.length,
      ...metadataFrom(fetched.artifact.annotations),
    };
  }

  #withRepository<T>(
    { spec }: Bundle,
    parent: AbortSignal,
    work: (repository: Repository) => Promise<T>,
  ): Promise<T> {
    const location = parseReference(spec.url);
    if (location.tag ?? location.digest) {
      throw new Failure("InvalidSpec", `spec.url (${spec.url}) has a tag or digest; move it to spec.ref`, {
        permanent: true,
      });
    }
    if (location.kind === "layout" && !this.#options.allowLayouts) {
      throw new Failure("InvalidSpec", "spec.url must start with oci:// in a cluster", { permanent: true });
    }
    return withDeadline(TIMEOUT_MS, parent, (signal) =>
      work(this.#options.client.open(location, { insecure: spec.insecure, signal })),
    );
  }
}

const MAX_METADATA_BYTES = 32 * 1024;

/** A manifest may hold more annotations than etcd would take in a status, so the longest are left out. */
function metadataFrom(annotations: Record<string, string>): Pick<Artifact, "metadata"> {
  const sizeOf = ([key, value]: [string, string]): number => Buffer.byteLength(key + value);
  let room = MAX_METADATA_BYTES;
  const kept = Object.entries(annotations)
    .sort((left, right) => sizeOf(left) - sizeOf(right))
    .filter((entry) => (room -= sizeOf(entry)) >= 0);
  return kept.length > 0 ? { metadata: Object.fromEntries(kept) } : {};
}
