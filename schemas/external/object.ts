import { isJsonObject, type Json, type JsonObject } from "../json.ts";

// These are type aliases because an interface is not assignable to JsonObject's index signature.

export type ManagedFieldsEntry = {
  manager?: string;
  operation?: string;
  apiVersion?: string;
  subresource?: string;
  time?: string;
  fieldsType?: string;
  fieldsV1?: JsonObject;
};

export type OwnerReference = {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
};

export type ObjectMeta = {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
  managedFields?: ManagedFieldsEntry[];
};

export type ObjectHeader = { apiVersion: string; kind: string; metadata: ObjectMeta };

/** Any Kubernetes object. Unknown fields are preserved. */
export type KubeObject = ObjectHeader & { [field: string]: Json | undefined };

/** Where an object to apply comes from: the bundle, the deployment's own spec (`extra`), or a Helm hook. */
export type Role = "bundle" | "extra" | "hook";

/** Identifies an object in a cluster. The API version is not part of the identity. */
export interface ObjectId {
  /** Empty for the core group. */
  group: string;
  kind: string;
  /** Empty for a cluster-scoped object. */
  namespace: string;
  name: string;
}

/** A kind, with what is needed to build its API path. */
export interface ResourceType {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
}

export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));
}

export function idOf({ apiVersion, kind, metadata }: ObjectHeader): ObjectId {
  return { group: groupOf(apiVersion), kind, namespace: metadata.namespace ?? "", name: metadata.name };
}

export function idKey({ group, kind, namespace, name }: ObjectId): string {
  return `${group}/${kind}/${namespace}/${name}`;
}

/** Formats a kind as `Deployment.apps`, or as `Secret` for the core group. */
export function groupKind({ group, kind }: Pick<ObjectId, "group" | "kind">): string {
  return group ? `${kind}.${group}` : kind;
}

/** Formats an object's identity for messages, such as `DaemonSet kube-system/calico-node`. */
export function describeId({ kind, namespace, name }: ObjectId): string {
  return namespace ? `${kind} ${namespace}/${name}` : `${kind} ${name}`;
}

export function isSecret({ apiVersion, kind }: ObjectHeader): boolean {
  return apiVersion === "v1" && kind === "Secret";
}

/** Returns the keys of a ConfigMap or Secret, with their decoded values. */
export function dataOf(object: KubeObject): [string, string][] {
  const entries = (field: Json | undefined): [string, string][] =>
    Object.entries(isJsonObject(field) ? field : {}).map(([key, value]) => [
      key,
      typeof value === "string" ? value : "",
    ]);
  if (!isSecret(object)) return entries(object.data);
  return [
    ...entries(object.data).map(([key, value]): [string, string] => [
      key,
      Buffer.from(value, "base64").toString(),
    ]),
    ...entries(object.stringData),
  ];
}
