import { ANNOTATIONS } from "../../../schemas/api/annotations.ts";
import type { KubeObject } from "../../../schemas/external/object.ts";
import { compareText } from "../../../schemas/file-tree.ts";
import type { HookRecord } from "../../../schemas/stored/inventory.ts";
import { shortHash } from "../../base/digest.ts";
import { hookEventsOf, hookWeightOf } from "../../manifest/helm-annotations.ts";
import type { InventoryView } from "../inventory.ts";
import { type LiveObjects, requireLive } from "../object/live-objects.ts";
import { stageOf } from "../order.ts";
import type { DesiredObject, DesiredState } from "../resolve.ts";

export type Phase = "pre" | "post";

const HELM_RELEASE = "meta.helm.sh/release-name";
const ADOPTION_PROBES = 5;

/** Decides whether this content is a chart's install or an upgrade, and returns the record of its hooks. */
export function nextHookRecord(
  { objects, hooks }: DesiredState,
  live: LiveObjects,
  inventory: InventoryView,
  releaseName: string | undefined,
): HookRecord | undefined {
  if (releaseName === undefined) return undefined;
  const record = inventory.state.hooks;
  const input = shortHash(
    [...objects, ...hooks]
      .flatMap(({ role, hash }) => (role === "extra" ? [] : [hash]))
      .sort()
      .join(),
  );
  if (record?.input === input && record.event !== "delete") return record;
  const onDelete = hooks
    .filter(({ object }) => hookEventsOf(object).some((event) => event.endsWith("-delete")))
    .map(({ object }) => object);
  // If an install has not finished its pre hooks, it continues with the new content and does not repeat completed
  // hooks.
  if (record?.event === "install" && !record.done.includes("pre")) return { ...record, input, onDelete };
  const unfinishedInstall =
    !record || record.event === "delete" || record.done.includes("post")
      ? undefined
      : record.event === "install"
        ? record.number
        : record.unfinishedInstall;
  const isInstalled = record
    ? record.event !== "delete"
    : inventory.entries.some(({ uid }) => uid) || isInstalledByHelm(objects, live, releaseName);
  return {
    event: isInstalled ? "upgrade" : "install",
    number: (record?.number ?? 0) + 1,
    input,
    done: record && unfinishedInstall ? record.done.filter((step) => step !== "pre") : [],
    unfinishedInstall,
    onDelete,
  };
}

function isInstalledByHelm(objects: DesiredObject[], live: LiveObjects, releaseName: string): boolean {
  // Skip the objects that `helm uninstall` leaves behind, because they do not prove that the Helm release exists.
  const probes = objects.filter(
    ({ id, role, object, definedBy }) =>
      role === "bundle" &&
      stageOf(id) > 0 &&
      !definedBy &&
      !object.metadata.annotations?.[ANNOTATIONS.resourcePolicy.key],
  );
  return probes
    .slice(0, ADOPTION_PROBES)
    .some(({ id }) => requireLive(live, id)?.metadata.annotations?.[HELM_RELEASE] === releaseName);
}

/** Returns the Helm event for which this phase runs the hook, or undefined if the phase does not run it. */
export function eventFor(
  record: HookRecord,
  hook: KubeObject,
  phase: Phase,
): { name: string; number: number } | undefined {
  const { event, number, unfinishedInstall } = record;
  return [
    ...(unfinishedInstall && phase === "post" ? [{ name: "post-install", number: unfinishedInstall }] : []),
    { name: `${phase}-${event}`, number },
  ].find(({ name }) => hookEventsOf(hook).includes(name));
}

/** Returns the hooks of a phase in the order in which they run, or none if the phase is complete. */
export function dueHooks(
  record: HookRecord | undefined,
  hooks: DesiredObject[],
  phase: Phase,
): DesiredObject[] {
  if (!record || record.done.includes(phase)) return [];
  return hooks
    .filter(({ object }) => eventFor(record, object, phase))
    .sort(
      (left, right) =>
        hookWeightOf(left.object) - hookWeightOf(right.object) ||
        stageOf(left.id) - stageOf(right.id) ||
        compareText(left.id.name, right.id.name),
    );
}
