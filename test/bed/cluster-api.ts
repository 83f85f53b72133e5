import type { KubeObject, ResourceType } from "../../schemas/external/object.ts";
import type { JsonObject } from "../../schemas/json.ts";
import type { Cluster } from "./cluster.ts";
import { until } from "./until.ts";

export const CLUSTER: ResourceType = {
  apiVersion: "cluster.x-k8s.io/v1beta2",
  kind: "Cluster",
  plural: "clusters",
  namespaced: true,
};

/** A CRD that takes any content, where Cluster API's own is not at hand. */
export function standInCrd(group: string, kind: string, version: string): KubeObject {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, plural },
      versions: [{ name: version, served: true, storage: true, subresources: { status: {} }, schema }],
    },
  };
}

export async function serveClusters(management: Cluster): Promise<void> {
  await management.apply(standInCrd("cluster.x-k8s.io", CLUSTER.kind, "v1beta2"));
  await until("Clusters to be served", () => management.typeOf(CLUSTER));
}

export async function putKubeconfig(management: Cluster, cluster: string, kubeconfig: string): Promise<void> {
  const metadata = { namespace: "default", name: `${cluster}-kubeconfig` };
  await management.apply({
    apiVersion: "v1",
    kind: "Secret",
    metadata,
    data: { value: Buffer.from(kubeconfig).toString("base64") },
  });
}

/** A Cluster in the namespace default, as Cluster API leaves one whose control plane is up. */
export async function addCluster(
  management: Cluster,
  {
    name,
    kubeconfig,
    labels,
    spec = {},
  }: { name: string; kubeconfig: string; labels?: Record<string, string>; spec?: JsonObject },
): Promise<void> {
  const metadata = { namespace: "default", name, labels };
  await putKubeconfig(management, name, kubeconfig);
  await management.apply({ apiVersion: CLUSTER.apiVersion, kind: CLUSTER.kind, metadata, spec });
  const status = { initialization: { controlPlaneInitialized: true } };
  await management.api.patch(CLUSTER, metadata, { status }, { subresource: "status" });
}
