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
  /** The only one that is watched, if any. */
  namespace: string | undefined;
  clusters: Clusters;
  clusterIndex: ClusterIndex;
  /** Why the set would not get the cluster to this version, if it would not. */
  whyNoUpgrade(
    set: BundleSet,
    cluster: KubeObject,
    targetVersion: string,
    intermediateVersions: string[],
  ): Promise<string | undefined>;
  uninstall(deployment: BundleDeployment): Promise<void>;
  recordEvent(deployment: BundleDeployment, event: ResourceEvent): void;
}

/** Answers one of Cluster API's hooks from the Cluster as the API server has it, and records each set's hold on it. */
export async function handleHook(
  { hook, cluster: named, intermediateVersions }: HookCall,
  deps: HookDeps,
): Promise<string | undefined> {
  const cluster =
    (deps.namespace ?? named.namespace) === named.namespace ? await deps.clusters.read(named) : undefined;
  const [subject, targetVersion] = cluster ? [subjectOf(cluster), topologyVersion(cluster)] : [];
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
  const whyHeld = async (set: BundleSet): Promise<string | undefined> =>
    isDeletion
      ? whyStillInstalled(set, sets, cluster, deps)
      : hook === "BeforeClusterUpgrade"
        ? deps.whyNoUpgrade(set, cluster, targetVersion, intermediateVersions)
        : whyNotSwitched(deps.clusterIndex.deploymentOf(set, cluster), step);
  const annotations: Record<string, string | null> = {};
  const timedOut = new Map<BundleDeployment, string>();
  const reasons = await Promise.all(
    sets.map(async (set) => {
      const key = ANNOTATIONS.holdPrefix.key + set.metadata.name;
      const before = cluster.metadata.annotations?.[key];
      // A check that cannot be made holds too, and so runs out of time like any other.
      const message = isLifted(cluster) ? undefined : await whyHeld(set).catch(messageOf);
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
        timedOut.set(deployment, `${hook} is let go on its timeout, although ${record.message ?? ""}`);
      const after = record && toCanonicalJson(record);
      if (after !== before) annotations[key] = after ?? null;
      return record && !record.isOver ? [`the BundleSet ${set.metadata.name}: ${record.message ?? ""}`] : [];
    }),
  );
  if (Object.keys(annotations).length > 0) {
    // With the version, since another replica may be answering too.
    const metadata = { resourceVersion: cluster.metadata.resourceVersion, annotations };
    await deps.api.patch(typeOf(cluster), named, { metadata });
  }
  for (const [deployment, message] of timedOut)
    deps.recordEvent(deployment, { type: "Warning", reason: "HoldTimedOut", message });
  return reasons.flat().length > 0
    ? `${listSome(reasons.flat(), 5, "; ")}; to lift this: ${liftCommand(cluster)}`
    : undefined;
}

function whyNotSwitched(
  deployment: BundleDeployment | undefined,
  version: string | undefined,
): string | undefined {
  if (!deployment) return "it is not installed yet";
  if (version && assignmentOf(deployment).version !== version)
    return `it has not switched to Kubernetes ${version}`;
  const { state, message } = deploymentState(deployment, Date.now());
  return state === "healthy" ? undefined : `it is not healthy on Kubernetes ${version ?? ""}: ${message}`;
}

async function whyStillInstalled(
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
  if (!free.includes(set.metadata.name)) return `it is uninstalled after ${listSome(free)}`;
  if (set.spec.suspend) return "it is suspended, and so is not uninstalled";
  await deps.uninstall(deployment);
  const ready = deployment.metadata.deletionTimestamp ? findCondition(deployment.status, "Ready") : undefined;
  return `it is being uninstalled${ready?.status === "False" ? `: ${ready.message}` : ""}`;
}
