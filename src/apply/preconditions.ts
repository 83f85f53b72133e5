import { describeId, groupKind, idKey, type Role } from "../../schemas/external/object.ts";
import type { InventoryEntry } from "../../schemas/stored/inventory.ts";
import { Failure, listSome, plural } from "../base/failure.ts";
import { objectsAt, textAt, valueAt } from "../base/json.ts";
import { hasStatus, isAbsent } from "../kube/api-error.ts";
import { type KubeApi, resourcePath } from "../kube/client.ts";
import { CRD, isOfType, NAMESPACE, SERVICE } from "../kube/resource-types.ts";
import { entryId, type InventoryView } from "./inventory.ts";
import { type LiveObjects, requireLive } from "./object/live-objects.ts";
import { PROTECTED_KINDS } from "./prune/policy.ts";
import type { DesiredObject, DesiredState } from "./resolve.ts";

/**
 * A new API server answers requests before it has created this Service. If RBAC forbids reading it (403), skip this
 * check.
 */
export function kubernetesServiceExists(api: KubeApi): Promise<boolean> {
  return api
    .getCached(resourcePath(SERVICE, { namespace: "default", name: "kubernetes" }))
    .then(Boolean, (error: unknown) => {
      if (isAbsent(error)) return false;
      if (!hasStatus(error, 403)) throw error;
      return true;
    });
}

/**
 * Creates a missing Namespace without owning it. Adopting an existing one would remove its labels, such as its Pod
 * Security level.
 */
export async function ensureNamespace(api: KubeApi, name: string): Promise<void> {
  if (await api.get(NAMESPACE, { name })) return;
  await api
    .create(NAMESPACE, { apiVersion: NAMESPACE.apiVersion, kind: NAMESPACE.kind, metadata: { name } })
    .catch((error: unknown) => {
      if (!hasStatus(error, 409)) throw error;
    });
}

/**
 * Returns the installed objects if the new content keeps none of them, which suggests a wrong path or another add-on
 * pushed to the same tag. A common Namespace, or an object that the deployment itself adds, does not count as kept.
 */
export function findFullPrune(
  entries: InventoryEntry[],
  { objects, unknownKinds }: DesiredState,
): InventoryEntry[] {
  const keys = (role: Role): Set<string> =>
    new Set(objects.filter((item) => item.role === role).map(({ id }) => idKey(id)));
  const own = keys("bundle");
  const extras = keys("extra");
  const installed = entries.filter(
    (entry) => entry.uid && !entry.handedOver && !entry.hook && !extras.has(idKey(entryId(entry))),
  );
  const deletable = installed.filter((entry) => !PROTECTED_KINDS.includes(groupKind(entryId(entry))));
  const relevant = deletable.length > 0 ? deletable : installed;
  const isKept = (entry: InventoryEntry): boolean =>
    own.has(idKey(entryId(entry))) ||
    unknownKinds.some(({ id }) => id.kind === entry.kind && id.name === entry.name);
  return relevant.some(isKept) ? [] : relevant;
}

export function describeFullPrune(entries: InventoryEntry[]): string {
  const names = listSome(entries.map((entry) => describeId(entryId(entry))).sort());
  return `would prune everything that is installed (${plural(entries.length, "object")}: ${names})`;
}

/**
 * Finds a CRD that would lose a stored version. The API server would reject it too, but only after other objects had
 * been changed or pruned.
 */
export function findDroppedVersion(
  objects: DesiredObject[],
  live: LiveObjects,
  inventory: InventoryView,
): Failure | undefined {
  for (const { id, object, hash, mode } of objects) {
    const entry = inventory.get(id);
    const isChanging = mode !== "IfAbsent" && entry?.hash !== hash && !entry?.handedOver;
    if (!isOfType(object, CRD) || !isChanging || hasStatus(live.get(idKey(id)), 403)) continue;
    const stored = (valueAt(requireLive(live, id), "status", "storedVersions") ?? []) as string[];
    const kept = objectsAt(object, "spec", "versions").map((version) => textAt(version, "name"));
    const dropped = stored.filter((version) => !kept.includes(version));
    if (dropped.length > 0)
      return new Failure(
        "StoredVersionDropped",
        `${describeId(id)} would lose ${dropped.join(" and ")}, in which the cluster has stored objects; keep that version in the bundle, or migrate the objects and remove the version from the CRD's status.storedVersions`,
      );
  }
  return undefined;
}
