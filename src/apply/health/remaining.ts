import type { KubeObject } from "../../../schemas/external/object.ts";
import type { InventoryEntry } from "../../../schemas/stored/inventory.ts";
import { numberAt, textAt } from "../../base/json.ts";
import type { Inventory } from "../inventory.ts";
import { isLongRunning } from "../pods/reader.ts";
import type { RemainingWork } from "./progress-deadline.ts";

/** Returns the work that the inventory shows to be left. Completed hooks count as negative, so each one lowers the number. */
export function remainingInventoryWork(
  { state: { hooks } }: Inventory,
  toDelete: InventoryEntry[],
): RemainingWork {
  return [0 - (hooks?.done.length ?? 0), toDelete.length];
}

/**
 * Counts the work left for unhealthy objects: first the workloads whose status is out of date, then the remaining
 * steps.
 */
export function remainingHealthWork(unhealthy: KubeObject[]): RemainingWork {
  const unobserved = unhealthy.filter((live) => managesPods(live) && !isObserved(live));
  return [unobserved.length, unhealthy.reduce((total, live) => total + stepsLeft(live), 0)];
}

function managesPods(live: KubeObject): boolean {
  return isLongRunning(live) && live.kind !== "Pod";
}

function isObserved(live: KubeObject): boolean {
  return (numberAt(live, "status", "observedGeneration") ?? 0) >= (live.metadata.generation ?? 0);
}

/** Every unhealthy object counts one step. An unobserved generation adds one, and so does each missing Job completion. */
function stepsLeft(live: KubeObject): number {
  if (managesPods(live)) return 1 + podStepsLeft(live);
  if (live.kind !== "Job") return isObserved(live) ? 1 : 2;
  return (
    1 +
    Math.max(0, (numberAt(live, "spec", "completions") ?? 1) - (numberAt(live, "status", "succeeded") ?? 0))
  );
}

/** Counts the available pods that run the current templates of these objects. */
export function availablePodsOf(objects: KubeObject[]): number {
  return objects
    .filter((live) => managesPods(live) && isObserved(live))
    .reduce((total, live) => total + podCountsOf(live).available, 0);
}

/** Counts three steps for each desired pod (updated, ready and available), and one for each old pod to delete. */
function podStepsLeft(live: KubeObject): number {
  const { desired, updated, ready, available, podsToDelete } = podCountsOf(live);
  return [updated, ready, available].reduce(
    (total, pods) => total + Math.max(0, desired - pods),
    podsToDelete,
  );
}

function podCountsOf(
  live: KubeObject,
): Record<"desired" | "updated" | "ready" | "available" | "podsToDelete", number> {
  const count = (field: string): number => numberAt(live, "status", field) ?? 0;
  const isDaemonSet = live.kind === "DaemonSet";
  const desired = isDaemonSet ? count("desiredNumberScheduled") : (numberAt(live, "spec", "replicas") ?? 1);
  const existing = count(isDaemonSet ? "currentNumberScheduled" : "replicas");
  const hasRollingUpdate =
    live.kind !== "ReplicaSet" && textAt(live, "spec", "updateStrategy", "type") !== "OnDelete";
  const updated = hasRollingUpdate
    ? count(isDaemonSet ? "updatedNumberScheduled" : "updatedReplicas")
    : existing;
  const old = Math.max(0, existing - updated);
  // The status does not say whether the ready pods are old or new. Assume that the old pods are ready and subtract
  // them. Otherwise, deleting an old pod would look like lost progress.
  return {
    desired,
    updated,
    ready: Math.max(0, count(isDaemonSet ? "numberReady" : "readyReplicas") - old),
    available: Math.max(0, count(isDaemonSet ? "numberAvailable" : "availableReplicas") - old),
    podsToDelete: Math.max(old, existing - desired),
  };
}
