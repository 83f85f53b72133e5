import { ANNOTATIONS } from "../../../schemas/api/annotations.ts";
import { groupKind, idKey, idOf, type KubeObject } from "../../../schemas/external/object.ts";
import type { InventoryEntry } from "../../../schemas/stored/inventory.ts";
import { CRD } from "../../kube/resource-types.ts";
import type { ApplyContext } from "../context.ts";
import { findTakeoverManager } from "../ownership/hand-over.ts";
import {
  appliedEntry,
  isDesiredByOthers,
  isOwnedBy,
  KEEP_CURRENT_CONTENT,
  otherOwners,
  type Owner,
} from "../ownership/owner.ts";
import type { DesiredObject } from "../resolve.ts";

/** Deleting an object of these kinds destroys data that the bundle never contained. */
export const PROTECTED_KINDS = [
  "Namespace",
  "PersistentVolume",
  "PersistentVolumeClaim",
  "CustomResourceDefinition.apiextensions.k8s.io",
];
const SYSTEM_NAMESPACES = ["default", "kube-system", "kube-public", "kube-node-lease"];

/**
 * - `orphan` removes our owner annotations and keeps the object.
 * - `orphanForWaiting` orphans an object that stays only because other deployments are waiting to own it. It also
 *   annotates the object, so that the last of those deployments deletes it if none ever owns it.
 * - `forget` only drops the inventory entry.
 */
export type PruneAction = "delete" | "orphan" | "orphanForWaiting" | "forget";

/** What a prune must not destroy. */
export interface PruneExclusions {
  /** The UIDs of desired objects, because one object can be served under two API groups. */
  uids?: ReadonlySet<string>;
  /** The Namespaces and CRDs whose deletion would also delete desired objects, as `Kind/name`. */
  requiredParents?: ReadonlySet<string>;
  /** Orphans every object and deletes none. */
  everything?: boolean | undefined;
  /** An object that one of these field managers has written belongs to that manager, and is orphaned. */
  managers?: readonly string[] | undefined;
}

/** Decides what to do with a listed object that is no longer desired. In case of doubt, the object is kept. */
export function decidePrune(
  entry: InventoryEntry,
  live: KubeObject,
  owner: Owner,
  exclusions: PruneExclusions,
): PruneAction {
  const { uid = "", annotations = {} } = live.metadata;
  if (exclusions.uids?.has(uid)) return "forget";
  if (isOwnedBy(live, owner)) {
    // A copy of our object also has the owner annotation, but it has neither the same UID nor our managedFields entry.
    if (uid !== entry.uid && !appliedEntry(live, owner)) return "orphan";
  } else {
    const desiredHash = owner.annotation.key in annotations ? undefined : annotations[owner.desiredHashKey];
    if (desiredHash === undefined) return "forget";
    if (desiredHash === KEEP_CURRENT_CONTENT || !(ANNOTATIONS.passedOn.key in annotations)) return "orphan";
  }
  if (otherOwners(live, owner).length > 0 || findTakeoverManager(live, exclusions.managers ?? []))
    return "orphan";
  const action = decidePruneOfOwn(live, owner, exclusions);
  return action === "delete" && isDesiredByOthers(live, owner) ? "orphanForWaiting" : action;
}

function decidePruneOfOwn(live: KubeObject, owner: Owner, exclusions: PruneExclusions): PruneAction {
  const { name, annotations = {} } = live.metadata;
  if (exclusions.everything || exclusions.requiredParents?.has(`${live.kind}/${name}`)) return "orphan";

  const kind = groupKind(idOf(live));
  if (kind === "Namespace" && [...SYSTEM_NAMESPACES, owner.inventory.namespace].includes(name))
    return "orphan";
  const isKeptByHelm = annotations[ANNOTATIONS.resourcePolicy.key]?.trim().toLowerCase() === "keep";
  const policy = annotations[ANNOTATIONS.prune.key] ?? (isKeptByHelm ? "Never" : undefined);
  if (policy === undefined) return PROTECTED_KINDS.includes(kind) ? "orphan" : "delete";
  return policy === "Always" ? "delete" : "orphan";
}

/** Returns what a prune of these entries must keep: the desired objects themselves, and their Namespaces and CRDs. */
export async function pruneExclusionsFor(
  context: ApplyContext,
  desired: DesiredObject[],
  stale: InventoryEntry[],
): Promise<PruneExclusions> {
  // A stale object can be a desired object under another API group only if both have the same kind and name.
  const staleNames = new Set(
    stale.map(({ kind, namespace, name }) => idKey({ group: "", kind, namespace, name })),
  );
  const sameName = desired.filter(({ id }) => staleNames.has(idKey({ ...id, group: "" })));
  const existing = await Promise.all(
    sameName.map(async ({ id, type }) => context.live.get(idKey(id)) ?? context.api.get(type, id)),
  );
  return {
    uids: new Set(existing.flatMap((object) => object?.metadata.uid ?? [])),
    requiredParents: new Set(
      desired.flatMap(({ id, type }) => [
        `Namespace/${id.namespace}`,
        `${CRD.kind}/${type.plural}.${id.group}`,
      ]),
    ),
  };
}
