import type { KubeObject, ResourceType } from "../../schemas/external/object.ts";
import { numberAt } from "../../src/base/json.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import { DEPLOYMENT } from "../../src/kube/resource-types.ts";
import { listAndWatch } from "../../src/kube/watch.ts";
import { finalStatusOf, templateHashOf } from "./workload-status.ts";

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

export { NEVER_READY } from "./workload-status.ts";

/** There is no kubelet, so this writes the status that workloads would reach. It runs until the API's signal aborts. */
export async function playNodes(api: KubeApi): Promise<void> {
  const templates = new Map<string | undefined, string>();
  await Promise.all(
    WORKLOADS.map((type) => {
      const settle = (workload: KubeObject): void => {
        if (numberAt(workload, "status", "observedGeneration") === workload.metadata.generation) return;
        const isNewTemplate = templates.get(workload.metadata.uid) !== templateHashOf(workload);
        templates.set(workload.metadata.uid, templateHashOf(workload));
        const status = finalStatusOf(workload, { nodes: NODES, isNewTemplate });
        api
          .patch(type, workload.metadata, { status }, { subresource: "status", fieldManager: "nodes" })
          .catch(() => undefined);
      };
      return listAndWatch(
        api,
        { type },
        {
          onList: (workloads) => workloads.forEach(settle),
          onChange: (workload, deleted) =>
            deleted ? void templates.delete(workload.metadata.uid) : settle(workload),
          onError: () => undefined,
        },
      );
    }),
  );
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
