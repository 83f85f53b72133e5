import { LRUCache } from "lru-cache";
import type { BundleSet } from "../../schemas/api/bundle-set.ts";
import { type Artifact, BUNDLE, type Bundle } from "../../schemas/api/bundle.ts";
import type { Limits } from "../../schemas/limits.ts";
import { BUNDLEFILE } from "../../schemas/stored/bundlefile.ts";
import { extractTarball } from "../../src/archive/extract.ts";
import { Failure } from "../../src/base/failure.ts";
import { toJson } from "../../src/base/json.ts";
import { parseRange } from "../../src/base/semver-range.ts";
import type { BundleRevision } from "../../src/fleet/release.ts";
import { rangesOf } from "../../src/render/helm/chart-metadata.ts";
import type { Selection } from "../../src/render/select-files.ts";
import type { ArtifactReader } from "../../src/source/artifact-reader.ts";
import { unresolvedFailure } from "../../src/source/resolved.ts";
import { type Cache, keyOf } from "../runtime/cache.ts";
import type { ReconcileContext } from "../runtime/reconciler.ts";

type Ranges = Omit<BundleRevision, "revision">;

/** Reads the current revision and the supported Kubernetes versions of a set's Bundles. */
export class BundleRevisions {
  readonly #bundles: Cache<Bundle>;
  readonly #artifacts: ArtifactReader;
  readonly #limits: Limits;
  readonly #read = new LRUCache<string, Ranges | Failure>({ max: 1000 });

  constructor({
    bundles,
    artifacts,
    limits,
  }: {
    bundles: Cache<Bundle>;
    artifacts: ArtifactReader;
    limits: Limits;
  }) {
    this.#bundles = bundles;
    this.#artifacts = artifacts;
    this.#limits = limits;
  }

  /** Returns the revision for each entry of `spec.bundles`, or the reason why there is none. */
  of(
    { metadata, spec }: BundleSet,
    ctx: Pick<ReconcileContext, "track">,
  ): Promise<(BundleRevision | Failure)[]> {
    return Promise.all(
      spec.bundles.map(({ name, path = spec.template?.spec?.path }) => {
        ctx.track(BUNDLE.kind, { namespace: metadata.namespace, name });
        // A path with a variable differs by cluster, so it cannot be resolved here.
        const selection = path?.includes("${") ? {} : { path, parts: spec.template?.spec?.parts };
        return this.#revisionOf(
          name,
          this.#bundles.get(keyOf({ namespace: metadata.namespace, name })),
          selection,
        );
      }),
    );
  }

  async #revisionOf(
    name: string,
    bundle: Bundle | undefined,
    selection: Selection,
  ): Promise<BundleRevision | Failure> {
    const artifact = bundle?.status?.artifact;
    if (!bundle || !artifact)
      return new Failure(
        "BundleNotReady",
        `the Bundle ${name} ${bundle ? "has no artifact yet" : "does not exist"}`,
        { permanent: true },
      );
    const unresolved = unresolvedFailure(bundle);
    if (unresolved) return unresolved;
    const key = toJson([bundle.metadata.uid, artifact.digest, selection]);
    const found = this.#read.get(key) ?? (await this.#rangesIn(bundle, artifact, selection));
    if (!(found instanceof Failure) || found.permanent) this.#read.set(key, found);
    return found instanceof Failure ? found : { ...found, revision: artifact.revision };
  }

  async #rangesIn(bundle: Bundle, artifact: Artifact, selection: Selection): Promise<Ranges | Failure> {
    try {
      const wanted = (path: string): boolean => path === BUNDLEFILE || path.endsWith("Chart.yaml");
      const tree = await extractTarball(await this.#artifacts.read(bundle, artifact), {
        limits: this.#limits,
        wanted,
      });
      const ranges = rangesOf(tree, selection, this.#limits);
      parseRange(ranges.chartKubernetes ?? "*", "its chart's kubeVersion");
      return ranges;
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      return new Failure(
        error.reason,
        `the Bundle ${bundle.metadata.name} cannot be used: ${error.message}`,
        error,
      );
    }
  }
}
