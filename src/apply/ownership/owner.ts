// This folder tracks who owns an object. This file defines a deployment's field manager and owner annotations. The
// other files edit managedFields to adopt an object from another tool, share it with another deployment, or hand it
// over.
import { ANNOTATIONS } from "../../../schemas/api/annotations.ts";
import type { KubeObject, ManagedFieldsEntry } from "../../../schemas/external/object.ts";
import { shortHash } from "../../base/digest.ts";
import { toCanonicalJson } from "../../base/json.ts";

const DEFAULT_INVENTORY_NAMESPACE = "kube-system";
const MANAGER_PREFIX = "kubebundle/";

/**
 * Replaces the desired hash for an IfAbsent object that the deployment did not create. The value is stored in
 * annotations.
 */
export const KEEP_CURRENT_CONTENT = "as it is";

/** A deployment's identity in a target. It contains no UID, so it survives `clusterctl move` and a restore. */
export interface Owner {
  /** `namespace/instance`. */
  name: string;
  fieldManager: string;
  annotation: { key: string; value: string };
  /** The annotation that holds the hash of this owner's desired content, on an object that has other owners. */
  desiredHashKey: string;
  inventory: { namespace: string; name: string };
}

export function ownerOf(
  namespace: string,
  instance: string,
  inventoryNamespace = DEFAULT_INVENTORY_NAMESPACE,
): Owner {
  const name = `${namespace}/${instance}`;
  const hash = shortHash(name);
  const fit = (text: string, maxLength: number): string =>
    text.length <= maxLength
      ? text
      : `${text.slice(0, maxLength - hash.length - 1).replace(/[.-]+$/, "")}-${hash}`;
  // Two inventories with the same name would prune each other's objects, so the value includes the inventory's
  // namespace.
  const value =
    inventoryNamespace === DEFAULT_INVENTORY_NAMESPACE
      ? name
      : `${name} (inventory in ${inventoryNamespace})`;
  return {
    name,
    fieldManager: fit(MANAGER_PREFIX + name, 128),
    annotation: { key: ANNOTATIONS.ownerPrefix.key + hash, value },
    desiredHashKey: ANNOTATIONS.desiredHashPrefix.key + hash,
    inventory: { namespace: inventoryNamespace, name: fit(`kubebundle.${namespace}.${instance}`, 253) },
  };
}

export function isOwnedBy(live: KubeObject, { annotation }: Owner): boolean {
  return live.metadata.annotations?.[annotation.key] === annotation.value;
}

export function isOwnerAnnotation(key: string): boolean {
  return key.startsWith(ANNOTATIONS.ownerPrefix.key) || key.startsWith(ANNOTATIONS.desiredHashPrefix.key);
}

export interface OtherOwner {
  name: string;
  desiredHash: string | undefined;
}

export function otherOwners(live: KubeObject, owner: Owner): OtherOwner[] {
  const annotations = live.metadata.annotations ?? {};
  const prefix = ANNOTATIONS.ownerPrefix.key;
  return Object.entries(annotations)
    .filter(([key]) => key.startsWith(prefix) && key !== owner.annotation.key)
    .map(([key, name]) => ({
      name,
      desiredHash: annotations[ANNOTATIONS.desiredHashPrefix.key + key.slice(prefix.length)],
    }));
}

/** Whether another deployment owns the object, or is waiting to own it. */
export function isDesiredByOthers(live: KubeObject, owner: Owner): boolean {
  return Object.keys(live.metadata.annotations ?? {}).some(
    (key) => isOwnerAnnotation(key) && key !== owner.annotation.key && key !== owner.desiredHashKey,
  );
}

export function isDeploymentEntry({ manager }: ManagedFieldsEntry): boolean {
  return manager?.startsWith(MANAGER_PREFIX) ?? false;
}

export function appliedEntry(live: KubeObject, { fieldManager }: Owner): ManagedFieldsEntry | undefined {
  return live.metadata.managedFields?.find(
    ({ manager, operation, subresource }) =>
      manager === fieldManager && operation === "Apply" && !subresource,
  );
}

/**
 * Returns a hash that changes when anyone edits or removes one of our fields, because the server then removes that
 * field from our managedFields entry. It needs only metadata and ignores status updates, so drift is found without a
 * dry run.
 */
export function fingerprintOf(live: KubeObject, owner: Owner): string {
  const { uid, managedFields = [] } = live.metadata;
  // If the status is not a subresource, every status update increases the generation.
  const reportsInline = managedFields.some(
    ({ subresource, fieldsV1 = {} }) => !subresource && "f:status" in fieldsV1,
  );
  const generation = reportsInline ? undefined : live.metadata.generation;
  const entry = appliedEntry(live, owner);
  return shortHash(toCanonicalJson([uid, generation, entry?.time, entry?.fieldsV1]));
}
