import { SET_LABEL } from "../../schemas/api/annotations.ts";
import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import type { BundleSet } from "../../schemas/api/bundle-set.ts";
import type { KubeObject, ObjectHeader } from "../../schemas/external/object.ts";
import { clusterNameOf } from "../../src/clusterapi/machine.ts";
import { deploymentName, selects } from "../../src/fleet/selection.ts";
import { hooksOf, type MachineHookRef } from "../../src/lifecycle/machine-hooks.ts";
import { type Cache, keyOf } from "../runtime/cache.ts";

/** The objects of a cache, by the key of the Cluster that each belongs to. */
class ByCluster<T extends ObjectHeader> {
  readonly #groups = new Map<string, Map<string, T>>();

  readonly #listeners: ((clusterKey: string) => void)[] = [];

  constructor(cache: Cache<T>, clusterOf: (object: T) => string | undefined) {
    const keyFor = (object: T | undefined): string | undefined => {
      const name = object && clusterOf(object);
      return name && keyOf({ namespace: object.metadata.namespace, name });
    };
    cache.onChange((key, before, after) => {
      const [from, to] = [keyFor(before), keyFor(after)];
      if (from && this.#groups.get(from)?.delete(key) && this.#groups.get(from)?.size === 0)
        this.#groups.delete(from);
      if (to && after) this.#groups.set(to, (this.#groups.get(to) ?? new Map<string, T>()).set(key, after));
      for (const cluster of new Set([from, to]))
        if (cluster) for (const listener of this.#listeners) listener(cluster);
    });
  }

  /** The listener first hears of every Cluster that has some already. */
  onChange(listener: (clusterKey: string) => void): void {
    this.#listeners.push(listener);
    for (const clusterKey of this.#groups.keys()) listener(clusterKey);
  }

  of(clusterKey: string): T[] {
    return [...(this.#groups.get(clusterKey)?.values() ?? [])];
  }
}

export interface ClusterIndexDeps {
  sets: Cache<BundleSet>;
  deployments: Cache<BundleDeployment>;
  machines: Cache<KubeObject>;
}

/** What belongs to each Cluster. */
export class ClusterIndex {
  readonly deployments: ByCluster<BundleDeployment>;
  readonly machines: ByCluster<KubeObject>;
  readonly #sources: ClusterIndexDeps;

  constructor(sources: ClusterIndexDeps) {
    this.#sources = sources;
    this.deployments = new ByCluster(sources.deployments, ({ spec }) => spec.target.cluster?.name);
    this.machines = new ByCluster(sources.machines, clusterNameOf);
  }

  findSet(namespace: string, name: string): BundleSet | undefined {
    return this.#sources.sets.get(keyOf({ namespace, name }));
  }

  /** Those that select it and take part in its life cycle. */
  setsOf({ metadata: { namespace, labels } }: KubeObject): BundleSet[] {
    return [...this.#sources.sets.values()].filter(
      ({ metadata, spec }) =>
        spec.lifecycle &&
        metadata.namespace === namespace &&
        !metadata.deletionTimestamp &&
        selects(spec.clusterSelector, labels),
    );
  }

  deploymentOf(
    { metadata: { namespace, name } }: BundleSet,
    cluster: KubeObject,
  ): BundleDeployment | undefined {
    return this.#sources.deployments.get(
      keyOf({ namespace, name: deploymentName(name, cluster.metadata.name) }),
    );
  }

  hooksIn(clusterKey: string): MachineHookRef[] {
    return this.deployments.of(clusterKey).flatMap((deployment) => {
      const { namespace, labels } = deployment.metadata;
      return hooksOf(deployment, this.findSet(namespace, labels?.[SET_LABEL] ?? "")?.spec.lifecycle);
    });
  }
}
