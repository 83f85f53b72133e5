import type { InventoryEntry } from "../../schemas/inventory.ts";
import { idKey } from "../../schemas/object.ts";
import { CRD } from "../kube/types.ts";
import { entryId } from "./inventory.ts";
import type { Wanted } from "./place.ts";
import type { Spared } from "./prune-policy.ts";
import type { Session } from "./session.ts";

/** What the inventory lists and the bundle no longer has. */
export function staleEntries({ inventory }: Session, wanted: Wanted[]): InventoryEntry[] {
  const wantedKeys = new Set(wanted.map(({ id }) => idKey(id)));
  return inventory.entries.filter((entry) => !entry.hook && !wantedKeys.has(idKey(entryId(entry))));
}

/** What a prune of these entries must leave, because the wanted objects are it or live in it. */
export async function sparedFor(
  session: Session,
  wanted: Wanted[],
  stale: InventoryEntry[],
): Promise<Spared> {
  // Only an object of the same kind and name can be a stale one under another API group.
  const staleNames = new Set(
    stale.map(({ kind, namespace, name }) => idKey({ group: "", kind, namespace, name })),
  );
  const namesakes = wanted.filter(({ id }) => staleNames.has(idKey({ ...id, group: "" })));
  const present = await Promise.all(
    namesakes.map(async ({ id, type }) => session.live.get(idKey(id)) ?? session.api.get(type, id)),
  );
  return {
    uids: new Set(present.flatMap((object) => object?.metadata.uid ?? [])),
    containers: new Set(
      wanted.flatMap(({ id, type }) => [
        `Namespace/${id.namespace}`,
        `${CRD.kind}/${type.plural}.${id.group}`,
      ]),
    ),
  };
}
