import { isIPv6 } from "node:net";
import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import { BUNDLE_SET } from "../../schemas/api/bundle-set.ts";
import {
  groupOf,
  type KubeObject,
  type ObjectHeader,
  type ResourceType,
} from "../../schemas/external/object.ts";
import { numberAt, objectsAt, textAt, valueAt } from "../base/json.ts";
import { toKubernetesVersion } from "../base/semver-range.ts";

export const CLUSTER_API_GROUP = "cluster.x-k8s.io";
export const CLUSTER_KIND = "Cluster";
/** Newest first. */
export const CONTRACTS = ["v1beta2", "v1beta1"];

export interface ProviderReference {
  group: string;
  /** Only v1beta1 names it. */
  apiVersion: string | undefined;
  kind: string;
  name: string;
}

/** Its API server can be used. Ready would be the wrong sign, as that needs the CNI. */
export function isInitialized(cluster: KubeObject): boolean {
  return (
    valueAt(cluster, "status", "initialization", "controlPlaneInitialized") === true ||
    [
      ...objectsAt(cluster, "status", "conditions"),
      ...objectsAt(cluster, "status", "v1beta2", "conditions"),
    ].some(({ type, status }) => type === "ControlPlaneInitialized" && status === "True")
  );
}

/** For a Cluster, or one of our own resources. A move wipes the other annotations before it deletes, so that pauses too. */
export function isPaused(object: ObjectHeader): boolean {
  return (
    valueAt(object, "spec", "paused") === true ||
    ANNOTATIONS.paused.key in (object.metadata.annotations ?? {}) ||
    isBeingMoved(object)
  );
}

/** The annotation pauses only the Cluster itself: its Machines are still deleted, and would wait for our hooks. */
export function pausesMachines(cluster: KubeObject): boolean {
  return valueAt(cluster, "spec", "paused") === true || isBeingMoved(cluster);
}

export function isBeingMoved({ metadata }: ObjectHeader): boolean {
  return ANNOTATIONS.deleteForMove.key in (metadata.annotations ?? {});
}

/** The object was made for an earlier Cluster of this name. A move changes UIDs, but those of owners with them. */
export function belongsToDeletedCluster({ metadata }: ObjectHeader, cluster: KubeObject): boolean {
  const owners = metadata.ownerReferences ?? [];
  const owner = owners.find(({ kind }) => kind === CLUSTER_KIND);
  // The garbage collector takes the reference to a deleted Cluster off what a set still owns.
  return owner ? owner.uid !== cluster.metadata.uid : owners.some(({ kind }) => kind === BUNDLE_SET.kind);
}

export function providerOf(
  cluster: KubeObject,
  field: "controlPlaneRef" | "infrastructureRef",
): ProviderReference | undefined {
  const [apiGroup, apiVersion, kind, name] = ["apiGroup", "apiVersion", "kind", "name"].map((key) =>
    textAt(cluster, "spec", field, key),
  );
  const group = apiGroup ?? groupOf(apiVersion ?? "");
  return group && kind && name ? { group, apiVersion, kind, name } : undefined;
}

/** The newest version of a provider's CRD that keeps Cluster API's contract. */
export function contractVersionOf(crd: KubeObject | undefined): string | undefined {
  const label = CONTRACTS.map((contract) => crd?.metadata.labels?.[`${CLUSTER_API_GROUP}/${contract}`]).find(
    Boolean,
  );
  return label?.split("_").at(-1);
}

/** The oldest version that the control plane runs. Its spec, and the topology, only say where it is going. */
export function runningVersionOf(controlPlane: KubeObject | undefined): string | undefined {
  const [oldest] = objectsAt(controlPlane, "status", "versions");
  return toKubernetesVersion(textAt(oldest, "version") ?? textAt(controlPlane, "status", "version"));
}

/** The built-in variables that a Cluster gives. One that it does not state has no value. */
export function builtInsOf(cluster: KubeObject): Record<string, string | undefined> {
  const blocks = (prefix: string, field: string): Record<string, string | undefined> => {
    const all = (valueAt(cluster, "spec", "clusterNetwork", field, "cidrBlocks") ?? []) as string[];
    const ofFamily = (isSix: boolean): string =>
      all.filter((block) => isIPv6(block.replace(/\/.*/, "")) === isSix).join();
    return {
      [`${prefix}_CIDR`]: all[0],
      [`${prefix}_CIDRS`]: all.join() || undefined,
      [`${prefix}_CIDRS_V4`]: ofFamily(false),
      [`${prefix}_CIDRS_V6`]: ofFamily(true),
    };
  };
  const port = numberAt(cluster, "spec", "controlPlaneEndpoint", "port");
  return {
    CLUSTER_NAME: cluster.metadata.name,
    CLUSTER_NAMESPACE: cluster.metadata.namespace,
    ...blocks("POD", "pods"),
    ...blocks("SERVICE", "services"),
    SERVICE_DOMAIN: textAt(cluster, "spec", "clusterNetwork", "serviceDomain") || "cluster.local",
    CONTROL_PLANE_HOST: textAt(cluster, "spec", "controlPlaneEndpoint", "host") || undefined,
    CONTROL_PLANE_PORT: port ? String(port) : undefined,
  };
}

/** The version that its topology is to reach. Only a Cluster that has one gets the Runtime SDK's hooks. */
export function topologyVersion(cluster: KubeObject): string | undefined {
  return toKubernetesVersion(textAt(cluster, "spec", "topology", "version"));
}

/** It is being deleted, and Cluster API has yet to be told that it may start. */
export function awaitsDeleteHook(cluster: KubeObject): boolean {
  const { deletionTimestamp, annotations = {} } = cluster.metadata;
  return (
    deletionTimestamp !== undefined &&
    topologyVersion(cluster) !== undefined &&
    !("runtime.cluster.x-k8s.io/ok-to-delete" in annotations)
  );
}

/** Where an object keeps the conditions that `availabilityGates` reads. */
export function conditionsPathOf({ apiVersion }: KubeObject): string[] {
  return apiVersion.endsWith("/v1beta1") ? ["status", "v1beta2", "conditions"] : ["status", "conditions"];
}

export function typeOf({ apiVersion, kind }: KubeObject): ResourceType {
  return { apiVersion, kind, plural: `${kind.toLowerCase()}s`, namespaced: true };
}
