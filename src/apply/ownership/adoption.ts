import type { KubeObject, ManagedFieldsEntry } from "../../../schemas/external/object.ts";
import { isJsonObject, type JsonObject } from "../../../schemas/json.ts";
import { mergeValues } from "../../base/json.ts";
import { fieldsOverlap, mergeEntries, RELEASED_MANAGER } from "./managed-fields.ts";
import { appliedEntry, type Owner } from "./owner.ts";

/**
 * The field managers of tools that install whole objects. Editors such as `kubectl-rollout` and `kubectl-scale` are
 * excluded: taking over their fields would revert a restart, which restarts the pods again.
 */
const INSTALLERS = new Set([
  ...["kubectl", "kubectl-client-side-apply", "kubectl-create", "kubectl-replace", "kubectl-last-applied"],
  ...["before-first-apply", "helm", "kubeadm"],
]);
/** A ClusterResourceSet uses this field manager name, but so do many operators that only add a field. */
const CLUSTER_API_MANAGER = "manager";

/**
 * Returns managedFields in which the installer's fields are ours, so that the next apply removes those that the bundle
 * does not have. `applied` is the result of our apply. Returns undefined if there is nothing to take over.
 */
export function adoptedEntries(
  applied: KubeObject,
  owner: Owner,
  isFirstTime: boolean,
): ManagedFieldsEntry[] | undefined {
  const ours = appliedEntry(applied, owner);
  if (!ours) return undefined;
  const all = applied.metadata.managedFields ?? [];
  const isInstaller = ({ manager = "", fieldsV1 = {} }: ManagedFieldsEntry): boolean =>
    INSTALLERS.has(manager) ||
    (manager === CLUSTER_API_MANAGER && fieldsOverlap(fieldsV1, ours.fieldsV1 ?? {}));
  const installers = all.filter(
    (entry) =>
      !entry.subresource && (entry.manager === RELEASED_MANAGER || (isFirstTime && isInstaller(entry))),
  );
  return installers.length > 0 ? mergeEntries(all, [ours, ...installers], ours) : undefined;
}

/** Returns managedFields in which only we own the named lists, or undefined if no other manager owns a part of them. */
export function withListsTaken(
  live: KubeObject,
  owner: Owner,
  lists: string[],
): ManagedFieldsEntry[] | undefined {
  const split = (fields: JsonObject): { taken: JsonObject; left: JsonObject } => {
    const taken: JsonObject = {};
    const left: JsonObject = {};
    for (const [key, below] of Object.entries(fields)) {
      const parts = isJsonObject(below) ? split(below) : undefined;
      if (lists.includes(key.slice(2))) taken[key] = below;
      else if (!parts || Object.keys(parts.taken).length === 0) left[key] = below;
      else {
        taken[key] = parts.taken;
        if (Object.keys(parts.left).length > 0) left[key] = parts.left;
      }
    }
    return { taken, left };
  };
  const ours = appliedEntry(live, owner);
  const others = (live.metadata.managedFields ?? [])
    .filter((entry) => entry !== ours)
    .map((entry) => ({ entry, ...split(entry.fieldsV1 ?? {}) }));
  const previousOwners = others.filter(
    ({ entry, taken }) => !entry.subresource && Object.keys(taken).length > 0,
  );
  if (!previousOwners[0]) return undefined;
  const fieldsV1 = previousOwners.reduce(
    (union, { taken }) => mergeValues(union, taken),
    ours?.fieldsV1 ?? {},
  );
  return [
    ...others.map((other) =>
      previousOwners.includes(other) ? { ...other.entry, fieldsV1: other.left } : other.entry,
    ),
    { ...(ours ?? previousOwners[0].entry), manager: owner.fieldManager, operation: "Apply", fieldsV1 },
  ];
}

/** Returns the fields that an adoption would remove or reset to their defaults, based on a dry run of our apply. */
export function fieldsLostInAdoption(dryRunResult: KubeObject, owner: Owner): string[] {
  const merged = adoptedEntries(dryRunResult, owner, true)?.find(
    ({ manager }) => manager === owner.fieldManager,
  );
  const surplus = (all: JsonObject, ours: JsonObject, path: string): string[] =>
    Object.entries(all).flatMap(([key, below]) => {
      const own = ours[key];
      const here = key.startsWith("f:") ? `${path}${path && "."}${key.slice(2)}` : `${path}[${key.slice(2)}]`;
      if (key === "." || key.includes("last-applied-configuration")) return [];
      return isJsonObject(own) && isJsonObject(below) ? surplus(below, own, here) : [here];
    });
  return surplus(merged?.fieldsV1 ?? {}, appliedEntry(dryRunResult, owner)?.fieldsV1 ?? {}, "");
}
