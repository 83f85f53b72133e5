import type { KubeObject } from "../../../schemas/external/object.ts";
import { type ApplyContext, recordChange } from "../context.ts";
import type { DesiredObject } from "../resolve.ts";
import { patchOwnership } from "./managed-fields.ts";

/**
 * Returns the first of these managers that has written the object, by apply or by update. Status writes do not count.
 */
export function findTakeoverManager(live: KubeObject, managers: readonly string[]): string | undefined {
  return live.metadata.managedFields?.find(
    ({ manager = "", subresource, fieldsV1 = {} }) =>
      managers.includes(manager) &&
      !subresource &&
      Object.keys(fieldsV1).some((field) => field !== "f:status"),
  )?.manager;
}

/**
 * Stops managing an object. Our managedFields entry is removed and not kept for adoption, so that a field which the new
 * manager later omits is deleted.
 */
export async function handOver(
  context: ApplyContext,
  { id, type, handOverTo }: DesiredObject,
  live: KubeObject,
): Promise<void> {
  const { owner, inventory } = context;
  const entry = inventory.get(id);
  if (live.metadata.annotations?.[owner.annotation.key] !== undefined) {
    await patchOwnership(context, type, live, {
      managedFields: live.metadata.managedFields?.filter(({ manager }) => manager !== owner.fieldManager),
      annotations: { [owner.annotation.key]: null, [owner.desiredHashKey]: null },
    });
  }
  if (entry) inventory.set({ ...entry, hash: undefined, fingerprint: undefined, handedOver: true });
  recordChange(context, { id, action: "handed over", by: findTakeoverManager(live, handOverTo) });
}
