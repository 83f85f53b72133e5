import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import { describeId, idKey, type KubeObject } from "../../schemas/external/object.ts";
import { compareText } from "../../schemas/file-tree.ts";
import type { HookRecord } from "../../schemas/stored/inventory.ts";
import { shortHash } from "../base/digest.ts";
import { Failure } from "../base/failure.ts";
import { textAt } from "../base/json.ts";
import { metadataOnly } from "../kube/client.ts";
import { hookEventsOf, hookWeightOf, isDeletedOnSuccess, isHook } from "../manifest/helm-annotations.ts";
import { type ApplyContext, asObjectFailure, combineFailures, retryingConflicts } from "./context.ts";
import { CURRENT, type Health, healthOf, progressing } from "./health/rules.ts";
import { withAnnotations } from "./normalize.ts";
import { isExpiringJob, withoutTtl } from "./object/job-ttl.ts";
import { write } from "./object/server-side-apply.ts";
import { stageOf } from "./order.ts";
import { isOwnedBy, otherOwners } from "./ownership/owner.ts";
import { withPodCause } from "./pods/diagnosis.ts";
import { PodReader } from "./pods/reader.ts";
import { prune } from "./prune/prune.ts";
import { type DesiredObject, type DesiredState, resolveObjects } from "./resolve.ts";

export type Phase = "pre" | "post";

const HELM_RELEASE = "meta.helm.sh/release-name";
const ADOPTION_PROBES = 5;

/** Notes in the inventory which event this content is: the install, or an upgrade. */
export async function beginHelmHooks(
  context: ApplyContext,
  { objects: wanted, hooks }: DesiredState,
  releaseName: string | undefined,
): Promise<void> {
  const { inventory } = context;
  const record = inventory.hooks;
  // An object that the chart has made a hook has not left it.
  const lasting = new Set(wanted.map(({ id }) => idKey(id)));
  for (const { id } of hooks) {
    const entry = inventory.get(id);
    if (entry && !entry.hook && !lasting.has(idKey(id))) inventory.set({ ...entry, hook: true });
  }
  if (releaseName === undefined) {
    inventory.hooks = undefined;
    return;
  }
  const input = shortHash(
    [...wanted, ...hooks]
      .flatMap(({ role, hash }) => (role === "extra" ? [] : [hash]))
      .sort()
      .join(),
  );
  if (record?.input === input && record.event !== "delete") return;
  const onDelete = hooks
    .filter(({ object }) => hookEventsOf(object).some((event) => event.endsWith("-delete")))
    .map(({ object }) => object);
  // An install that is still at its first hooks goes on with the new content, and does not repeat what it has done.
  if (record?.event === "install" && !record.done.includes("pre")) {
    inventory.hooks = { ...record, input, onDelete };
    return;
  }
  const unfinishedInstall =
    !record || record.event === "delete" || record.done.includes("post")
      ? undefined
      : record.event === "install"
        ? record.number
        : record.unfinishedInstall;
  const isThere = record
    ? record.event !== "delete"
    : inventory.entries.some(({ uid }) => uid) || (await isInstalledByHelm(context, wanted, releaseName));
  inventory.hooks = {
    event: isThere ? "upgrade" : "install",
    number: (record?.number ?? 0) + 1,
    input,
    done: record && unfinishedInstall ? record.done.filter((step) => step !== "pre") : [],
    unfinishedInstall,
    onDelete,
  };
}

async function isInstalledByHelm(
  { api }: ApplyContext,
  wanted: DesiredObject[],
  releaseName: string,
): Promise<boolean> {
  // What an uninstall leaves behind proves nothing.
  const telling = wanted.filter(
    ({ id, role, object, definedBy }) =>
      role === "bundle" &&
      stageOf(id) > 0 &&
      !definedBy &&
      !object.metadata.annotations?.[ANNOTATIONS.resourcePolicy.key],
  );
  const present = await Promise.all(
    telling
      .slice(0, ADOPTION_PROBES)
      .map(({ type, id }) => api.get(type, id, metadataOnly("PartialObjectMetadata"))),
  );
  return present.some((live) => live?.metadata.annotations?.[HELM_RELEASE] === releaseName);
}

/** The event for which the phase runs this hook, if it does. */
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

/** The hooks that the phase has yet to see through. */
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

/** Runs a phase's hooks one after another, each once, and gives what is awaited. */
export async function runHooks(
  context: ApplyContext,
  hooks: DesiredObject[],
  phase: Phase,
): Promise<string[]> {
  const { inventory } = context;
  const record = inventory.hooks;
  if (!record || record.done.includes(phase)) return [];
  const due = dueHooks(record, hooks, phase);
  for (const hook of due) {
    const { name = "", number = 0 } = eventFor(record, hook.object, phase) ?? {};
    const run = shortHash(`${number} ${phase} ${hook.hash}`);
    if (record.done.includes(run)) continue;
    const what = `the ${name} hook ${describeId(hook.id)}`;
    const live = await retryingConflicts(() => start(context, hook, run)).catch((error: unknown) => {
      throw combineFailures([asObjectFailure(hook.id, error)], "ApplyFailed");
    });
    const health =
      live.metadata.deletionTimestamp || ["Job", "Pod"].includes(hook.id.kind) ? healthOfHook(live) : CURRENT;
    if (health.state !== "current") {
      const message = await withPodCause(health.message, new PodReader(context.api), live);
      if (health.state === "progressing") return [`${what} (${message})`];
      throw new Failure(
        "HookFailed",
        `${what} has failed: ${message}; ship a fix, or delete it to run it again`,
      );
    }
    record.done.push(run);
    await inventory.save();
    if (isExpiringJob(hook))
      await retryingConflicts(async () =>
        write(context, marked(hook, run), (await context.api.get(hook.type, hook.id)) ?? live),
      );
  }
  // Not before now: a later hook may need an earlier one's ServiceAccount.
  const spent = due
    .filter(({ object }) => isDeletedOnSuccess(object))
    .flatMap(({ id }) => inventory.get(id) ?? []);
  const going = spent.filter(({ hook }) => hook);
  const pruned =
    going.length > 0
      ? await prune(context, going, { uids: new Set(), requiredParents: new Set() })
      : undefined;
  if (pruned?.awaited.length) return pruned.awaited;
  record.done.push(phase);
  await inventory.save();
  return [];
}

/** A Pod that is merely running has not done its work. */
function healthOfHook(live: KubeObject): Health {
  const health = healthOf(live);
  const isRunning =
    live.kind === "Pod" && health.state === "current" && textAt(live, "status", "phase") !== "Succeeded";
  return isRunning ? progressing("it has not completed") : health;
}

function marked(hook: DesiredObject, run: string): DesiredObject {
  return { ...hook, object: withAnnotations(hook.object, { [ANNOTATIONS.hookRun.key]: run }) };
}

/** Gives the object of this run, or that of an earlier one while it is still going. */
async function start(context: ApplyContext, hook: DesiredObject, run: string): Promise<KubeObject> {
  const { api, owner, inventory } = context;
  const { id, type } = hook;
  let live = await api.get(type, id);
  if (live?.metadata.deletionTimestamp || live?.metadata.annotations?.[ANNOTATIONS.hookRun.key] === run)
    return live;
  const entry = inventory.get(id);
  if (!entry)
    inventory.set({
      apiVersion: type.apiVersion,
      kind: type.kind,
      namespace: id.namespace,
      name: id.name,
      hook: true,
    });
  await inventory.save();

  // Only what has to run again, or cannot change, is replaced. Any other kind is updated, since pods may be using it.
  if (live && (["Job", "Pod"].includes(id.kind) || live.immutable === true)) {
    const isOurs = entry && isOwnedBy(live, owner) ? entry.hook : isHook(live);
    if (!isOurs || otherOwners(live, owner).length > 0)
      throw new Failure(
        "OwnershipConflict",
        "something that is not this chart's hook has its name; delete or rename that",
      );
    await api.delete(type, live);
    live = await api.get(type, id);
    if (live) return live;
  }
  const result = await write(
    context,
    isExpiringJob(hook) ? withoutTtl(marked(hook, run)) : marked(hook, run),
    live,
  );
  context.onChange({ id, action: live ? "updated" : "created" });
  return result;
}

/** The delete hooks that were noted with the last content. From here on the event is the deletion. */
export async function beginDeletion(context: ApplyContext): Promise<DesiredObject[]> {
  const { inventory, discovery } = context;
  const record = inventory.hooks;
  if (!record) return [];
  if (record.event !== "delete") {
    // What never got past its first hooks has nothing for them to undo.
    const onDelete = record.event === "install" && !record.done.includes("pre") ? [] : record.onDelete;
    inventory.hooks = {
      ...record,
      event: "delete",
      number: record.number + 1,
      done: [],
      unfinishedInstall: undefined,
      onDelete,
    };
  }
  const objects = (inventory.hooks?.onDelete ?? []) as KubeObject[];
  return (await resolveObjects(objects, discovery, { roles: objects.map(() => "hook") })).hooks;
}
