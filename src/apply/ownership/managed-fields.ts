import type { KubeObject, ManagedFieldsEntry, ResourceType } from "../../../schemas/external/object.ts";
import { isJsonObject, type JsonObject } from "../../../schemas/json.ts";
import { mergeValues, toCanonicalJson } from "../../base/json.ts";
import type { ApplyContext } from "../context.ts";
import { isDeploymentEntry } from "./owner.ts";

/** The field manager that keeps the fields of an orphaned object, so that the next owner can adopt them. */
export const RELEASED_MANAGER = "kubebundle-released";

/** Whether two field sets have a leaf in common. */
export function fieldsOverlap(left: JsonObject, right: JsonObject): boolean {
  return Object.entries(left).some(([key, fields]) => {
    const other = right[key];
    if (key === "." || !isJsonObject(fields) || !isJsonObject(other)) return false;
    return Object.keys(fields).length === 0 || fieldsOverlap(fields, other);
  });
}

/** Replaces some entries with one that holds all their fields. */
export function mergeEntries(
  all: ManagedFieldsEntry[],
  merged: ManagedFieldsEntry[],
  into: ManagedFieldsEntry,
): ManagedFieldsEntry[] {
  const fieldsV1 = merged.reduce<JsonObject>((union, entry) => mergeValues(union, entry.fieldsV1 ?? {}), {});
  return [...all.filter((entry) => !merged.includes(entry)), { ...into, fieldsV1 }];
}

/** Patches only managedFields and annotations. Fails with 409 if the object has changed since `live` was read. */
export function patchOwnership(
  { api, owner, dryRun }: Pick<ApplyContext, "api" | "owner" | "dryRun">,
  type: ResourceType,
  live: KubeObject,
  change: { managedFields?: ManagedFieldsEntry[]; annotations?: Record<string, string | null> },
): Promise<KubeObject> {
  if (dryRun) return Promise.resolve(live);
  const metadata = { resourceVersion: live.metadata.resourceVersion, ...change };
  return api.patch(type, live.metadata, { metadata }, { fieldManager: owner.fieldManager });
}

/**
 * Returns the managers that lost fields between two states of an object. A manager that only removed a field cannot be
 * found.
 */
export function overwrittenManagers(before: KubeObject, after: KubeObject): string | undefined {
  const keyOf = ({ manager, fieldsV1 }: ManagedFieldsEntry): string => toCanonicalJson([manager, fieldsV1]);
  const kept = new Set(after.metadata.managedFields?.map(keyOf));
  const losers = before.metadata.managedFields?.filter(
    (entry) => !isDeploymentEntry(entry) && !kept.has(keyOf(entry)),
  );
  return [...new Set(losers?.map(({ manager }) => manager))].join(" and ") || undefined;
}
