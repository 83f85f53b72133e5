import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import type { BundleSet } from "../../schemas/api/bundle-set.ts";
import { DEFAULT_HOLD } from "../../schemas/api/lifecycle.ts";
import { findCondition } from "../../schemas/api/resource.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import { listSome, messageOf } from "../../src/base/failure.ts";
import { toCanonicalJson } from "../../src/base/json.ts";
import {
  awaitsDeleteHook,
  isPaused,
  runningVersionOf,
  topologyVersion,
  typeOf,
} from "../../src/clusterapi/cluster.ts";
import { deploymentState } from "../../src/fleet/deployment-state.ts";
import { assignmentOf } from "../../src/fleet/desired-deployment.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import {
  freeToUninstall,
  isLifted,
  liftCommand,
  nextHoldRecord,
  parseHold,
  subjectOf,
} from "../../src/lifecycle/holds.ts";
import type { Clusters } from "../clusterapi/clusters.ts";
import type { ResourceEvent } from "../runtime/events.ts";
import type { ClusterIndex } from "./cluster-index.ts";
import type { HookCall } from "./extension.ts";

export interface HookDeps {
  api: KubeApi;
  /** The only namespace that is watched. Undefined if all are. */
  namespace: string | undefined;
  clusters: Clusters;
  clusterIndex: ClusterIndex;
  /** Returns the reason why the set cannot support the cluster's upgrade to this version, if there is one. */
  upgradeBlocker(
    set: BundleSet,
    cluster: KubeObject,
    targetVersion: string,
    intermediateVersions: string[],
  ): Promise<string | undefined>;
  uninstall(deployment: BundleDeployment): Promise<void>;
  recordEvent(deployment: BundleDeployment, event: ResourceEvent): void;
}

/**
 * Handles a Cluster API runtime hook, and returns the reasons to block. It reads the Cluster from the API server, and
 * records each set's lifecycle hold on it.
 */
export async function handleHook(
  { hook, cluster: clusterKey, intermediateVersions }: HookCall,
  deps: HookDeps,
): Promise<string | undefined> {
  const cluster =
    (deps.namespace ?? clusterKey.namespace) === clusterKey.namespace
      ? await deps.clusters.read(clusterKey)
      : undefined;
  const subject = cluster && subjectOf(cluster);
  const targetVersion = cluster && topologyVersion(cluster);
  if (!cluster || !subject || !targetVersion) return undefined;
  const isDeletion = hook === "BeforeClusterDelete";
  if (isDeletion ? !awaitsDeleteHook(cluster) : cluster.metadata.deletionTimestamp) return undefined;
  const sets = deps.clusterIndex
    .setsOf(cluster)
    .filter(({ spec }) => (isDeletion ? spec.lifecycle?.deleteBeforeCluster : spec.lifecycle?.gateUpgrades));
  if (sets.length > 0 && isPaused(cluster)) return "the Cluster is paused";

  const step =
    hook === "AfterControlPlaneUpgrade" && sets.length > 0
      ? runningVersionOf(await deps.clusters.readControlPlane(cluster))
      : undefined;
  const holdReason = async (set: BundleSet): Promise<string | undefined> =>
    isDeletion
      ? uninstallBlocker(set, sets, cluster, deps)
      : hook === "BeforeClusterUpgrade"
        ? deps.upgradeBlocker(set, cluster, targetVersion, intermediateVersions)
        : versionSwitchBlocker(deps.clusterIndex.deploymentOf(set, cluster), step);
  const annotations: Record<string, string | null> = {};
  const timedOut = new Map<BundleDeployment, string>();
  const reasons = await Promise.all(
    sets.map(async (set) => {
      const key = ANNOTATIONS.holdPrefix.key + set.metadata.name;
      const before = cluster.metadata.annotations?.[key];
      // A check that fails with an error blocks too, and has the same timeout as any other hold.
      const message = isLifted(cluster) ? undefined : await holdReason(set).catch(messageOf);
      const record =
        message === undefined
          ? undefined
          : nextHoldRecord(
              parseHold(before),
              { hook, subject, step, message },
              set.spec.lifecycle ?? DEFAULT_HOLD,
              Date.now(),
            );
      const deployment = deps.clusterIndex.deploymentOf(set, cluster);
      if (deployment && record?.isOver && !parseHold(before)?.isOver)
        timedOut.set(deployment, `${hook} is unblocked after its timeout, although ${record.message ?? ""}`);
      const after = record && toCanonicalJson(record);
      if (after !== before) annotations[key] = after ?? null;
      return record && !record.isOver ? [`the BundleSet ${set.metadata.name}: ${record.message ?? ""}`] : [];
    }),
  );
  if (Object.keys(annotations).length > 0) {
    // The resourceVersion is a precondition, because another replica may be handling the same hook.
    const metadata = { resourceVersion: cluster.metadata.resourceVersion, annotations };
    await deps.api.patch(typeOf(cluster), clusterKey, { metadata });
  }
  for (const [deployment, message] of timedOut)
    deps.recordEvent(deployment, { type: "Warning", reason: "HoldTimedOut", message });
  return reasons.flat().length > 0
    ? `${listSome(reasons.flat(), 5, "; ")}; to lift this: ${liftCommand(cluster)}`
    : undefined;
}

function versionSwitchBlocker(
  deployment: BundleDeployment | undefined,
  version: string | undefined,
): string | undefined {
  if (!deployment) return "the add-on is not installed yet";
  if (version && assignmentOf(deployment).version !== version)
    return `the add-on has not switched to Kubernetes ${version}`;
  const { state, message } = deploymentState(deployment, Date.now());
  return state === "healthy"
    ? undefined
    : `the add-on is not healthy on Kubernetes ${version ?? ""}: ${message}`;
}

async function uninstallBlocker(
  set: BundleSet,
  sets: BundleSet[],
  cluster: KubeObject,
  deps: HookDeps,
): Promise<string | undefined> {
  const { clusterIndex } = deps;
  const deployment = clusterIndex.deploymentOf(set, cluster);
  if (!deployment) return undefined;
  const remaining = sets
    .filter((other) => clusterIndex.deploymentOf(other, cluster))
    .map(({ metadata }) => metadata.name);
  const free = freeToUninstall(remaining, (name) => clusterIndex.findSet(set.metadata.namespace, name));
  if (!free.includes(set.metadata.name)) return `the add-on will be uninstalled after ${listSome(free)}`;
  if (set.spec.suspend) return "the set is suspended, so the add-on is not uninstalled";
  await deps.uninstall(deployment);
  const ready = deployment.metadata.deletionTimestamp ? findCondition(deployment.status, "Ready") : undefined;
  return `the add-on is being uninstalled${ready?.status === "False" ? `: ${ready.message}` : ""}`;
}
