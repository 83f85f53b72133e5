import type { KubeObject, ResourceType } from "../../schemas/external/object.ts";
import { textAt } from "../base/json.ts";

function core(kind: string, plural: string, namespaced = true): ResourceType {
  return { apiVersion: "v1", kind, plural, namespaced };
}

export const SECRET = core("Secret", "secrets");
export const CONFIG_MAP = core("ConfigMap", "configmaps");
export const NAMESPACE = core("Namespace", "namespaces", false);
export const SERVICE_ACCOUNT = core("ServiceAccount", "serviceaccounts");
export const SERVICE = core("Service", "services");
export const EVENT = core("Event", "events");
export const NODE = core("Node", "nodes", false);
export const POD = core("Pod", "pods");
export const DEPLOYMENT: ResourceType = {
  apiVersion: "apps/v1",
  kind: "Deployment",
  plural: "deployments",
  namespaced: true,
};
export const NETWORK_POLICY: ResourceType = {
  apiVersion: "networking.k8s.io/v1",
  kind: "NetworkPolicy",
  plural: "networkpolicies",
  namespaced: true,
};
export const STORAGE_CLASS: ResourceType = {
  apiVersion: "storage.k8s.io/v1",
  kind: "StorageClass",
  plural: "storageclasses",
  namespaced: false,
};
export const EXTERNAL_ARTIFACT: ResourceType = {
  apiVersion: "source.toolkit.fluxcd.io/v1",
  kind: "ExternalArtifact",
  plural: "externalartifacts",
  namespaced: true,
};
export const LEASE: ResourceType = {
  apiVersion: "coordination.k8s.io/v1",
  kind: "Lease",
  plural: "leases",
  namespaced: true,
};
export const CRD: ResourceType = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  plural: "customresourcedefinitions",
  namespaced: false,
};

export function isOfType(object: KubeObject, { apiVersion, kind }: ResourceType): boolean {
  return object.kind === kind && object.apiVersion === apiVersion;
}

export function secretValue(secret: KubeObject, key: string): Buffer | undefined {
  const encoded = textAt(secret, "data", key);
  return encoded === undefined ? undefined : Buffer.from(encoded, "base64");
}
