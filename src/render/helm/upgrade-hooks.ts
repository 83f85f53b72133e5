import { describeId, idKey, idOf, type KubeObject } from "../../../schemas/external/object.ts";
import { Failure } from "../../base/failure.ts";
import { toCanonicalJson } from "../../base/json.ts";
import { hookEventsOf, isHook, withHookEvents } from "../../manifest/helm-annotations.ts";
import type { ParsedObject } from "../../manifest/objects.ts";
import { fillSpans, findGenerated, readSpans } from "./generated/detect.ts";

interface Runs {
  install: ParsedObject[];
  /**
   * Two runs with `--is-upgrade`, one before and one after `install`. Comparing them separates the effect of the
   * flag from random values and timestamps.
   */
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

/**
 * Renders the chart as an install and as an upgrade, and combines the results. `eventHookFiles` lists the templates
 * whose upgrade hooks may be rendered only on an upgrade.
 */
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
  // Many charts fail to render an upgrade if `lookup` finds no existing password. The install's hooks are used
  // then, unless that would silently skip an upgrade hook, such as a database migration.
  const missingHookFile = eventHookFiles.find(
    (file) => !install.some((parsed) => parsed.place.file === file && isUpgradeHook(parsed)),
  );
  if (missingHookFile)
    throw new Failure(
      upgrade.reason,
      `the upgrade hook in ${missingHookFile} cannot be rendered, because the chart fails as an upgrade: ${upgrade.message}`,
      upgrade,
    );
  return {
    objects: install,
    warnings: [
      `the chart does not render as an upgrade, so the hooks of an install are used: ${upgrade.message}`,
    ],
  };
}

/**
 * Returns the install's objects, with each upgrade hook as the chart renders it for an upgrade. Objects that are
 * not hooks always come from the install. Otherwise the first upgrade would prune or rewrite objects that the chart
 * creates only on install.
 */
function withUpgradeHooks(runs: Runs): Output {
  const { install } = runs;
  const hooks = upgradeWithValuesOfInstall(runs).filter(isUpgradeHook);
  const onInstall = textsOf(install.filter(isUpgradeHook));
  const onUpgrade = textsOf(hooks);
  const differs = (parsed: ParsedObject): boolean =>
    isUpgradeHook(parsed) && onInstall.get(keyOf(parsed)) !== onUpgrade.get(keyOf(parsed));
  const withEvents = (parsed: ParsedObject, isWanted: (event: string) => boolean): ParsedObject[] => {
    const events = hookEventsOf(parsed.object).filter(isWanted);
    return events.length > 0 ? [{ ...parsed, object: withHookEvents(parsed.object, events) }] : [];
  };
  const nonHookKeys = new Set(install.filter(({ object }) => !isHook(object)).map(keyOf));
  return {
    objects: [
      ...install.flatMap((parsed) =>
        differs(parsed) ? withEvents(parsed, (event) => !isUpgradeEvent(event)) : parsed,
      ),
      ...hooks
        .filter((hook) => differs(hook) && !nonHookKeys.has(keyOf(hook)))
        .flatMap((hook) => withEvents(hook, isUpgradeEvent)),
    ],
    warnings: hooks
      .filter((hook) => nonHookKeys.has(keyOf(hook)))
      .map(
        ({ object, place }) =>
          `${place.file}: ${describeId(idOf(object))} is a hook only on an upgrade, so it stays an ordinary object; to run it again, annotate it with kubebundle.dev/apply: Recreate`,
      ),
  };
}

/**
 * Copies the install's generated values into the upgrade's objects. Each run generates different passwords and
 * names, and a hook must use the same ones as the application.
 */
function upgradeWithValuesOfInstall({ install, upgrades: [upgrade, again] }: Runs): ParsedObject[] {
  const objects = upgrade.map(({ object }) => object);
  const fields = findGenerated(objects, [again.map(({ object }) => object)]);
  const byKey = new Map(install.map((parsed) => [keyOf(parsed), parsed]));
  const inUpgrade = new Set(upgrade.map(keyOf));
  const unmatched = new Set(install.filter((parsed) => !inUpgrade.has(keyOf(parsed))));
  const counterparts = upgrade.map((parsed, index) => {
    if (again[index]?.object.metadata.name === parsed.object.metadata.name) return byKey.get(keyOf(parsed));
    const counterpart = [...unmatched].find(
      ({ place, object }) => place.file === parsed.place.file && object.kind === parsed.object.kind,
    );
    if (counterpart) unmatched.delete(counterpart);
    return counterpart;
  });

  const values = new Map<string, string>();
  for (const field of fields) {
    const found = readSpans(
      field,
      objects[field.objectIndex] as KubeObject,
      counterparts[field.objectIndex]?.object,
    );
    for (const [index, { sample }] of field.spans.entries())
      if (!values.has(sample) && found[index] !== undefined) values.set(sample, found[index]);
  }
  for (const field of fields) {
    const spanValues = field.spans.map(({ sample }) => values.get(sample) ?? sample);
    objects[field.objectIndex] = fillSpans(field, objects[field.objectIndex] as KubeObject, spanValues);
  }
  return upgrade.map(({ place }, index) => ({ place, object: objects[index] as KubeObject }));
}

function textsOf(objects: ParsedObject[]): Map<string, string> {
  return new Map(objects.map((parsed) => [keyOf(parsed), toCanonicalJson(parsed.object)]));
}
