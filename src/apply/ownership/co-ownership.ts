import type { KubeObject, ManagedFieldsEntry } from "../../../schemas/external/object.ts";
import { shortHash } from "../../base/digest.ts";
import { isSameJson, toCanonicalJson, valueAt } from "../../base/json.ts";
import { isDeploymentEntry, type Owner } from "./owner.ts";

function coOwnerEntries(object: KubeObject, owner: Owner): ManagedFieldsEntry[] {
  return (object.metadata.managedFields ?? []).filter(
    (entry) => isDeploymentEntry(entry) && entry.manager !== owner.fieldManager,
  );
}

/**
 * Returns the top-level fields, labels and annotations in which a dry run of our content conflicts with the other
 * owners. The server's results are compared, not the manifests, because the server normalises values such as `1000m`. A
 * label or annotation that only one owner sets is not a conflict.
 */
export function conflictingFields(live: KubeObject, dryRunResult: KubeObject, owner: Owner): string[] {
  const differs = (...path: string[]): boolean =>
    !isSameJson([valueAt(live, ...path)], [valueAt(dryRunResult, ...path)]);
  const fields = [...new Set([...Object.keys(live), ...Object.keys(dryRunResult)])].filter(
    (field) => field !== "metadata" && field !== "status" && differs(field),
  );
  const others = coOwnerEntries(live, owner);
  const metadataFields = (["labels", "annotations"] as const).flatMap((map) =>
    Object.keys(live.metadata[map] ?? {})
      .filter((key) => isSetByAny(others, map, key))
      .filter((key) => differs("metadata", map, key))
      .map((key) => `metadata.${map}["${key}"]`),
  );
  return [...fields, ...metadataFields];
}

/**
 * A forced apply takes normalised fields from the other owners even when it changes nothing. Returns managedFields that
 * restore their ownership, or undefined if nothing was taken.
 */
export function restoredEntries(
  before: KubeObject,
  after: KubeObject,
  owner: Owner,
): ManagedFieldsEntry[] | undefined {
  const previous = coOwnerEntries(before, owner);
  const current = coOwnerEntries(after, owner);
  if (isSameJson(previous, current)) return undefined;
  return [...(after.metadata.managedFields ?? []).filter((entry) => !current.includes(entry)), ...previous];
}

/**
 * Hashes the desired content. Owners that agree get the same hash, even if each adds its own labels. The UID is a salt,
 * so that the hash does not reveal that two Secrets are equal.
 */
export function computeDesiredHash(
  { metadata, ...content }: KubeObject,
  live: KubeObject,
  owner: Owner,
): string {
  const others = coOwnerEntries(live, owner);
  const common = (["labels", "annotations"] as const).map((map) =>
    Object.fromEntries(Object.entries(metadata[map] ?? {}).filter(([key]) => isSetByAny(others, map, key))),
  );
  return shortHash(toCanonicalJson([live.metadata.uid, content, common]));
}

function isSetByAny(entries: ManagedFieldsEntry[], map: "labels" | "annotations", key: string): boolean {
  return entries.some((entry) => valueAt(entry, "fieldsV1", "f:metadata", `f:${map}`, `f:${key}`));
}
