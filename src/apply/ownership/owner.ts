import { ANNOTATIONS } from "../../../schemas/api/annotations.ts";
import type { KubeObject, ManagedFieldsEntry } from "../../../schemas/external/object.ts";
import { shortHash } from "../../base/digest.ts";
import { toCanonicalJson } from "../../base/json.ts";

const DEFAULT_INVENTORY_NAMESPACE = "kube-system";
const MANAGER_PREFIX = "kubebundle/";

/** What a deployment wants of an IfAbsent object that it did not create. */
export const KEEP_CURRENT_CONTENT = "as it is";

/** A deployment's identity in a target. No UID goes into it, so it survives `clusterctl move` and a restore. */
export interface Owner {
  /** `namespace/instance`. */
  name: string;
  fieldManager: string;
  annotation: { key: string; value: string };
  /** The key under which it says what content it wants of an object that has other owners. */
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
  const fit = (text: string, most: number): string =>
    text.length <= most ? text : `${text.slice(0, most - hash.length - 1).replace(/[.-]+$/, "")}-${hash}`;
  // Two inventories under one name would each prune what the other wants; this makes them tell each other apart.
  const value =
    inventoryNamespace === DEFAULT_INVENTORY_NAMESPACE
      ? name
      : `${name} (inventory in ${inventoryNamespace})`;
  return {
    name,
    fieldManager: fit(MANAGER_PREFIX + name, 128),
    annotation: { key: ANNOTATIONS.ownerPrefix.key + hash, value },
    desiredHashKey: ANNOTATIONS.wishPrefix.key + hash,
    inventory: { namespace: inventoryNamespace, name: fit(`kubebundle.${namespace}.${instance}`, 253) },
  };
}

export function isOwnedBy(live: KubeObject, { annotation }: Owner): boolean {
  return live.metadata.annotations?.[annotation.key] === annotation.value;
}

export function isOwnerAnnotation(key: string): boolean {
  return key.startsWith(ANNOTATIONS.ownerPrefix.key) || key.startsWith(ANNOTATIONS.wishPrefix.key);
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
      desiredHash: annotations[ANNOTATIONS.wishPrefix.key + key.slice(prefix.length)],
    }));
}

/** Another deployment owns the object, or is waiting to. */
export function isWantedByOthers(live: KubeObject, owner: Owner): boolean {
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
 * Changes when anyone edits or removes a field of ours, since the server then takes it out of our entry.
 * It needs only metadata, and status updates leave it alone, so drift is found without a dry run.
 */
export function fingerprintOf(live: KubeObject, owner: Owner): string {
  const { uid, managedFields = [] } = live.metadata;
  // Where the status is no subresource, every report raises the generation.
  const reportsInline = managedFields.some(
    ({ subresource, fieldsV1 = {} }) => !subresource && "f:status" in fieldsV1,
  );
  const generation = reportsInline ? undefined : live.metadata.generation;
  const entry = appliedEntry(live, owner);
  return shortHash(toCanonicalJson([uid, generation, entry?.time, entry?.fieldsV1]));
}
