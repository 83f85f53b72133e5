import { BUNDLE_DEPLOYMENT, type BundleDeployment } from "../../schemas/bundle-deployment.ts";
import type { BundleSet } from "../../schemas/bundle-set.ts";
import type { KubeObject } from "../../schemas/object.ts";
import { clusterOf, type Draft } from "../../src/fleet/deployment.ts";
import { isSameJson } from "../../src/json.ts";
import type { KubeApi } from "../../src/kube/api.ts";
import { type Cache, withoutManagedFields } from "../runtime/cache.ts";

/** A set's deployments. Every write names the version that was decided on, and its answer goes into the cache at once. */
export class Children {
  readonly #api: KubeApi;
  readonly #cache: Cache<BundleDeployment>;

  constructor(api: KubeApi, cache: Cache<BundleDeployment>) {
    this.#api = api;
    this.#cache = cache;
  }

  /** By the name of their Cluster. */
  of({ metadata: { namespace, name } }: BundleSet): Map<string, BundleDeployment> {
    const children = new Map<string, BundleDeployment>();
    for (const deployment of this.#cache.values()) {
      const cluster = deployment.metadata.namespace === namespace && clusterOf(deployment, name);
      if (cluster) children.set(cluster, deployment);
    }
    return children;
  }

  async create(draft: Draft): Promise<void> {
    this.#cache.update(
      withoutManagedFields(
        await this.#api.create(BUNDLE_DEPLOYMENT, draft as unknown as KubeObject),
      ) as unknown as BundleDeployment,
    );
  }

  /** Writes only if something changed. */
  async update(present: BundleDeployment, next: Draft): Promise<BundleDeployment> {
    if (isSameJson([next.metadata, next.spec], [present.metadata, present.spec])) return present;
    const written = withoutManagedFields(
      await this.#api.replace(BUNDLE_DEPLOYMENT, next as unknown as KubeObject),
    ) as unknown as BundleDeployment;
    this.#cache.updateIfPresent(written);
    return written;
  }

  /** One that is already going is never changed to uninstall: someone may have chosen Orphan as the way out. */
  async remove(
    child: BundleDeployment,
    deletionPolicy: "Delete" | "Orphan",
    marks?: Record<string, string>,
  ): Promise<void> {
    const isGoing = child.metadata.deletionTimestamp !== undefined;
    if (isGoing && deletionPolicy === "Delete") return;
    const updated = await this.update(child, {
      ...child,
      metadata: { ...child.metadata, annotations: { ...child.metadata.annotations, ...marks } },
      spec: { ...child.spec, deletionPolicy },
    });
    if (!isGoing) await this.#api.delete(BUNDLE_DEPLOYMENT, updated);
  }
}
