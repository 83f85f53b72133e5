import { SET_LABEL } from "../../schemas/api/annotations.ts";
import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import type { BundleSet } from "../../schemas/api/bundle-set.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import { clusterNameOf } from "../../src/clusterapi/machine.ts";
import { deploymentName, selects } from "../../src/fleet/selection.ts";
import { hooksOf, type MachineHookRef } from "../../src/lifecycle/machine-hooks.ts";
import { type Cache, keyOf } from "../runtime/cache.ts";

function clusterKeyOfDeployment({ metadata: { namespace }, spec }: BundleDeployment): string | undefined {
  return spec.target.cluster && keyOf({ namespace, name: spec.target.cluster.name });
}

function clusterKeyOfMachine(machine: KubeObject): string | undefined {
  const name = clusterNameOf(machine);
  return name && keyOf({ namespace: machine.metadata.namespace, name });
}

export interface ClusterIndexDeps {
  sets: Cache<BundleSet>;
  deployments: Cache<BundleDeployment>;
  machines: Cache<KubeObject>;
}

/** Looks up the sets, deployments, Machines and hooks of each Cluster. */
export class ClusterIndex {
  readonly #deps: ClusterIndexDeps;

  constructor(deps: ClusterIndexDeps) {
    this.#deps = deps;
  }

  /**
   * Calls the listener with the key of each Cluster that has deployments or Machines, and again whenever they change.
   */
  onChange(listener: (clusterKey: string) => void): void {
    this.#deps.deployments.onIndexChange(clusterKeyOfDeployment, listener);
    this.#deps.machines.onIndexChange(clusterKeyOfMachine, listener);
  }

  deploymentsIn(clusterKey: string): BundleDeployment[] {
    return this.#deps.deployments.byIndex(clusterKeyOfDeployment, clusterKey);
  }

  machinesIn(clusterKey: string): KubeObject[] {
    return this.#deps.machines.byIndex(clusterKeyOfMachine, clusterKey);
  }

  findSet(namespace: string, name: string): BundleSet | undefined {
    return this.#deps.sets.get(keyOf({ namespace, name }));
  }

  /** Returns the sets that select the Cluster and have `spec.lifecycle`. */
  setsOf({ metadata: { namespace, labels } }: KubeObject): BundleSet[] {
    return [...this.#deps.sets.values()].filter(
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
    return this.#deps.deployments.get(
      keyOf({ namespace, name: deploymentName(name, cluster.metadata.name) }),
    );
  }

  hooksIn(clusterKey: string): MachineHookRef[] {
    return this.deploymentsIn(clusterKey).flatMap((deployment) => {
      const { namespace, labels } = deployment.metadata;
      return hooksOf(deployment, this.findSet(namespace, labels?.[SET_LABEL] ?? "")?.spec.lifecycle);
    });
  }
}
