import { LRUCache } from "lru-cache";
import type { BundleSet } from "../../schemas/bundle-set.ts";
import { BUNDLE, type Bundle } from "../../schemas/bundle.ts";
import { BUNDLEFILE } from "../../schemas/bundlefile.ts";
import type { Limits } from "../../schemas/limits.ts";
import { extractTarball } from "../../src/archive/extract.ts";
import { Failure } from "../../src/failure.ts";
import type { Offer } from "../../src/fleet/release.ts";
import { readBundlefile } from "../../src/manifest/bundlefile.ts";
import { formatProblem, type Problem } from "../../src/manifest/problem.ts";
import type { Artifacts } from "../runtime/artifacts.ts";
import { type Cache, keyOf } from "../runtime/cache.ts";
import type { Pass } from "../runtime/reconciler.ts";

/** What a set's Bundles hold now. */
export class Offers {
  readonly #bundles: Cache<Bundle>;
  readonly #artifacts: Artifacts;
  readonly #limits: Limits;
  readonly #read = new LRUCache<string, Pick<Offer, "kubernetes"> | Failure>({ max: 1000 });

  constructor({
    bundles,
    artifacts,
    limits,
  }: {
    bundles: Cache<Bundle>;
    artifacts: Artifacts;
    limits: Limits;
  }) {
    this.#bundles = bundles;
    this.#artifacts = artifacts;
    this.#limits = limits;
  }

  /** For each entry of `spec.bundles`, its offer or why there is none. */
  of({ metadata, spec }: BundleSet, pass: Pick<Pass, "dependOn">): Promise<(Offer | Failure)[]> {
    return Promise.all(
      spec.bundles.map(({ name }) => {
        pass.dependOn(BUNDLE.kind, name);
        return this.#offerOf(name, this.#bundles.get(keyOf({ namespace: metadata.namespace, name })));
      }),
    );
  }

  async #offerOf(name: string, bundle: Bundle | undefined): Promise<Offer | Failure> {
    const artifact = bundle?.status?.artifact;
    if (!bundle || !artifact)
      return new Failure(
        "BundleNotReady",
        `the Bundle ${name} ${bundle ? "has no artifact yet" : "does not exist"}`,
        { permanent: true },
      );
    const key = `${bundle.metadata.uid}/${artifact.digest}`;
    try {
      const found =
        this.#read.get(key) ?? (await this.#rangeIn(await this.#artifacts.read(bundle, artifact), name));
      this.#read.set(key, found);
      return found instanceof Failure ? found : { ...found, revision: artifact.revision };
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      return error;
    }
  }

  async #rangeIn(tarball: Uint8Array, name: string): Promise<Pick<Offer, "kubernetes"> | Failure> {
    const problems: Problem[] = [];
    const tree = await extractTarball(tarball, {
      limits: this.#limits,
      wanted: (path) => path === BUNDLEFILE,
    });
    const kubernetes = readBundlefile(tree, problems)?.kubernetes;
    const error = problems.find(({ severity }) => severity === "error");
    return error
      ? new Failure("InvalidManifest", `the Bundle ${name} cannot be used: ${formatProblem(error)}`, {
          permanent: true,
        })
      : { kubernetes };
  }
}
