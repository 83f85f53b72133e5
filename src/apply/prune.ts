import type { InventoryEntry } from "../../schemas/inventory.ts";
import { describeId, type KubeObject, type ResourceType } from "../../schemas/object.ts";
import { hasStatus } from "../kube/api-error.ts";
import { metadataOnly } from "../kube/api.ts";
import { mapConcurrently } from "../waiting.ts";
import { entryId } from "./inventory.ts";
import { mergeEntries, patchOwnership, RELEASED_MANAGER } from "./managed-fields.ts";
import { inGroups, stageOf } from "./order.ts";
import { type Spared, verdictOn } from "./prune-policy.ts";
import {
  asObjectFailure,
  combineFailures,
  type ObjectFailure,
  PARALLEL_REQUESTS,
  retryingConflicts,
  type Session,
} from "./session.ts";

/**
 * Removes listed objects, last stage first, and gives those that are still going. A stage starts only once the
 * one before it is gone, so that an operator outlives its custom resources. An entry is dropped only then, too.
 */
export async function prune(session: Session, entries: InventoryEntry[], spared: Spared): Promise<string[]> {
  const failures: ObjectFailure[] = [];
  const awaited: string[] = [];
  for (const stage of inGroups(entries, (entry) => -stageOf(entryId(entry)))) {
    await mapConcurrently(stage, PARALLEL_REQUESTS, async (entry) => {
      const id = entryId(entry);
      try {
        const lingering = await retryingConflicts(() => removeObject(session, entry, spared));
        if (!lingering) session.inventory.drop(id);
        else awaited.push(`${describeId(id)} to be deleted${describeFinalizers(lingering)}`);
      } catch (error) {
        failures.push(asObjectFailure(id, error));
      }
    });
    if (failures.length > 0 || awaited.length > 0) break;
  }
  await session.inventory.save();
  if (failures.length > 0) throw combineFailures(failures, "PruneFailed");
  return awaited.sort();
}

function describeFinalizers({ metadata }: KubeObject): string {
  return metadata.finalizers?.length ? ` (held by the finalizer ${metadata.finalizers.join(", ")})` : "";
}

/** Gives the object if it is still there and still ours to wait for. */
async function removeObject(
  session: Session,
  entry: InventoryEntry,
  spared: Spared,
): Promise<KubeObject | undefined> {
  const found = entry.handedOver ? undefined : await findListed(session, entry);
  if (!found) return undefined;
  const { type, live } = found;
  const id = entryId(entry);
  switch (verdictOn(entry, live, session.owner, spared)) {
    case "forget":
      return undefined;
    case "release":
      await release(session, type, live);
      session.onChange({ id, action: "released" });
      return undefined;
    case "delete": {
      if (live.metadata.deletionTimestamp) return live;
      await session.api.delete(type, live);
      session.onChange({ id, action: "deleted" });
      const after = await readMetadata(session, type, entry);
      return after?.metadata.uid === live.metadata.uid ? after : undefined;
    }
  }
}

/** Undefined only if the cluster says that the object, or its whole kind, does not exist. */
export async function findListed(
  session: Session,
  entry: InventoryEntry,
): Promise<{ type: ResourceType; live: KubeObject } | undefined> {
  const { discovery } = session;
  let type = await discovery.find(entry.apiVersion, entry.kind);
  let live: KubeObject | undefined;
  try {
    live = type && (await readMetadata(session, type, entry));
  } catch (error) {
    if (!hasStatus(error, 404)) throw error;
    discovery.forget(entry.apiVersion);
    type = undefined;
  }
  if (!type) {
    type = await discovery.findInGroup(entryId(entry).group, entry.kind);
    live = type && (await readMetadata(session, type, entry));
  }
  return type && live && { type, live };
}

async function readMetadata(
  { api }: Session,
  type: ResourceType,
  entry: InventoryEntry,
): Promise<KubeObject | undefined> {
  // A CRD that was made again with another scope cannot hold the listed object.
  if (type.namespaced !== (entry.namespace !== "")) return undefined;
  const live = await api.get(type, entry, metadataOnly("PartialObjectMetadata"));
  return live && { ...live, apiVersion: type.apiVersion, kind: type.kind };
}

/** Lets go without changing a value. An empty apply would not do: it deletes the fields that only we set. */
async function release(session: Session, type: ResourceType, live: KubeObject): Promise<void> {
  const { owner } = session;
  const all = live.metadata.managedFields ?? [];
  const ours = all.filter(({ manager }) => manager === owner.fieldManager || manager === RELEASED_MANAGER);
  const managedFields =
    ours[0] && mergeEntries(all, ours, { ...ours[0], manager: RELEASED_MANAGER, operation: "Update" });
  const annotations = { [owner.annotation.key]: null, [owner.wishKey]: null };
  await patchOwnership(session, type, live, { managedFields, annotations });
}
