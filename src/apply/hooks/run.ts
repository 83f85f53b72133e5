// This folder runs a chart's Helm hooks. `record.ts` decides whether new content is an install or an upgrade, and which
// hooks are due. This file runs them, and records each completed hook in the inventory so that it runs only once.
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
  retryOnConflict,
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
  const saveAsDone = (runIdOrPhase: string): Promise<void> => {
    done.push(runIdOrPhase);
    inventory.update({ hooks: { ...record, done: [...done] } });
    return inventory.save();
  };
  const due = dueHooks(record, hooks, phase);
  for (const hook of due) {
    const event = eventFor(record, hook.object, phase);
    const runId = shortHash(`${event?.number ?? 0} ${phase} ${hook.hash}`);
    if (done.includes(runId)) continue;
    const label = `the ${event?.name ?? ""} hook ${describeId(hook.id)}`;
    const live = await retryOnConflict(() => startHook(context, hook, runId)).catch((error: unknown) => {
      throw combineFailures([asObjectFailure(hook.id, error)], "ApplyFailed");
    });
    const health = live.metadata.deletionTimestamp || runsToCompletion(hook) ? healthOfHook(live) : CURRENT;
    if (health.state !== "current") {
      const message = await withPodCause(health.message, new PodReader(context.api), live);
      if (health.state === "progressing") return [`${label} (${message})`];
      throw new Failure(
        "HookFailed",
        `${label} has failed: ${message}; publish a fixed revision, or delete the hook object to run it again`,
      );
    }
    await saveAsDone(runId);
    // The Job was created without its TTL, so that it could not disappear before its completion was recorded.
    if (isExpiringJob(hook))
      await retryOnConflict(async () =>
        write(context, withRunId(hook, runId), (await context.api.get(hook.type, hook.id)) ?? live),
      );
  }
  // Hooks are deleted only after all have run, because a later hook may need the ServiceAccount of an earlier one.
  const deleteOnSuccess = due
    .filter(({ object }) => isDeletedOnSuccess(object))
    .flatMap(({ id }) => inventory.get(id) ?? []);
  // An object that is also an ordinary object of the chart is kept.
  const toDelete = deleteOnSuccess.filter((entry) => entry.hook);
  const pruned = toDelete.length > 0 ? await prune(context, toDelete, {}) : undefined;
  if (pruned?.pending.length) return pruned.pending;
  await saveAsDone(phase);
  return [];
}

function runsToCompletion({ id }: DesiredObject): boolean {
  return id.kind === "Job" || id.kind === "Pod";
}

/** A hook Pod is healthy only when it has succeeded, not while it is running. */
function healthOfHook(live: KubeObject): Health {
  const health = healthOf(live);
  const isRunning =
    live.kind === "Pod" && health.state === "current" && textAt(live, "status", "phase") !== "Succeeded";
  return isRunning ? progressing("it has not completed") : health;
}

function withRunId(hook: DesiredObject, runId: string): DesiredObject {
  return { ...hook, object: withAnnotations(hook.object, { [ANNOTATIONS.hookRun.key]: runId }) };
}

/**
 * Starts a hook, and returns the object of this run. If the previous run's object is still terminating, returns
 * that object instead.
 */
async function startHook(context: ApplyContext, hook: DesiredObject, runId: string): Promise<KubeObject> {
  const { api, owner, inventory } = context;
  const { id, type } = hook;
  let live = await api.get(type, id);
  if (live?.metadata.deletionTimestamp || live?.metadata.annotations?.[ANNOTATIONS.hookRun.key] === runId)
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
  if (live && (runsToCompletion(hook) || live.immutable === true)) {
    // If we own the object, the inventory says whether it is a hook. Otherwise its Helm annotation does.
    const isReplaceableHook = entry && isOwnedBy(live, owner) ? entry.hook : isHook(live);
    if (!isReplaceableHook || otherOwners(live, owner).length > 0)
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
    isExpiringJob(hook) ? withoutTtl(withRunId(hook, runId)) : withRunId(hook, runId),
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
