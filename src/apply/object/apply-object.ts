import { ANNOTATIONS } from "../../../schemas/api/annotations.ts";
import type { KubeObject } from "../../../schemas/external/object.ts";
import { type ApplyContext, type Change, retryingConflicts } from "../context.ts";
import { handOver } from "../ownership/hand-over.ts";
import { overwrittenManagers, patchOwnership } from "../ownership/managed-fields.ts";
import { fingerprintOf, isOwnedBy, KEEP_CURRENT_CONTENT, otherOwners } from "../ownership/owner.ts";
import type { DesiredObject } from "../resolve.ts";
import { isExpiringJob, withoutTtl } from "./job-ttl.ts";
import { readLive } from "./live-objects.ts";
import { isWriteAction, type ObjectStep, planObject } from "./plan-object.ts";
import { writeOrRecreate } from "./recreate.ts";

/**
 * Carries out one step, records it in the inventory, and returns the object as it then is. It returns undefined if the
 * object needs nothing more from us, because it is handed over or is a Job that has completed and is gone.
 */
export function applyObject(context: ApplyContext, planned: ObjectStep): Promise<KubeObject | undefined> {
  return withCurrentStep(context, planned, async (step) => {
    const { action, desired, live } = step;
    if (action === "keep" || action === "wait") return live;
    if (action === "handOver" && live) await handOver(context, desired, live);
    return action === "protect" || isWriteAction(action) ? writeAndRecord(context, step) : undefined;
  });
}

/** Every write names the version that was planned on. After a conflict, this one object is read and planned again. */
export function withCurrentStep<T>(
  context: ApplyContext,
  planned: ObjectStep,
  run: (step: ObjectStep) => Promise<T>,
): Promise<T> {
  const { desired } = planned;
  return retryingConflicts(async (attempt) => {
    const entry = context.inventory.get(desired.id);
    if (attempt === 1 && planned.action !== "read") return run(planned);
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
    // A recreated object that is still going is not yet the wanted one.
    hash: result.metadata.deletionTimestamp ? undefined : hash,
    fingerprint: fingerprintOf(result, owner),
    completed,
  });
  if (result.metadata.resourceVersion !== live?.metadata.resourceVersion) {
    context.changes.push(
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

/** For an IfAbsent object that exists. Its content is left alone, but what protects it from a prune must reach it. */
function protect(
  context: ApplyContext,
  { type, object }: DesiredObject,
  live: KubeObject,
): Promise<KubeObject> {
  const { owner } = context;
  const [key, present] = [ANNOTATIONS.prune.key, live.metadata.annotations ?? {}];
  const policy = object.metadata.annotations?.[key];
  const annotations = {
    ...(isOwnedBy(live, owner) && policy !== undefined && policy !== present[key] && { [key]: policy }),
    ...(!isOwnedBy(live, owner) &&
      otherOwners(live, owner).length > 0 &&
      !present[owner.desiredHashKey] && { [owner.desiredHashKey]: KEEP_CURRENT_CONTENT }),
  };
  return Object.keys(annotations).length > 0
    ? patchOwnership(context, type, live, { annotations })
    : Promise.resolve(live);
}
