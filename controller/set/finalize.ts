import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import type { BundleSet } from "../../schemas/api/bundle-set.ts";
import { findCondition } from "../../schemas/api/resource.ts";
import { mapConcurrently } from "../../src/base/concurrency.ts";
import { listSome } from "../../src/base/failure.ts";
import { isBeingMoved, isPaused } from "../../src/clusterapi/cluster.ts";
import { immediateSettings, selects } from "../../src/fleet/selection.ts";
import type { ReconcileContext, ReconcileOutcome } from "../runtime/reconciler.ts";
import { ANY_CLUSTER, SET_DEPLOYMENTS, type SnapshotDeps } from "./snapshot.ts";

/** The finalizer by which `kubectl delete --cascade` told the garbage collector what to do. */
export type Cascade = "orphan" | "foregroundDeletion";

/** What deleting a set does to its deployments. */
export async function remove(
  set: BundleSet,
  cascade: Cascade | undefined,
  { children, clusters }: SnapshotDeps,
  ctx: ReconcileContext,
): Promise<ReconcileOutcome> {
  const { namespace, uid } = set.metadata;
  if (isBeingMoved(set) || cascade === "orphan")
    return { kind: "ready", message: "left its deployments as they are" };
  ctx.track(ANY_CLUSTER, { namespace, name: "" });
  ctx.track(SET_DEPLOYMENTS, set.metadata);
  // The garbage collector takes our reference off under either cascade, since the Cluster owns the deployment too.
  const own = [...children.of(set)].filter(
    ([, { metadata }]) => cascade ?? metadata.ownerReferences?.some((owner) => owner.uid === uid),
  );
  if (own.length === 0) return { kind: "ready", message: "its deployments are gone" };
  if (set.spec.suspend || isPaused(set))
    return {
      kind: "waiting",
      reason: "Suspended",
      message: "it is suspended or paused; resume it to delete its deployments",
    };

  const awaited = await mapConcurrently(own, 16, async ([clusterName, child]) => {
    const cluster = await clusters.find({ namespace, name: clusterName });
    if (cluster && isPaused(cluster)) return `${clusterName} (paused)`;
    const isLeftAlone =
      !cluster ||
      (set.spec.onUnselect === "Orphan" && !selects(set.spec.clusterSelector, cluster.metadata.labels));
    await children.remove(
      child,
      isLeftAlone ? "Orphan" : immediateSettings(set.spec, cluster.metadata.labels).deletionPolicy,
    );
    return clusterName;
  });
  const message = `waiting for its deployments to go: ${listSome(awaited.sort())}${whyNotGone(own)}; to leave the add-on in the clusters, set spec.template.spec.deletionPolicy to Orphan`;
  return { kind: "waiting", reason: "Progressing", message };
}

/** What the first of them waits for, without its own way out, which is not the set's. */
function whyNotGone(children: [string, BundleDeployment][]): string {
  const [first = ""] = children.flatMap(([cluster, { metadata, status }]) => {
    const ready = metadata.deletionTimestamp ? findCondition(status, "Ready") : undefined;
    return ready?.status === "False"
      ? [`; ${cluster}: ${ready.message.replace(/; to delete the deployment .*/, "")}`]
      : [];
  });
  return first;
}
