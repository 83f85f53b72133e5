import { ANNOTATIONS } from "../../../schemas/api/annotations.ts";
import { groupKind, idKey, idOf, type KubeObject } from "../../../schemas/external/object.ts";
import type { InventoryEntry } from "../../../schemas/stored/inventory.ts";
import { CRD } from "../../kube/resource-types.ts";
import type { ApplyContext } from "../context.ts";
import { findTakeoverManager } from "../ownership/hand-over.ts";
import {
  appliedEntry,
  isOwnedBy,
  isWantedByOthers,
  KEEP_CURRENT_CONTENT,
  otherOwners,
  type Owner,
} from "../ownership/owner.ts";
import type { DesiredObject } from "../resolve.ts";

/** Deleting one of these destroys data that the bundle never held. */
export const PROTECTED_KINDS = [
  "Namespace",
  "PersistentVolume",
  "PersistentVolumeClaim",
  "CustomResourceDefinition.apiextensions.k8s.io",
];
const SYSTEM_NAMESPACES = ["default", "kube-system", "kube-public", "kube-node-lease"];

/**
 * `release` takes our marks off and leaves the object, and `forget` does not touch it. `pass on` releases an object that
 * stays only for deployments that are waiting to own it, so that the last of those deletes it if it never does.
 */
export type PruneAction = "delete" | "release" | "pass on" | "forget";

/** What a prune must not destroy. */
export interface PruneExclusions {
  /** Of wanted objects, since one object can be served under two API groups. */
  uids?: ReadonlySet<string>;
  /** The Namespaces and CRDs that wanted objects would go down with, as `Kind/name`. */
  requiredParents?: ReadonlySet<string>;
  /** Lets go of every object and deletes none. */
  everything?: boolean | undefined;
  /** Whatever one of these field managers has written is theirs. */
  managers?: readonly string[] | undefined;
}

/** What to do with a listed object that is no longer wanted. Every doubt falls on the side of keeping it. */
export function decidePrune(
  entry: InventoryEntry,
  live: KubeObject,
  owner: Owner,
  spared: PruneExclusions,
): PruneAction {
  const { uid = "", annotations = {} } = live.metadata;
  if (spared.uids?.has(uid)) return "forget";
  if (isOwnedBy(live, owner)) {
    // Someone's copy of our object has the annotation too, but neither its UID nor our entry.
    if (uid !== entry.uid && !appliedEntry(live, owner)) return "release";
  } else {
    const desiredHash = owner.annotation.key in annotations ? undefined : annotations[owner.desiredHashKey];
    if (desiredHash === undefined) return "forget";
    if (desiredHash === KEEP_CURRENT_CONTENT || !(ANNOTATIONS.passedOn.key in annotations)) return "release";
  }
  if (otherOwners(live, owner).length > 0 || findTakeoverManager(live, spared.managers ?? []))
    return "release";
  const verdict = decidePruneOfOwn(live, owner, spared);
  return verdict === "delete" && isWantedByOthers(live, owner) ? "pass on" : verdict;
}

function decidePruneOfOwn(live: KubeObject, owner: Owner, spared: PruneExclusions): PruneAction {
  const { name, annotations = {} } = live.metadata;
  if (spared.everything || spared.requiredParents?.has(`${live.kind}/${name}`)) return "release";

  const kind = groupKind(idOf(live));
  if (kind === "Namespace" && [...SYSTEM_NAMESPACES, owner.inventory.namespace].includes(name))
    return "release";
  const isKeptByHelm = annotations[ANNOTATIONS.resourcePolicy.key]?.trim().toLowerCase() === "keep";
  const policy = annotations[ANNOTATIONS.prune.key] ?? (isKeptByHelm ? "Never" : undefined);
  if (policy === undefined) return PROTECTED_KINDS.includes(kind) ? "release" : "delete";
  return policy === "Always" ? "delete" : "release";
}

/** What a prune of these entries must leave, because the wanted objects are it or live in it. */
export async function pruneExclusionsFor(
  context: ApplyContext,
  wanted: DesiredObject[],
  stale: InventoryEntry[],
): Promise<PruneExclusions> {
  // Only an object of the same kind and name can be a stale one under another API group.
  const staleNames = new Set(
    stale.map(({ kind, namespace, name }) => idKey({ group: "", kind, namespace, name })),
  );
  const namesakes = wanted.filter(({ id }) => staleNames.has(idKey({ ...id, group: "" })));
  const present = await Promise.all(
    namesakes.map(async ({ id, type }) => context.live.get(idKey(id)) ?? context.api.get(type, id)),
  );
  return {
    uids: new Set(present.flatMap((object) => object?.metadata.uid ?? [])),
    requiredParents: new Set(
      wanted.flatMap(({ id, type }) => [
        `Namespace/${id.namespace}`,
        `${CRD.kind}/${type.plural}.${id.group}`,
      ]),
    ),
  };
}
