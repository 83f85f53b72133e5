// This folder handles one object at a time. `plan-object.ts` chooses an action from the desired object, the live object
// and the inventory entry. This file executes that action through `server-side-apply.ts` and records the result.
import { ANNOTATIONS } from "../../../schemas/api/annotations.ts";
import type { KubeObject } from "../../../schemas/external/object.ts";
import { type ApplyContext, type Change, recordChange, retryOnConflict } from "../context.ts";
import { isOtherKind } from "../order.ts";
import { handOver } from "../ownership/hand-over.ts";
import { overwrittenManagers, patchOwnership } from "../ownership/managed-fields.ts";
import { fingerprintOf, isOwnedBy, KEEP_CURRENT_CONTENT, otherOwners } from "../ownership/owner.ts";
import type { DesiredObject } from "../resolve.ts";
import { isExpiringJob, withoutTtl } from "./job-ttl.ts";
import { readLive } from "./live-objects.ts";
import { isWriteAction, type ObjectStep, planObject } from "./plan-object.ts";
import { writeOrRecreate } from "./recreate.ts";

/**
 * Executes one step, records it in the inventory, and returns the resulting object. Returns undefined if the object has
 * been handed over, or is a Job that has completed and been deleted.
 */
export function applyObject(context: ApplyContext, planned: ObjectStep): Promise<KubeObject | undefined> {
  return withCurrentStep(context, planned, async (step) => {
    const { action, desired, live } = step;
    if (action === "keep" || action === "wait") return live;
    if (action === "handOver" && live) await handOver(context, desired, live);
    return action === "protect" || isWriteAction(action) ? writeAndRecord(context, step) : undefined;
  });
}

/**
 * Runs a step. Every write has the planned resourceVersion as a precondition. After a conflict, only this object is
 * read and planned again.
 */
export function withCurrentStep<T>(
  context: ApplyContext,
  planned: ObjectStep,
  run: (step: ObjectStep) => Promise<T>,
): Promise<T> {
  const { action, desired } = planned;
  // The create of another kind has no precondition, so it must directly follow a read.
  const needsRead = action === "read" || (action === "create" && isOtherKind(desired.id) && !context.dryRun);
  return retryOnConflict(async (attempt) => {
    const entry = context.inventory.get(desired.id);
    if (attempt === 1 && !needsRead) return run(planned);
    return run(planObject(desired, await readLive(context, desired), entry, context.owner));
  });
}

async function writeAndRecord(context: ApplyContext, step: ObjectStep): Promise<KubeObject> {
  const { owner, inventory } = context;
  const { action, desired, live, isApplied, completesJob } = step;
  const { id, type, hash } = desired;
  const entry = inventory.get(id);
  if (entry && completesJob) {
    inventory.set({ ...entry, completed: true, fingerprint: undefined });
    await inventory.save();
  }
  const completed = isApplied ? inventory.get(id)?.completed : undefined;
  const isRepair = isApplied && inventory.get(id)?.fingerprint !== undefined;
  const due = isExpiringJob(desired) && !completed ? withoutTtl(desired) : desired;
  const result = isWriteAction(action)
    ? await writeOrRecreate(context, due, live, action)
    : await protect(context, desired, live as KubeObject);
  inventory.set({
    apiVersion: type.apiVersion,
    kind: type.kind,
    namespace: id.namespace,
    name: id.name,
    uid: result.metadata.uid,
    // If the old object is still terminating after a recreate, the desired content is not applied yet.
    hash: result.metadata.deletionTimestamp ? undefined : hash,
    fingerprint: fingerprintOf(result, owner),
    completed,
  });
  if (result.metadata.resourceVersion !== live?.metadata.resourceVersion) {
    recordChange(
      context,
      isRepair
        ? { id, action: "repaired", by: live && overwrittenManagers(live, result) }
        : { id, action: actionOn(live, context) },
    );
  }
  return result;
}

function actionOn(live: KubeObject | undefined, { owner }: ApplyContext): Change["action"] {
  if (!live) return "created";
  return isOwnedBy(live, owner) ? "updated" : "adopted";
}

/** Updates only the annotations that protect an existing IfAbsent object from pruning. Its content does not change. */
function protect(
  context: ApplyContext,
  { type, object }: DesiredObject,
  live: KubeObject,
): Promise<KubeObject> {
  const { owner } = context;
  const { key } = ANNOTATIONS.prune;
  const current = live.metadata.annotations ?? {};
  const policy = object.metadata.annotations?.[key];
  const annotations = {
    ...(isOwnedBy(live, owner) && policy !== undefined && policy !== current[key] && { [key]: policy }),
    ...(!isOwnedBy(live, owner) &&
      otherOwners(live, owner).length > 0 &&
      !current[owner.desiredHashKey] && { [owner.desiredHashKey]: KEEP_CURRENT_CONTENT }),
  };
  return Object.keys(annotations).length > 0
    ? patchOwnership(context, type, live, { annotations })
    : Promise.resolve(live);
}
