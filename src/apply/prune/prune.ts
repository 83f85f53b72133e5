// This folder removes the objects that the inventory lists. `policy.ts` decides whether to delete or orphan each one,
// `deletion-order.ts` orders them, and this file sends the requests. `uninstall.ts` removes a whole instance.
import { ANNOTATIONS } from "../../../schemas/api/annotations.ts";
import {
  describeId,
  type KubeObject,
  type ObjectId,
  type ResourceType,
} from "../../../schemas/external/object.ts";
import type { InventoryEntry } from "../../../schemas/stored/inventory.ts";
import { mapConcurrently } from "../../base/concurrency.ts";
import { hasStatus } from "../../kube/api-error.ts";
import { metadataOnly } from "../../kube/client.ts";
import {
  type ApplyContext,
  asObjectFailure,
  combineFailures,
  type ObjectFailure,
  PARALLEL_REQUESTS,
  recordChange,
  retryOnConflict,
} from "../context.ts";
import { entryId } from "../inventory.ts";
import { mergeEntries, patchOwnership, RELEASED_MANAGER } from "../ownership/managed-fields.ts";
import { inDeletionOrder } from "./deletion-order.ts";
import { decidePrune, type PruneExclusions } from "./policy.ts";

/** A deployment or set that is about to take over an object. */
export interface Claimant {
  description: string;
  /**
   * The deployment's name. Undefined if the object is kept only because the claimant's input is temporarily unreadable.
   */
  deployment: string | undefined;
}

/** `claimedBy` is the deployment that claimed the object at the previous check. */
export type FindClaimant = (id: ObjectId, claimedBy: string | undefined) => Promise<Claimant | undefined>;

export interface PruneScope extends PruneExclusions {
  findClaimant?: FindClaimant | undefined;
}

export interface Pruned {
  /** The objects that are still terminating. */
  pending: string[];
  /** The objects that stay in the cluster and in the inventory until another deployment takes them over. */
  claimed: string[];
}

interface Listed {
  entry: InventoryEntry;
  type: ResourceType;
  live: KubeObject;
}

type Removal = { state: "gone" | "left" } | { state: "terminating" | "claimed"; note: string };

/**
 * Removes listed objects in the reverse of the apply order. A group starts only after the previous group is gone, so
 * that an operator outlives its custom resources. An inventory entry is dropped only after its object is gone or
 * orphaned.
 */
export async function prune(
  context: ApplyContext,
  entries: InventoryEntry[],
  scope: PruneScope,
): Promise<Pruned> {
  const failures: ObjectFailure[] = [];
  const result: Pruned = { pending: [], claimed: [] };
  const blocksLaterGroups = new Set<Listed>();
  const existing = await mapConcurrently(entries, PARALLEL_REQUESTS, async (entry): Promise<Listed[]> => {
    try {
      const found = entry.handedOver ? undefined : await findListed(context, entry);
      if (!found) context.inventory.drop(entryId(entry));
      return found ? [{ entry, ...found }] : [];
    } catch (error) {
      failures.push(asObjectFailure(entryId(entry), error));
      return [];
    }
  });
  // If an object cannot be read, the order is unknown and nothing is deleted. Orphaning everything needs no order.
  for (const group of failures.length > 0 && !scope.everything ? [] : inDeletionOrder(existing.flat())) {
    await mapConcurrently(group, PARALLEL_REQUESTS, async (listed) => {
      try {
        const removal = await remove(context, listed, scope);
        // If the claim is withdrawn, the operator in a later group must still exist to remove this object's finalizer.
        if (removal.state === "claimed" && listed.live.metadata.finalizers?.length)
          blocksLaterGroups.add(listed);
        if ("note" in removal) result[removal.state === "claimed" ? "claimed" : "pending"].push(removal.note);
      } catch (error) {
        failures.push(asObjectFailure(entryId(listed.entry), error));
      }
    });
    if (failures.length > 0 || result.pending.length > 0 || blocksLaterGroups.size > 0) break;
  }
  await context.inventory.save();
  if (failures.length > 0) throw combineFailures(failures, "PruneFailed");
  return { pending: result.pending.sort(), claimed: result.claimed.sort() };
}

/** Deletes one object early, if a prune would delete it, and returns whether it is gone. The inventory is not saved. */
export async function removeListed(
  context: ApplyContext,
  entry: InventoryEntry,
  scope: PruneScope,
): Promise<boolean> {
  const found = await findListed(context, entry);
  if (!found || decidePrune(entry, found.live, context.owner, scope) !== "delete") return false;
  return (await remove(context, { entry, ...found }, scope)).state === "gone";
}

/**
 * Every write has the read resourceVersion as a precondition. After a conflict, the object is read and checked again.
 */
async function remove(context: ApplyContext, listed: Listed, scope: PruneScope): Promise<Removal> {
  const { entry } = listed;
  let isFirstAttempt = true;
  const removal = await retryOnConflict(async (): Promise<Removal> => {
    const found = isFirstAttempt ? listed : await findListed(context, entry);
    isFirstAttempt = false;
    return found ? removeAsRead(context, { entry, ...found }, scope) : { state: "gone" };
  });
  if (!("note" in removal)) context.inventory.drop(entryId(entry));
  return removal;
}

async function removeAsRead(
  context: ApplyContext,
  { entry, type, live }: Listed,
  scope: PruneScope,
): Promise<Removal> {
  const id = entryId(entry);
  const action = decidePrune(entry, live, context.owner, scope);
  if (action === "forget") return { state: "left" };
  if (action !== "delete") {
    await orphan(context, type, live, action === "orphanForWaiting");
    recordChange(context, { id, action: "released" });
    return { state: "left" };
  }
  if (live.metadata.deletionTimestamp) return terminating(id, live);
  const claimant = await scope.findClaimant?.(id, entry.claimedBy);
  if (claimant?.deployment) context.inventory.set({ ...entry, claimedBy: claimant.deployment });
  if (claimant)
    return { state: "claimed", note: `the old ${describeId(id)} stays for ${claimant.description}` };
  await context.api.delete(type, live);
  recordChange(context, { id, action: "deleted" });
  const after = await readMetadata(context, type, entry);
  return after && after.metadata.uid === live.metadata.uid ? terminating(id, after) : { state: "gone" };
}

function terminating(id: ObjectId, { metadata: { finalizers = [] } }: KubeObject): Removal {
  const holders = finalizers.length > 0 ? ` (held by the finalizer ${finalizers.join(", ")})` : "";
  return { state: "terminating", note: `${describeId(id)} to be deleted${holders}` };
}

/**
 * Reads a listed object's metadata. Returns undefined only if the cluster says that the object or its kind does not
 * exist.
 */
export async function findListed(
  context: ApplyContext,
  entry: InventoryEntry,
): Promise<{ type: ResourceType; live: KubeObject } | undefined> {
  const { discovery } = context;
  let type = await discovery.find(entry.apiVersion, entry.kind);
  let live: KubeObject | undefined;
  try {
    live = type && (await readMetadata(context, type, entry));
  } catch (error) {
    if (!hasStatus(error, 404)) throw error;
    discovery.forget(entry.apiVersion);
    type = undefined;
  }
  if (!type) {
    type = await discovery.findInGroup(entryId(entry).group, entry.kind);
    live = type && (await readMetadata(context, type, entry));
  }
  return type && live && { type, live };
}

async function readMetadata(
  { api }: ApplyContext,
  type: ResourceType,
  entry: InventoryEntry,
): Promise<KubeObject | undefined> {
  // A CRD that was recreated with another scope cannot contain the listed object.
  if (type.namespaced !== (entry.namespace !== "")) return undefined;
  const live = await api.get(type, entry, metadataOnly("PartialObjectMetadata"));
  return live && { ...live, apiVersion: type.apiVersion, kind: type.kind };
}

/** Gives up ownership without changing any content. An empty apply would delete the fields that only we set. */
async function orphan(
  { api, owner }: ApplyContext,
  type: ResourceType,
  live: KubeObject,
  hasWaitingOwners: boolean,
): Promise<void> {
  const all = live.metadata.managedFields ?? [];
  const ours = all.filter(({ manager }) => manager === owner.fieldManager || manager === RELEASED_MANAGER);
  const managedFields =
    ours[0] && mergeEntries(all, ours, { ...ours[0], manager: RELEASED_MANAGER, operation: "Update" });
  const annotations = {
    [owner.annotation.key]: null,
    [owner.desiredHashKey]: null,
    [ANNOTATIONS.passedOn.key]: hasWaitingOwners ? "true" : null,
  };
  // The annotation is written under this manager, so that adopting the object removes it.
  const asReleased = { ...owner, fieldManager: RELEASED_MANAGER };
  await patchOwnership({ api, owner: asReleased }, type, live, { managedFields, annotations });
}
