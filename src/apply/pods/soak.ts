import type { SoakStatus } from "../../../schemas/api/deployment-status.ts";
import type { KubeObject } from "../../../schemas/external/object.ts";
import { mapConcurrently } from "../../base/concurrency.ts";
import { plural } from "../../base/failure.ts";
import { timeAt } from "../../base/json.ts";
import { hasStatus, optionalRequest } from "../../kube/api-error.ts";
import { PARALLEL_REQUESTS } from "../context.ts";
import { UNHEALTHY_GRACE_MS } from "../health/progress-deadline.ts";
import { conditionOf } from "../health/rules.ts";
import { joinedAtMs, NEW_NODE_MS } from "../health/unready-nodes.ts";
import { describeExit } from "./cause.ts";
import { type ContainerState, isActive, type PodState } from "./pod-state.ts";
import { isLongRunning, type PodReader } from "./reader.ts";

const RESTARTS_THAT_FAIL = 3;
/**
 * Keeps the status small. For a container beyond this limit, earlier restarts are not recorded and only the last one
 * counts.
 */
const MAX_CONTAINERS = 20;

interface NodeTimes {
  joinedAtMs: number;
  /** Infinity while the node is not Ready. */
  readyAtMs: number;
}

export interface SoakReading {
  /** The pods, or why they cannot be read. */
  pods: PodState[] | string;
  nodes: Map<string, NodeTimes>;
  /** The time before this reading was not observed, for example because the controller has just started. */
  wasUnwatched: boolean;
  /** The latest moment at which something other than a pod is known to have become healthy. */
  recoveredAtMs: number | undefined;
  nowMs: number;
}

export interface SoakResult {
  soak: SoakStatus;
  hasFailed: boolean;
}

interface Restarted {
  pod: PodState;
  container: ContainerState;
  counted: number;
  /** The time from which the soak must start again because of this container. */
  disturbedAtMs: number | undefined;
}

/**
 * Adds one reading to the status of a soak. Pods keep their restart counts and the time at which they became ready, so
 * a reading also covers the time that was not observed.
 */
export function nextSoak(previous: SoakStatus, reading: SoakReading): SoakResult {
  const { nodes, recoveredAtMs, wasUnwatched, nowMs } = reading;
  const startMs = Date.parse(previous.startTime);
  const isOnNewNode = ({ node = "" }: PodState, atMs: number): boolean => {
    const times = nodes.get(node);
    return times !== undefined && times.readyAtMs > startMs && atMs < times.joinedAtMs + NEW_NODE_MS;
  };
  const pods = typeof reading.pods === "string" ? [] : reading.pods.filter(isActive);
  const restarted = pods
    .flatMap((pod) =>
      pod.containers
        .filter(({ restarts }) => restarts > 0)
        .map((container) =>
          countRestarts(pod, container, previous, isOnNewNode(pod, container.restartedAtMs ?? nowMs), nowMs),
        ),
    )
    .sort((left, right) => right.counted - left.counted);
  // A pod that was ready soon after its creation only replaced another pod, as after an eviction, and is ignored. That
  // does not apply after unobserved time, because the other pod may have been missing for long.
  const [slowest] = pods
    .filter((pod) => {
      const { readySinceMs = 0, createdAtMs } = pod;
      return (
        (wasUnwatched || readySinceMs - createdAtMs > UNHEALTHY_GRACE_MS) && !isOnNewNode(pod, readySinceMs)
      );
    })
    .sort((left, right) => (right.readySinceMs ?? 0) - (left.readySinceMs ?? 0));

  const healthySinceMs = [
    recoveredAtMs,
    slowest?.readySinceMs,
    ...restarted.map((each) => each.disturbedAtMs),
  ]
    .map((atMs) => Math.min(atMs ?? 0, nowMs))
    .reduce((latest, atMs) => Math.max(latest, atMs), timeAt(previous, "healthySince") ?? 0);
  const [worst] = restarted;
  return {
    hasFailed: (worst?.counted ?? 0) >= RESTARTS_THAT_FAIL,
    soak: {
      ...previous,
      healthySince: healthySinceMs > 0 ? new Date(healthySinceMs).toISOString() : undefined,
      message:
        typeof reading.pods === "string"
          ? `restarts could not be checked, since ${reading.pods}`
          : describeDisturbance(worst, slowest, startMs),
      containers:
        typeof reading.pods === "string" ? undefined : restarted.slice(0, MAX_CONTAINERS).map(toEntry),
    },
  };
}

function countRestarts(
  pod: PodState,
  container: ContainerState,
  { startTime, containers }: SoakStatus,
  isExcused: boolean,
  nowMs: number,
): Restarted {
  const { name, restarts, restartedAtMs = nowMs } = container;
  const known = containers?.find((entry) => entry.podUID === pod.metadata.uid && entry.name === name);
  const counted = known?.duringSoak ?? 0;
  if (isExcused) return { pod, container, counted, disturbedAtMs: undefined };
  // A list below the limit included every container that had restarted, so an unlisted container had a count of 0.
  if (known ?? (containers && containers.length < MAX_CONTAINERS)) {
    const added = restarts - (known?.restartCount ?? 0);
    return { pod, container, counted: counted + added, disturbedAtMs: added > 0 ? nowMs : undefined };
  }
  return {
    pod,
    container,
    counted: restartedAtMs > Date.parse(startTime) ? 1 : 0,
    disturbedAtMs: restartedAtMs,
  };
}

function toEntry({ pod, container, counted }: Restarted): NonNullable<SoakStatus["containers"]>[number] {
  return {
    podUID: pod.metadata.uid ?? "",
    name: container.name,
    restartCount: container.restarts,
    duringSoak: counted,
  };
}

function describeDisturbance(
  worst: Restarted | undefined,
  slowest: PodState | undefined,
  startMs: number,
): string | undefined {
  const nameOf = ({ metadata: { namespace = "", name } }: PodState): string => `the pod ${namespace}/${name}`;
  if (worst?.counted) {
    const { name, exit } = worst.container;
    return `the container ${name} of ${nameOf(worst.pod)} restarted ${plural(worst.counted, "time")} during the soak${exit ? ` (${describeExit(exit)})` : ""}`;
  }
  return slowest && (slowest.readySinceMs ?? 0) > startMs
    ? `${nameOf(slowest)} was not ready for a part of the soak`
    : undefined;
}

/** Reads the pods of the long-running workloads among these objects. */
export async function readSoakPods(
  reader: PodReader,
  objects: KubeObject[] | undefined,
): Promise<Pick<SoakReading, "pods" | "nodes">> {
  if (!objects) return { pods: "the provisioner does not list what it applied", nodes: new Map() };
  const workloads = objects.filter(isLongRunning);
  const pods = await mapConcurrently(workloads, PARALLEL_REQUESTS, (workload) =>
    reader.podsOf(workload),
  ).then(
    (lists) => lists.flat(),
    (error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
      return "RBAC forbids listing pods";
    },
  );
  const nodes = Array.isArray(pods) && pods.length > 0 ? await optionalRequest(reader.nodes()) : undefined;
  return { pods, nodes: new Map(nodes?.map((node) => [node.metadata.name, timesOf(node)])) };
}

function timesOf(node: KubeObject): NodeTimes {
  const ready = conditionOf(node, "Ready");
  const readyAtMs = ready && ready.status !== "True" ? Infinity : (timeAt(ready, "lastTransitionTime") ?? 0);
  return { joinedAtMs: joinedAtMs(node), readyAtMs: Math.max(readyAtMs, joinedAtMs(node)) };
}

/** Returns the latest time at which an object other than a long-running workload became Ready or Available. */
export function lastRecoveryMs(objects: KubeObject[]): number {
  return objects
    .filter((object) => !isLongRunning(object))
    .map((object) => conditionOf(object, "Ready") ?? conditionOf(object, "Available"))
    .reduce((latest, condition) => Math.max(latest, timeAt(condition, "lastTransitionTime") ?? 0), 0);
}
