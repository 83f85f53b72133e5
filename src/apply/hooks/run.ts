import { ANNOTATIONS } from "../../../schemas/api/annotations.ts";
import { describeId, type KubeObject } from "../../../schemas/external/object.ts";
import { shortHash } from "../../base/digest.ts";
import { Failure } from "../../base/failure.ts";
import { textAt } from "../../base/json.ts";
import { isDeletedOnSuccess, isHook } from "../../manifest/helm-annotations.ts";
import {
  type ApplyContext,
  asObjectFailure,
  combineFailures,
  recordChange,
  retryingConflicts,
} from "../context.ts";
import { CURRENT, type Health, healthOf, progressing } from "../health/rules.ts";
import { withAnnotations } from "../normalize.ts";
import { isExpiringJob, withoutTtl } from "../object/job-ttl.ts";
import { write } from "../object/server-side-apply.ts";
import { isOwnedBy, otherOwners } from "../ownership/owner.ts";
import { withPodCause } from "../pods/diagnosis.ts";
import { PodReader } from "../pods/reader.ts";
import { prune } from "../prune/prune.ts";
import { type DesiredObject, resolveObjects } from "../resolve.ts";
import { dueHooks, eventFor, type Phase } from "./record.ts";
// This folder runs a chart's Helm hooks. `record.ts` decides whether new content is an install or an upgrade, and which
// hooks are due. This file runs them, and records each completed hook in the inventory so that it runs only once.

/** Runs the hooks of a phase in order, each one once, and returns what is still pending. */
export async function runHooks(
  context: ApplyContext,
  hooks: DesiredObject[],
  phase: Phase,
): Promise<string[]> {
  const { inventory } = context;
  const record = inventory.state.hooks;
  if (!record || record.done.includes(phase)) return [];
  const done = [...record.done];
  const saveAsDone = (step: string): Promise<void> => {
    done.push(step);
    inventory.update({ hooks: { ...record, done: [...done] } });
    return inventory.save();
  };
  const due = dueHooks(record, hooks, phase);
  for (const hook of due) {
    const { name = "", number = 0 } = eventFor(record, hook.object, phase) ?? {};
    const run = shortHash(`${number} ${phase} ${hook.hash}`);
    if (done.includes(run)) continue;
    const label = `the ${name} hook ${describeId(hook.id)}`;
    const live = await retryingConflicts(() => start(context, hook, run)).catch((error: unknown) => {
      throw combineFailures([asObjectFailure(hook.id, error)], "ApplyFailed");
    });
    const health =
      live.metadata.deletionTimestamp || ["Job", "Pod"].includes(hook.id.kind) ? healthOfHook(live) : CURRENT;
    if (health.state !== "current") {
      const message = await withPodCause(health.message, new PodReader(context.api), live);
      if (health.state === "progressing") return [`${label} (${message})`];
      throw new Failure(
        "HookFailed",
        `${label} has failed: ${message}; publish a fixed revision, or delete the hook object to run it again`,
      );
    }
    await saveAsDone(run);
    if (isExpiringJob(hook))
      await retryingConflicts(async () =>
        write(context, withRunId(hook, run), (await context.api.get(hook.type, hook.id)) ?? live),
      );
  }
  // Hooks are deleted only after all have run, because a later hook may need the ServiceAccount of an earlier one.
  const succeeded = due
    .filter(({ object }) => isDeletedOnSuccess(object))
    .flatMap(({ id }) => inventory.get(id) ?? []);
  const toDelete = succeeded.filter(({ hook }) => hook);
  const pruned = toDelete.length > 0 ? await prune(context, toDelete, {}) : undefined;
  if (pruned?.pending.length) return pruned.pending;
  await saveAsDone(phase);
  return [];
}

/** A hook Pod is healthy only when it has succeeded, not while it is running. */
function healthOfHook(live: KubeObject): Health {
  const health = healthOf(live);
  const isRunning =
    live.kind === "Pod" && health.state === "current" && textAt(live, "status", "phase") !== "Succeeded";
  return isRunning ? progressing("it has not completed") : health;
}

function withRunId(hook: DesiredObject, run: string): DesiredObject {
  return { ...hook, object: withAnnotations(hook.object, { [ANNOTATIONS.hookRun.key]: run }) };
}

/**
 * Starts a hook, and returns the object of this run. While the object of a previous run is terminating, returns that
 * one.
 */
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

  // Only Jobs, Pods and immutable objects are deleted and created again. Others are updated, because pods may be using
  // them.
  if (live && (["Job", "Pod"].includes(id.kind) || live.immutable === true)) {
    const isOurs = entry && isOwnedBy(live, owner) ? entry.hook : isHook(live);
    if (!isOurs || otherOwners(live, owner).length > 0)
      throw new Failure(
        "OwnershipConflict",
        "an object with this name exists and is not this chart's hook; delete or rename that object",
      );
    await api.delete(type, live);
    live = await api.get(type, id);
    if (live) return live;
  }
  const result = await write(
    context,
    isExpiringJob(hook) ? withoutTtl(withRunId(hook, run)) : withRunId(hook, run),
    live,
  );
  recordChange(context, { id, action: live ? "updated" : "created" });
  return result;
}

/**
 * Records that the uninstall has begun, and returns the delete hooks that were stored with the last applied content.
 */
export async function beginDeletion(context: ApplyContext): Promise<DesiredObject[]> {
  const { inventory, discovery } = context;
  const record = inventory.state.hooks;
  if (!record) return [];
  if (record.event !== "delete") {
    // An install that never finished its pre hooks applied nothing, so its delete hooks are skipped.
    const onDelete = record.event === "install" && !record.done.includes("pre") ? [] : record.onDelete;
    inventory.update({
      hooks: {
        ...record,
        event: "delete",
        number: record.number + 1,
        done: [],
        unfinishedInstall: undefined,
        onDelete,
      },
    });
  }
  const objects = inventory.state.hooks.onDelete as KubeObject[];
  return (await resolveObjects(objects, discovery, { roles: objects.map(() => "hook") })).hooks;
}
