import { describeId, idKey, idOf, type KubeObject } from "../../../schemas/external/object.ts";
import { Failure } from "../../base/failure.ts";
import { toCanonicalJson } from "../../base/json.ts";
import { hookEventsOf, isHook, withHookEvents } from "../../manifest/helm-annotations.ts";
import type { ParsedObject } from "../../manifest/objects.ts";
import { fillSpans, findGenerated, readSpans } from "./generated/detect.ts";

interface Runs {
  install: ParsedObject[];
  /** With `--is-upgrade`, before and after `install`, to tell what the flag changes from what chance and the clock do. */
  upgrades: [ParsedObject[], ParsedObject[]];
}

interface Output {
  objects: ParsedObject[];
  warnings: string[];
}

const isUpgradeEvent = (event: string): boolean => event.endsWith("-upgrade");
const keyOf = ({ object }: ParsedObject): string => idKey(idOf(object));

function isUpgradeHook({ object }: ParsedObject): boolean {
  return hookEventsOf(object).some(isUpgradeEvent);
}

/** `eventHookFiles` are the templates whose upgrade hooks may exist only on an upgrade. */
export async function runForBothEvents(
  run: (...flags: string[]) => Promise<ParsedObject[]>,
  eventHookFiles: string[],
): Promise<Output> {
  const upgrade = await run("--is-upgrade").catch((error: unknown) => {
    if (error instanceof Failure && error.permanent) return error;
    throw error;
  });
  const install = await run();
  if (!(upgrade instanceof Failure))
    return withUpgradeHooks({ install, upgrades: [upgrade, await run("--is-upgrade")] });
  // Many charts refuse an upgrade in which `lookup` finds no password. That must not skip a migration in silence.
  const lost = eventHookFiles.find(
    (file) => !install.some((placed) => placed.place.file === file && isUpgradeHook(placed)),
  );
  if (lost)
    throw new Failure(
      upgrade.reason,
      `the upgrade hook in ${lost} cannot be had, since for an upgrade ${upgrade.message}`,
      upgrade,
    );
  return {
    objects: install,
    warnings: [
      `the chart does not render as an upgrade, so its hooks are those of an install: ${upgrade.message}`,
    ],
  };
}

/**
 * The install's objects, with each upgrade hook as the chart renders it for an upgrade. Lasting objects never
 * depend on the event: a first upgrade would otherwise prune or rewrite whatever a chart makes only on install.
 */
function withUpgradeHooks(runs: Runs): Output {
  const { install } = runs;
  const hooks = upgradeWithValuesOfInstall(runs).filter(isUpgradeHook);
  const [first, later] = [textsOf(install.filter(isUpgradeHook)), textsOf(hooks)];
  const differs = (placed: ParsedObject): boolean =>
    isUpgradeHook(placed) && first.get(keyOf(placed)) !== later.get(keyOf(placed));
  const only = (placed: ParsedObject, isWanted: (event: string) => boolean): ParsedObject[] => {
    const events = hookEventsOf(placed.object).filter(isWanted);
    return events.length > 0 ? [{ ...placed, object: withHookEvents(placed.object, events) }] : [];
  };
  const lasting = new Set(install.filter(({ object }) => !isHook(object)).map(keyOf));
  return {
    objects: [
      ...install.flatMap((placed) =>
        differs(placed) ? only(placed, (event) => !isUpgradeEvent(event)) : placed,
      ),
      ...hooks
        .filter((hook) => differs(hook) && !lasting.has(keyOf(hook)))
        .flatMap((hook) => only(hook, isUpgradeEvent)),
    ],
    warnings: hooks
      .filter((hook) => lasting.has(keyOf(hook)))
      .map(
        ({ object, place }) =>
          `${place.file}: ${describeId(idOf(object))} is a hook only on an upgrade, so it stays an ordinary object; to run it again, give it kubebundle.dev/apply: Recreate`,
      ),
  };
}

/** Each run makes up its own passwords and names, and a hook must get those that the application has. */
function upgradeWithValuesOfInstall({ install, upgrades: [upgrade, again] }: Runs): ParsedObject[] {
  const objects = upgrade.map(({ object }) => object);
  const fields = findGenerated(objects, [again.map(({ object }) => object)]);
  const byKey = new Map(install.map((placed) => [keyOf(placed), placed]));
  const inUpgrade = new Set(upgrade.map(keyOf));
  const unmatched = new Set(install.filter((placed) => !inUpgrade.has(keyOf(placed))));
  const twins = upgrade.map((placed, index) => {
    if (again[index]?.object.metadata.name === placed.object.metadata.name) return byKey.get(keyOf(placed));
    const twin = [...unmatched].find(
      ({ place, object }) => place.file === placed.place.file && object.kind === placed.object.kind,
    );
    if (twin) unmatched.delete(twin);
    return twin;
  });

  const values = new Map<string, string>();
  for (const field of fields) {
    const found = readSpans(
      field,
      objects[field.objectIndex] as KubeObject,
      twins[field.objectIndex]?.object,
    );
    for (const [index, { sample }] of field.gaps.entries())
      if (!values.has(sample) && found[index] !== undefined) values.set(sample, found[index]);
  }
  for (const field of fields) {
    const filling = field.gaps.map(({ sample }) => values.get(sample) ?? sample);
    objects[field.objectIndex] = fillSpans(field, objects[field.objectIndex] as KubeObject, filling);
  }
  return upgrade.map(({ place }, index) => ({ place, object: objects[index] as KubeObject }));
}

function textsOf(objects: ParsedObject[]): Map<string, string> {
  return new Map(objects.map((placed) => [keyOf(placed), toCanonicalJson(placed.object)]));
}
