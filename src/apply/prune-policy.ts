import { ANNOTATIONS } from "../../schemas/annotations.ts";
import type { InventoryEntry } from "../../schemas/inventory.ts";
import { groupKind, idOf, type KubeObject } from "../../schemas/object.ts";
import { successorOf } from "./hand-over.ts";
import { appliedEntry, isOwnedBy, isWantedByOthers, type Owner } from "./owner.ts";

/** Deleting one of these destroys data that the bundle never held. */
export const PROTECTED_KINDS = [
  "Namespace",
  "PersistentVolumeClaim",
  "CustomResourceDefinition.apiextensions.k8s.io",
];
const SYSTEM_NAMESPACES = ["default", "kube-system", "kube-public", "kube-node-lease"];

/** `release` takes our marks off and leaves the object; `forget` does not touch it. */
export type Verdict = "delete" | "release" | "forget";

/** What a prune must not destroy. */
export interface Spared {
  /** Of wanted objects, since one object can be served under two API groups. */
  uids: ReadonlySet<string>;
  /** The Namespaces and CRDs that wanted objects would go down with, as `Kind/name`. */
  containers: ReadonlySet<string>;
  /** Lets go of every object and deletes none. */
  everything?: boolean | undefined;
  /** Whatever one of these field managers has written is theirs. */
  managers?: readonly string[] | undefined;
}

/** What to do with a listed object that is no longer wanted. Every doubt falls on the side of keeping it. */
export function verdictOn(entry: InventoryEntry, live: KubeObject, owner: Owner, spared: Spared): Verdict {
  const { uid = "", name, annotations = {} } = live.metadata;
  if (spared.uids.has(uid)) return "forget";
  if (!isOwnedBy(live, owner)) {
    return owner.wishKey in annotations && !(owner.annotation.key in annotations) ? "release" : "forget";
  }
  // Someone's copy of our object has the annotation too, but neither its UID nor our entry.
  const isCopy = uid !== entry.uid && !appliedEntry(live, owner);
  if (isCopy || isWantedByOthers(live, owner) || successorOf(live, spared.managers ?? [])) return "release";
  if (spared.everything || spared.containers.has(`${live.kind}/${name}`)) return "release";

  const kind = groupKind(idOf(live));
  if (kind === "Namespace" && [...SYSTEM_NAMESPACES, owner.inventory.namespace].includes(name))
    return "release";
  const isKeptByHelm = annotations[ANNOTATIONS.resourcePolicy.key]?.trim().toLowerCase() === "keep";
  const policy = annotations[ANNOTATIONS.prune.key] ?? (isKeptByHelm ? "Never" : undefined);
  if (policy === undefined) return PROTECTED_KINDS.includes(kind) ? "release" : "delete";
  return policy === "Always" ? "delete" : "release";
}
