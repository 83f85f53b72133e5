// This folder reads the pods of applied workloads (`reader.ts`). This file and `cause.ts` explain why pods are not
// ready, `soak.ts` counts their restarts during a soak, and `stuck-pods.ts` replaces a StatefulSet's stuck pod.
import { LRUCache } from "lru-cache";
import { groupKind, idOf, type KubeObject } from "../../../schemas/external/object.ts";
import { numberAt } from "../../base/json.ts";
import { optionalRequest } from "../../kube/api-error.ts";
import { causeInStatus, describeUnready, eventReasonsFor } from "./cause.ts";
import { isActive, isReady, type PodState } from "./pod-state.ts";
import { isLongRunning, type PodReader } from "./reader.ts";

/** A cause is cached longer for larger workloads, because listing their pods costs more: 20 seconds for 1,000 pods. */
const REUSE_MS_PER_POD = 20;
const recent = new LRUCache<string, { cause: string | undefined }>({ max: 1000 });

export function hasPods(object: KubeObject): boolean {
  return isLongRunning(object) || groupKind(idOf(object)) === "Job.batch";
}

/**
 * Adds to `message` the reason why an unhealthy object's pods do not run, if it has pods and RBAC allows reading them.
 */
export async function withPodCause(message: string, reader: PodReader, live: KubeObject): Promise<string> {
  const cause = hasPods(live) ? await findPodCause(reader, live) : undefined;
  if (!cause) return message;
  return live.kind === "Pod" ? cause : `${message}; ${cause}`;
}

async function findPodCause(reader: PodReader, workload: KubeObject): Promise<string | undefined> {
  const key = `${workload.metadata.uid ?? ""}/${workload.metadata.generation ?? ""}`;
  const known = recent.get(key);
  if (known) return known.cause;
  const pods = await optionalRequest(reader.podsOf(workload));
  if (!pods) return undefined;
  const cause = await causeAmong(pods, workload, reader);
  if (pods.length > 0) recent.set(key, { cause }, { ttl: pods.length * REUSE_MS_PER_POD });
  return cause;
}

async function causeAmong(
  pods: PodState[],
  workload: KubeObject,
  reader: PodReader,
): Promise<string | undefined> {
  // Failed pods explain a Job's state. Failed pods of other workloads were evicted and have been replaced.
  const keepsFailed = ["Job", "Pod"].includes(workload.kind);
  const unready = pods
    .filter((pod) => !isReady(pod) && (isActive(pod) || (keepsFailed && pod.phase === "Failed")))
    .sort((left, right) => right.createdAtMs - left.createdAtMs);
  const about = ({ metadata }: PodState, cause: string): string =>
    workload.kind === "Pod" ? `it ${cause}` : `the pod ${metadata.name} ${cause}`;
  for (const pod of unready) {
    const cause = causeInStatus(pod);
    if (cause) return about(pod, cause);
  }
  const [newest] = unready;
  if (newest) {
    const warning = await optionalRequest(reader.latestWarning(newest, eventReasonsFor(newest)));
    return about(newest, describeUnready(newest) + (warning ? `: ${warning}` : ""));
  }
  // A quota or an admission policy may reject the pod itself. Deployments and ReplicaSets already report that in a
  // condition.
  const desired =
    numberAt(workload, "status", "desiredNumberScheduled") ?? numberAt(workload, "spec", "replicas") ?? 1;
  return pods.filter(isActive).length < desired && !["Deployment", "ReplicaSet"].includes(workload.kind)
    ? optionalRequest(reader.latestWarning(workload, ["FailedCreate"]))
    : undefined;
}
