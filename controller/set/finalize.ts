import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import type { BundleSet } from "../../schemas/api/bundle-set.ts";
import { findCondition } from "../../schemas/api/resource.ts";
import { mapConcurrently } from "../../src/base/concurrency.ts";
import { listSome } from "../../src/base/failure.ts";
import { isBeingMoved, isPaused } from "../../src/clusterapi/cluster.ts";
import { immediateSettings, selects } from "../../src/fleet/selection.ts";
import type { ReconcileContext, ReconcileOutcome } from "../runtime/reconciler.ts";
import { ANY_CLUSTER, SET_DEPLOYMENTS, type SnapshotDeps } from "./snapshot.ts";

/** The finalizer that `kubectl delete --cascade` adds to instruct the garbage collector. */
export type Cascade = "orphan" | "foregroundDeletion";

/** Deletes or orphans the deployments of a set that is being deleted. */
export async function remove(
  set: BundleSet,
  cascade: Cascade | undefined,
  { writer, clusters }: SnapshotDeps,
  ctx: ReconcileContext,
): Promise<ReconcileOutcome> {
  const { namespace, uid } = set.metadata;
  if (isBeingMoved(set) || cascade === "orphan")
    return { kind: "ready", message: "left its deployments as they are" };
  ctx.track(ANY_CLUSTER, { namespace, name: "" });
  ctx.track(SET_DEPLOYMENTS, set.metadata);
  // With either cascade the garbage collector removes our owner reference, because the Cluster owns the deployment too.
  const own = [...writer.of(set)].filter(
    ([, { metadata }]) => cascade ?? metadata.ownerReferences?.some((owner) => owner.uid === uid),
  );
  if (own.length === 0) return { kind: "ready", message: "its deployments are gone" };
  if (set.spec.suspend || isPaused(set))
    return {
      kind: "waiting",
      reason: "Suspended",
      message: "the BundleSet is suspended or paused; resume it to delete its deployments",
    };

  const pending = await mapConcurrently(own, 16, async ([clusterName, deployment]) => {
    const cluster = await clusters.find({ namespace, name: clusterName });
    if (cluster && isPaused(cluster)) return `${clusterName} (paused)`;
    const isLeftAlone =
      !cluster ||
      (set.spec.onUnselect === "Orphan" && !selects(set.spec.clusterSelector, cluster.metadata.labels));
    await writer.remove(
      deployment,
      isLeftAlone ? "Orphan" : immediateSettings(set.spec, cluster.metadata.labels).deletionPolicy,
    );
    return clusterName;
  });
  const message = `waiting for its deployments to be deleted: ${listSome(pending.sort())}${describeFirstBlocker(own)}; to leave the add-on in the clusters, set spec.template.spec.deletionPolicy to Orphan`;
  return { kind: "waiting", reason: "Progressing", message };
}

/**
 * Returns what the first terminating deployment waits for. It strips the deployment's ORPHAN_HINT, because the remedy
 * for a set is different.
 */
function describeFirstBlocker(deployments: [string, BundleDeployment][]): string {
  const [first = ""] = deployments.flatMap(([cluster, { metadata, status }]) => {
    const ready = metadata.deletionTimestamp ? findCondition(status, "Ready") : undefined;
    return ready?.status === "False"
      ? [`; ${cluster}: ${ready.message.replace(/; to delete the deployment .*/, "")}`]
      : [];
  });
  return first;
}
