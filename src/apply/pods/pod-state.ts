import type { KubeObject, ObjectHeader } from "../../../schemas/external/object.ts";
import type { JsonObject } from "../../../schemas/json.ts";
import { numberAt, objectsAt, textAt, timeAt, valueAt } from "../../base/json.ts";

export interface ContainerState {
  name: string;
  image: string;
  restarts: number;
  isReady: boolean;
  isRunning: boolean;
  waiting: { reason: string; message: string } | undefined;
  /** How the container's current run ended, or else its previous run. */
  exit: { code: number; reason: string } | undefined;
  /** When the container last restarted, by its node's clock. */
  restartedAtMs: number | undefined;
}

/**
 * The fields of a pod that health checks need. The rest is not kept, because a DaemonSet may have thousands of pods.
 */
export interface PodState extends ObjectHeader {
  node: string | undefined;
  phase: string;
  createdAtMs: number;
  /** Undefined while the pod is not ready. */
  readySinceMs: number | undefined;
  /** The scheduler's message, while the pod cannot be scheduled. */
  unschedulable: string | undefined;
  /** The kubelet's message about the whole pod, such as why it was evicted. */
  message: string | undefined;
  /** Init containers come first. */
  containers: ContainerState[];
}

export function toPodState(pod: KubeObject): PodState {
  const { apiVersion, kind } = pod;
  const { annotations, managedFields, ...metadata } = pod.metadata;
  const conditions = objectsAt(pod, "status", "conditions");
  const ready = conditions.find(({ type, status }) => type === "Ready" && status === "True");
  const unscheduled = conditions.find(({ type, status }) => type === "PodScheduled" && status === "False");
  const createdAtMs = timeAt(metadata, "creationTimestamp") ?? 0;
  return {
    apiVersion,
    kind,
    metadata,
    node: textAt(pod, "spec", "nodeName") ?? intendedNodeOf(pod),
    phase: textAt(pod, "status", "phase") ?? "Pending",
    createdAtMs,
    readySinceMs: ready && (timeAt(ready, "lastTransitionTime") ?? createdAtMs),
    unschedulable: textAt(unscheduled, "message") ?? textAt(unscheduled, "reason"),
    message: textAt(pod, "status", "message"),
    containers: ["initContainerStatuses", "containerStatuses"]
      .flatMap((field) => objectsAt(pod, "status", field))
      .map(toContainerState),
  };
}

/** A DaemonSet's pod names its node in an affinity, until the scheduler binds it. */
function intendedNodeOf(pod: KubeObject): string | undefined {
  const required = valueAt(
    pod,
    "spec",
    "affinity",
    "nodeAffinity",
    "requiredDuringSchedulingIgnoredDuringExecution",
  );
  const [byName] = objectsAt(required, "nodeSelectorTerms").flatMap((term) => objectsAt(term, "matchFields"));
  return byName?.operator === "In" ? (byName.values as string[])[0] : undefined;
}

function toContainerState(status: JsonObject): ContainerState {
  const waiting = valueAt(status, "state", "waiting");
  const exit = valueAt(status, "state", "terminated") ?? valueAt(status, "lastState", "terminated");
  return {
    name: textAt(status, "name") ?? "",
    image: textAt(status, "image") ?? "",
    restarts: numberAt(status, "restartCount") ?? 0,
    isReady: status.ready === true,
    isRunning: valueAt(status, "state", "running") !== undefined,
    waiting: waiting
      ? { reason: textAt(waiting, "reason") ?? "", message: textAt(waiting, "message") ?? "" }
      : undefined,
    exit: exit ? { code: numberAt(exit, "exitCode") ?? 0, reason: textAt(exit, "reason") ?? "" } : undefined,
    restartedAtMs:
      timeAt(status, "state", "running", "startedAt") ??
      timeAt(status, "lastState", "terminated", "finishedAt"),
  };
}

/** Pods that were evicted or are terminating stay listed for a while, and say nothing about their workload. */
export function isActive({ metadata, phase }: PodState): boolean {
  return !metadata.deletionTimestamp && phase !== "Failed" && phase !== "Succeeded";
}

export function isReady({ readySinceMs }: PodState): boolean {
  return readySinceMs !== undefined;
}
