// Reads the objects of Cluster API in both API versions, v1beta1 and v1beta2: Clusters and control planes here, and
// Machines in `machine.ts`. `move.ts` has the rules of `clusterctl move`, and `runtime-hooks.ts` has the messages
// of the Runtime SDK. Nothing in this folder sends a request.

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
/** The supported contract versions of Cluster API, newest first. */
export const CONTRACTS = ["v1beta2", "v1beta1"];

export interface ProviderReference {
  group: string;
  /** Set only in v1beta1. */
  apiVersion: string | undefined;
  kind: string;
  name: string;
}

/**
 * Whether the cluster's API server can be used. The Ready condition is not checked, because it needs a CNI to be
 * installed.
 */
export function isInitialized(cluster: KubeObject): boolean {
  return (
    valueAt(cluster, "status", "initialization", "controlPlaneInitialized") === true ||
    [
      ...objectsAt(cluster, "status", "conditions"),
      ...objectsAt(cluster, "status", "v1beta2", "conditions"),
    ].some(({ type, status }) => type === "ControlPlaneInitialized" && status === "True")
  );
}

/**
 * Whether a Cluster or a kubebundle resource is paused. `clusterctl move` removes all other annotations before it
 * deletes an object, so an object that is being moved counts as paused too.
 */
export function isPaused(object: ObjectHeader): boolean {
  return (
    valueAt(object, "spec", "paused") === true ||
    ANNOTATIONS.paused.key in (object.metadata.annotations ?? {}) ||
    isBeingMoved(object)
  );
}

/**
 * Whether the Cluster's Machines are paused too. The paused annotation does not count: it pauses only the Cluster,
 * so its Machines can still be deleted and would wait for kubebundle's hooks.
 */
export function pausesMachines(cluster: KubeObject): boolean {
  return valueAt(cluster, "spec", "paused") === true || isBeingMoved(cluster);
}

export function isBeingMoved({ metadata }: ObjectHeader): boolean {
  return ANNOTATIONS.deleteForMove.key in (metadata.annotations ?? {});
}

/**
 * Whether the object was created for a deleted Cluster that had the same name. A move does not cause this: it
 * changes the Cluster's UID, but also updates the owner references.
 */
export function belongsToDeletedCluster({ metadata }: ObjectHeader, cluster: KubeObject): boolean {
  const owners = metadata.ownerReferences ?? [];
  const owner = owners.find(({ kind }) => kind === CLUSTER_KIND);
  // If a BundleSet still owns the object, the garbage collector only removes the reference to the deleted Cluster.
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

/** Returns the newest version of a provider's CRD that implements the Cluster API contract. */
export function contractVersionOf(crd: KubeObject | undefined): string | undefined {
  const label = CONTRACTS.map((contract) => crd?.metadata.labels?.[`${CLUSTER_API_GROUP}/${contract}`]).find(
    Boolean,
  );
  return label?.split("_").at(-1);
}

/**
 * Returns the oldest Kubernetes version that the control plane runs. Its spec and the topology show only the
 * desired one.
 */
export function runningVersionOf(controlPlane: KubeObject | undefined): string | undefined {
  const [oldest] = objectsAt(controlPlane, "status", "versions");
  return toKubernetesVersion(textAt(oldest, "version") ?? textAt(controlPlane, "status", "version"));
}

/** Returns the built-in variables of a Cluster. A variable is undefined if the Cluster does not set its field. */
export function builtInsOf(cluster: KubeObject): Record<string, string | undefined> {
  const blocks = (prefix: string, field: string): Record<string, string | undefined> => {
    const all = (valueAt(cluster, "spec", "clusterNetwork", field, "cidrBlocks") ?? []) as string[];
    const ofFamily = (isV6: boolean): string =>
      all.filter((block) => isIPv6(block.replace(/\/.*/, "")) === isV6).join();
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

/** Returns `spec.topology.version`. Cluster API calls Runtime SDK hooks only for a Cluster that has a topology. */
export function topologyVersion(cluster: KubeObject): string | undefined {
  return toKubernetesVersion(textAt(cluster, "spec", "topology", "version"));
}

/** Whether the Cluster is terminating and Cluster API still waits for the BeforeClusterDelete hook to allow that. */
export function awaitsDeleteHook(cluster: KubeObject): boolean {
  const { deletionTimestamp, annotations = {} } = cluster.metadata;
  return (
    deletionTimestamp !== undefined &&
    topologyVersion(cluster) !== undefined &&
    !("runtime.cluster.x-k8s.io/ok-to-delete" in annotations)
  );
}

/** Returns the path of the conditions that `availabilityGates` refers to. */
export function conditionsPathOf({ apiVersion }: KubeObject): string[] {
  return apiVersion.endsWith("/v1beta1") ? ["status", "v1beta2", "conditions"] : ["status", "conditions"];
}

export function typeOf({ apiVersion, kind }: KubeObject): ResourceType {
  return { apiVersion, kind, plural: `${kind.toLowerCase()}s`, namespaced: true };
}
