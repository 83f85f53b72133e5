import type { KubeObject } from "../../schemas/external/object.ts";
import type { JsonObject } from "../../schemas/json.ts";
import { shortHash } from "../../src/base/digest.ts";
import { numberAt, textAt, toCanonicalJson, valueAt } from "../../src/base/json.ts";

// The status at which Kubernetes' own controllers come to rest, under the default update strategies.
// test/cluster/workload-status.test.ts compares it with the real ones.

/** Pods whose template holds this word, as in the image `app:never-ready`, start but do not become ready. */
export const NEVER_READY = "never-ready";

export interface StatusInput {
  nodes: number;
  /** Whether the pod template differs from the one that the present status is about. */
  isNewTemplate: boolean;
}

export function templateHashOf(workload: KubeObject): string {
  return shortHash(toCanonicalJson(valueAt(workload, "spec", "template"))).slice(0, 10);
}

export function finalStatusOf(workload: KubeObject, { nodes, isNewTemplate }: StatusInput): JsonObject {
  const { kind, metadata, spec } = workload;
  const isDaemonSet = kind === "DaemonSet";
  const wanted = isDaemonSet ? nodes : (numberAt(spec, "replicas") ?? 1);
  const wasReady = Math.min(
    wanted,
    numberAt(workload, "status", isDaemonSet ? "numberReady" : "readyReplicas") ?? 0,
  );
  // A test may have made such pods ready by hand, and they stay so until they are replaced.
  const works = !toCanonicalJson(spec).includes(NEVER_READY) || (!isNewTemplate && wasReady === wanted);
  const statusOf = isDaemonSet
    ? daemonSetStatus
    : kind === "Deployment"
      ? deploymentStatus
      : statefulSetStatus;
  return { observedGeneration: metadata.generation, ...statusOf({ workload, wanted, wasReady, works }) };
}

interface Update {
  workload: KubeObject;
  wanted: number;
  wasReady: number;
  works: boolean;
}

/** One ready pod is given up for the update, and none more until that one is ready. */
function daemonSetStatus({ wanted, wasReady, works }: Update): JsonObject {
  const ready = works ? wanted : Math.min(wasReady, wanted - 1);
  return {
    desiredNumberScheduled: wanted,
    currentNumberScheduled: wanted,
    updatedNumberScheduled: works ? wanted : wanted - ready,
    numberReady: ready,
    numberAvailable: ready,
  };
}

/** Old pods keep serving beside the new ones. */
function deploymentStatus({ wanted, wasReady, works }: Update): JsonObject {
  const needed = wanted - Math.floor(wanted / 4);
  const ready = works ? wanted : Math.min(wasReady, needed);
  const updated = works ? wanted : Math.min(wanted, wanted + Math.ceil(wanted / 4) - ready);
  const isAvailable = ready >= needed;
  return {
    replicas: works ? wanted : ready + updated,
    updatedReplicas: updated,
    readyReplicas: ready,
    availableReplicas: ready,
    conditions: [
      {
        type: "Available",
        status: isAvailable ? "True" : "False",
        reason: isAvailable ? "MinimumReplicasAvailable" : "MinimumReplicasUnavailable",
      },
      { type: "Progressing", status: "True", reason: works ? "NewReplicaSetAvailable" : "ReplicaSetUpdated" },
    ],
  };
}

/** Pods come one at a time, and one that is not ready is never replaced, whatever the template says later. */
function statefulSetStatus({ workload, wanted, wasReady, works }: Update): JsonObject {
  const updateRevision = `${workload.metadata.name}-${templateHashOf(workload)}`;
  const currentRevision = textAt(workload, "status", "currentRevision") ?? updateRevision;
  const existing = numberAt(workload, "status", "replicas") ?? 0;
  const isStuck = wasReady < Math.min(existing, wanted);
  if (works && !isStuck)
    return {
      replicas: wanted,
      updatedReplicas: wanted,
      readyReplicas: wanted,
      availableReplicas: wanted,
      currentRevision: updateRevision,
      updateRevision,
    };
  const ready = Math.min(wasReady, wanted - 1);
  return {
    replicas: ready + 1,
    updatedReplicas: !isStuck ? 1 : currentRevision === updateRevision ? ready : 0,
    readyReplicas: ready,
    availableReplicas: ready,
    currentRevision,
    updateRevision,
  };
}
