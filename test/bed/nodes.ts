import type { JsonObject } from "../../schemas/json.ts";
import type { KubeObject, ResourceType } from "../../schemas/object.ts";
import { numberAt, toCanonicalJson } from "../../src/json.ts";
import type { KubeApi } from "../../src/kube/api.ts";
import { DEPLOYMENT } from "../../src/kube/types.ts";
import { listAndWatch } from "../../src/kube/watch.ts";

export const DAEMON_SET: ResourceType = {
  apiVersion: "apps/v1",
  kind: "DaemonSet",
  plural: "daemonsets",
  namespaced: true,
};
const WORKLOADS: ResourceType[] = [
  DEPLOYMENT,
  DAEMON_SET,
  { apiVersion: "apps/v1", kind: "StatefulSet", plural: "statefulsets", namespaced: true },
];
const NODES = 2;

/** Pods whose template holds this word, as in the image `app:never-ready`, start but do not become ready. */
export const NEVER_READY = "never-ready";

/** There is no kubelet, so this writes the status that workloads would reach. It runs until the API's signal aborts. */
export async function playNodes(api: KubeApi): Promise<void> {
  await Promise.all(
    WORKLOADS.map((type) => {
      const settle = (workload: KubeObject): void => {
        const status = statusOf(workload);
        if (numberAt(workload, "status", "observedGeneration") === workload.metadata.generation) return;
        api
          .patch(type, workload.metadata, { status }, { subresource: "status", fieldManager: "nodes" })
          .catch(() => undefined);
      };
      return listAndWatch(
        api,
        { type },
        {
          onList: (workloads) => workloads.forEach(settle),
          onChange: (workload, deleted) => (deleted ? undefined : settle(workload)),
          onError: () => undefined,
        },
      );
    }),
  );
}

function statusOf(workload: KubeObject): JsonObject {
  const { generation: observedGeneration } = workload.metadata;
  const pods = workload.kind === "DaemonSet" ? NODES : (numberAt(workload, "spec", "replicas") ?? 1);
  const ready = toCanonicalJson(workload.spec).includes(NEVER_READY) ? 0 : pods;
  if (workload.kind !== "DaemonSet") {
    return {
      observedGeneration,
      replicas: pods,
      updatedReplicas: pods,
      readyReplicas: ready,
      availableReplicas: ready,
    };
  }
  const scheduled = {
    desiredNumberScheduled: pods,
    currentNumberScheduled: pods,
    updatedNumberScheduled: pods,
  };
  return { observedGeneration, ...scheduled, numberReady: ready, numberAvailable: ready };
}

export function daemonSet(name: string, image: string): KubeObject {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: [{ name, image }] } };
  return {
    apiVersion: "apps/v1",
    kind: "DaemonSet",
    metadata: { name },
    spec: { selector: { matchLabels: labels }, template },
  };
}
