import { idKey, idOf, type KubeObject } from "../../schemas/object.ts";
import { toCanonicalJson } from "../json.ts";
import { hookEventsOf, withHookEvents } from "../manifest/hooks.ts";
import type { PlacedObject } from "../manifest/objects.ts";

export interface Runs {
  install: PlacedObject[];
  /** With `--is-upgrade`. */
  upgrade: PlacedObject[];
  /** As `install`, and after `upgrade`, to tell what the flag changes from what chance and the clock do. */
  again: PlacedObject[];
}

const isUpgradeEvent = (event: string): boolean => event.endsWith("-upgrade");

/**
 * The install's objects, with each upgrade hook as the chart renders it for an upgrade. Lasting objects never
 * depend on the event: a first upgrade would otherwise prune or rewrite whatever a chart makes only on install.
 */
export function withUpgradeHooks({ install, upgrade, again }: Runs): PlacedObject[] {
  const [first, repeated] = [textsOf(install), textsOf(again)];
  const asUpgrade = textsOf(upgrade);
  const differs = ({ object }: PlacedObject): boolean => {
    const key = keyOf(object);
    return (
      hookEventsOf(object).some(isUpgradeEvent) &&
      first.get(key) === repeated.get(key) &&
      first.get(key) !== asUpgrade.get(key)
    );
  };
  const only = (placed: PlacedObject, isWanted: (event: string) => boolean): PlacedObject[] => {
    const events = hookEventsOf(placed.object).filter(isWanted);
    return events.length > 0 ? [{ ...placed, object: withHookEvents(placed.object, events) }] : [];
  };
  // A hook that is named at random has a new name in each run, and is among the install's already.
  const namedAtRandom = new Set(
    install
      .filter(({ object }) => first.has(keyOf(object)) && !repeated.has(keyOf(object)))
      .map(({ place }) => place.file),
  );
  return [
    ...install.flatMap((placed) =>
      differs(placed) ? only(placed, (event) => !isUpgradeEvent(event)) : placed,
    ),
    ...upgrade
      .filter((placed) => differs(placed) && !namedAtRandom.has(placed.place.file))
      .flatMap((placed) => only(placed, isUpgradeEvent)),
  ];
}

function keyOf(object: KubeObject): string {
  return idKey(idOf(object));
}

function textsOf(objects: PlacedObject[]): Map<string, string> {
  return new Map(
    objects
      .filter(({ object }) => hookEventsOf(object).some(isUpgradeEvent))
      .map(({ object }) => [keyOf(object), toCanonicalJson(object)]),
  );
}
