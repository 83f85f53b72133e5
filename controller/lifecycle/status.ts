import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import type { BundleSet } from "../../schemas/api/bundle-set.ts";
import type { Hold, LifecycleStatus } from "../../schemas/api/lifecycle.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import { listSome } from "../../src/base/failure.ts";
import { isSameJson } from "../../src/base/json.ts";
import { topologyVersion } from "../../src/clusterapi/cluster.ts";
import { selects } from "../../src/fleet/selection.ts";
import { isLifted, liftCommand, parseHold, subjectOf } from "../../src/lifecycle/holds.ts";
import { holdsOn } from "../../src/lifecycle/machine-hooks.ts";
import { type Cache, keyOf } from "../runtime/cache.ts";
import type { ClusterIndex } from "./cluster-index.ts";

const SAMPLE_SIZE = 10;

/**
 * Returns a set's lifecycle holds, from the records on its Clusters and Machines, and the clusters in which its hooks
 * cannot work.
 */
export function lifecycleStatus(
  set: BundleSet,
  inNamespace: KubeObject[],
  clusterIndex: ClusterIndex,
  hasExtension: boolean,
): LifecycleStatus | undefined {
  const { clusterSelector, lifecycle } = set.spec;
  const clusters = inNamespace.filter(({ metadata }) => selects(clusterSelector, metadata.labels));
  const hasHooks = (cluster: KubeObject): boolean =>
    clusterIndex.deploymentOf(set, cluster)?.status?.machineHooks !== undefined;
  if (!lifecycle && !inNamespace.some(hasHooks)) return undefined;

  // Unselected clusters are included, because their hooks block for as long as their deployment exists.
  const holds = inNamespace.flatMap((cluster) => [
    ...clusterHold(set, cluster),
    ...machineHolds(clusterIndex.deploymentOf(set, cluster), clusterIndex),
  ]);
  const needsExtension = lifecycle?.gateUpgrades === true || lifecycle?.deleteBeforeCluster === true;
  const obstacleIn = (cluster: KubeObject): string | undefined => {
    if (needsExtension && !hasExtension) return "the controller runs without --extension-addr";
    if (needsExtension && !topologyVersion(cluster)) return `${cluster.metadata.name} has no topology`;
    return hasHooks(cluster) && clusterIndex.machinesIn(keyOf(cluster.metadata)).length === 0
      ? `${cluster.metadata.name} has no Machines`
      : undefined;
  };
  const obstacles = clusters.flatMap((cluster) => obstacleIn(cluster) ?? []);
  return {
    held: holds.length,
    holds: sampleOf(holds),
    unsupported: obstacles.length,
    whyUnsupported: listSome([...new Set(obstacles)]) || undefined,
  };
}

function clusterHold(set: BundleSet, cluster: KubeObject): Hold[] {
  const record = parseHold(cluster.metadata.annotations?.[ANNOTATIONS.holdPrefix.key + set.metadata.name]);
  if (!record?.since || record.isOver || record.subject !== subjectOf(cluster) || isLifted(cluster))
    return [];
  return [
    {
      cluster: cluster.metadata.name,
      hook: record.hook,
      since: record.since,
      message: `${record.message ?? ""}; to lift this: ${liftCommand(cluster)}`,
    },
  ];
}

export function deploymentHolds(
  deployment: BundleDeployment,
  clusterIndex: ClusterIndex,
): Hold[] | undefined {
  return sampleOf(machineHolds(deployment, clusterIndex));
}

/** Calls `onChange` with the key of each deployment whose lifecycle holds on Machines have changed. */
export function watchHolds(machines: Cache<KubeObject>, onChange: (key: string) => void): void {
  machines.onChange((_key, before, after) => {
    const [previous, current] = [before, after].map((machine) =>
      machine?.metadata.deletionTimestamp ? holdsOn(machine) : [],
    );
    if (isSameJson(previous, current)) return;
    for (const [, record] of [...(previous ?? []), ...(current ?? [])])
      if (record) onChange(keyOf({ namespace: (before ?? after)?.metadata.namespace, name: record.subject }));
  });
}

function sampleOf(holds: Hold[]): Hold[] | undefined {
  return holds.length > 0 ? holds.slice(0, SAMPLE_SIZE) : undefined;
}

function machineHolds(deployment: BundleDeployment | undefined, clusterIndex: ClusterIndex): Hold[] {
  const cluster = deployment?.spec.target.cluster?.name;
  if (!cluster) return [];
  const { namespace, name: own } = deployment.metadata;
  return clusterIndex.machinesIn(keyOf({ namespace, name: cluster })).flatMap((machine) => {
    const { name, deletionTimestamp } = machine.metadata;
    return (deletionTimestamp ? holdsOn(machine) : []).flatMap(([key, record]) => {
      if (!record?.since || record.subject !== own) return [];
      const message = `${record.message ?? ""}; to lift this: kubectl annotate machine ${name} -n ${namespace} ${key}-`;
      return [{ cluster, machine: name, hook: record.hook, since: record.since, message }];
    });
  });
}
