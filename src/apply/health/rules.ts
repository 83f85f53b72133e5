import { groupKind, idOf, type KubeObject } from "../../../schemas/external/object.ts";
import type { JsonObject } from "../../../schemas/json.ts";
import { numberAt, objectsAt, textAt, valueAt } from "../../base/json.ts";

export type Health = { state: "current" } | { state: "progressing" | "failed"; message: string };

export const CURRENT: Health = { state: "current" };

export function progressing(message: string): Health {
  return { state: "progressing", message };
}

export function failed(message: string): Health {
  return { state: "failed", message };
}

/**
 * Follows the rules of kstatus, except that a Job must complete, a failed Pod counts as failed, and an APIService must
 * be available. The messages of failed results are hashed: see `failureIdsOf`.
 */
export function healthOf(live: KubeObject, ownRule?: (live: KubeObject) => Health): Health {
  if (live.metadata.deletionTimestamp) return progressing("it is being deleted");
  const observed = numberAt(live, "status", "observedGeneration");
  if (observed !== undefined && observed < (live.metadata.generation ?? 0)) return GENERATION_NOT_OBSERVED;
  if (ownRule) return ownRule(live);
  const stalled = conditionOf(live, "Stalled");
  const reconciling = conditionOf(live, "Reconciling");
  if (reconciling?.status === "True") return progressing(explain(reconciling));
  if (stalled?.status === "True") return failed(explain(stalled));
  return (RULES.get(groupKind(idOf(live))) ?? byReadyCondition)(live);
}

/** Whether a change to the object can change its health. A kind with no spec and status has no generation. */
export function hasHealth(live: KubeObject): boolean {
  return live.metadata.generation !== undefined || RULES.has(groupKind(idOf(live)));
}

export const GENERATION_NOT_OBSERVED = progressing("its controller has not seen the change yet");

export function conditionOf(live: KubeObject, type: string): JsonObject | undefined {
  return objectsAt(live, "status", "conditions").find((condition) => condition.type === type);
}

function explain(condition: JsonObject): string {
  return (
    textAt(condition, "message") ||
    textAt(condition, "reason") ||
    `${textAt(condition, "type") ?? ""} is ${textAt(condition, "status") ?? ""}`
  );
}

function count(live: KubeObject, field: string): number {
  return numberAt(live, "status", field) ?? 0;
}

/** Reports the first of these status counts that is below `desired`. */
function waitForPodCounts(
  live: KubeObject,
  desired: number,
  fields: Record<string, string>,
): Health | undefined {
  const [field, word] = Object.entries(fields).find(([name]) => count(live, name) < desired) ?? [];
  return field ? progressing(`${count(live, field)} of ${desired} pods are ${word ?? ""}`) : undefined;
}

function replicasOf(live: KubeObject): number {
  return numberAt(live, "spec", "replicas") ?? 1;
}

function waitForOldPods(live: KubeObject): Health | undefined {
  const extra = count(live, "replicas") - replicasOf(live);
  return extra > 0 ? progressing(`${extra} old pods are still running`) : undefined;
}

function deployment(live: KubeObject): Health {
  const progress = conditionOf(live, "Progressing");
  const failure = conditionOf(live, "ReplicaFailure");
  const replicaFailure = failure?.status === "True" ? [explain(failure)] : [];
  if (progress?.reason === "ProgressDeadlineExceeded")
    return failed([explain(progress), ...replicaFailure].join(" "));
  if (replicaFailure[0]) return progressing(replicaFailure[0]);
  const fields = { updatedReplicas: "updated", readyReplicas: "ready", availableReplicas: "available" };
  const pods = waitForPodCounts(live, replicasOf(live), fields) ?? waitForOldPods(live);
  if (pods) return pods;
  const available = conditionOf(live, "Available");
  if (available && available.status !== "True") return progressing(explain(available));
  return progress?.reason === "ReplicaSetUpdated" ? progressing(explain(progress)) : CURRENT;
}

function daemonSet(live: KubeObject): Health {
  if (valueAt(live, "status", "observedGeneration") === undefined) return GENERATION_NOT_OBSERVED;
  // With the OnDelete strategy nothing updates the pods, so waiting for the update would never end.
  const hasRollingUpdate = textAt(live, "spec", "updateStrategy", "type") !== "OnDelete";
  const fields = {
    currentNumberScheduled: "scheduled",
    ...(hasRollingUpdate && { updatedNumberScheduled: "updated" }),
    numberReady: "ready",
    numberAvailable: "available",
  };
  return waitForPodCounts(live, count(live, "desiredNumberScheduled"), fields) ?? CURRENT;
}

function statefulSet(live: KubeObject): Health {
  const desired = replicasOf(live);
  const pods = waitForPodCounts(live, desired, { readyReplicas: "ready" }) ?? waitForOldPods(live);
  if (pods || textAt(live, "spec", "updateStrategy", "type") === "OnDelete") return pods ?? CURRENT;
  const partition = numberAt(live, "spec", "updateStrategy", "rollingUpdate", "partition") ?? 0;
  const isRolling = textAt(live, "status", "currentRevision") !== textAt(live, "status", "updateRevision");
  const notUpdated = waitForPodCounts(live, desired - partition, { updatedReplicas: "updated" });
  return notUpdated ?? (isRolling && partition === 0 ? progressing("its update is not finished") : CURRENT);
}

function replicaSet(live: KubeObject): Health {
  const failure = conditionOf(live, "ReplicaFailure");
  if (failure?.status === "True") return progressing(explain(failure));
  return (
    waitForPodCounts(live, replicasOf(live), { readyReplicas: "ready", availableReplicas: "available" }) ??
    waitForOldPods(live) ??
    CURRENT
  );
}

function pod(live: KubeObject): Health {
  const phase = textAt(live, "status", "phase") ?? "Pending";
  if (phase === "Failed") return failed("it has failed");
  if (phase === "Succeeded" || conditionOf(live, "Ready")?.status === "True") return CURRENT;
  const waits = ["initContainerStatuses", "containerStatuses"]
    .flatMap((field) => objectsAt(live, "status", field))
    .flatMap((container) => textAt(container, "state", "waiting", "reason") ?? []);
  if (waits.includes("CrashLoopBackOff")) return failed("a container keeps crashing");
  return progressing("it is not ready");
}

function job(live: KubeObject): Health {
  const failure = conditionOf(live, "Failed");
  if (failure?.status === "True") return failed(explain(failure));
  const isDone =
    conditionOf(live, "Complete")?.status === "True" || valueAt(live, "spec", "suspend") === true;
  return isDone ? CURRENT : progressing("it has not completed");
}

function customResourceDefinition(live: KubeObject): Health {
  const names = conditionOf(live, "NamesAccepted");
  if (names?.status === "False") return failed(explain(names));
  return conditionOf(live, "Established")?.status === "True" ? CURRENT : progressing("it is not established");
}

function apiService(live: KubeObject): Health {
  const available = conditionOf(live, "Available");
  return available?.status === "True"
    ? CURRENT
    : progressing(available ? explain(available) : "it is not available");
}

function persistentVolumeClaim(live: KubeObject): Health {
  const phase = textAt(live, "status", "phase");
  if (phase === "Lost") return failed("its volume is lost");
  return phase === "Bound" ? CURRENT : progressing("it is not bound");
}

function byReadyCondition(live: KubeObject): Health {
  const ready = conditionOf(live, "Ready");
  if (!ready) return CURRENT;
  if ((numberAt(ready, "observedGeneration") ?? Infinity) < (live.metadata.generation ?? 0))
    return GENERATION_NOT_OBSERVED;
  return ready.status === "True" ? CURRENT : progressing(explain(ready));
}

const RULES = new Map<string, (live: KubeObject) => Health>([
  ["Deployment.apps", deployment],
  ["DaemonSet.apps", daemonSet],
  ["StatefulSet.apps", statefulSet],
  ["ReplicaSet.apps", replicaSet],
  ["Pod", pod],
  ["Job.batch", job],
  ["CustomResourceDefinition.apiextensions.k8s.io", customResourceDefinition],
  ["APIService.apiregistration.k8s.io", apiService],
  ["PersistentVolumeClaim", persistentVolumeClaim],
]);
