import { ANNOTATIONS } from "../../../schemas/api/annotations.ts";
import type { KubeObject } from "../../../schemas/external/object.ts";
import { type ApplyContext, type Change, retryingConflicts } from "../context.ts";
import { conditionOf } from "../health/rules.ts";
import { findTakeoverManager, handOver } from "../ownership/hand-over.ts";
import { overwrittenManagers, patchOwnership } from "../ownership/managed-fields.ts";
import { fingerprintOf, isOwnedBy, KEEP_CURRENT_CONTENT, otherOwners } from "../ownership/owner.ts";
import type { DesiredObject } from "../resolve.ts";
import { isExpiringJob, withoutTtl } from "./job-ttl.ts";
import { writeOrRecreate } from "./recreate.ts";

/**
 * Brings one object to its wanted content, records it in the inventory, and gives it as it then is.
 * Undefined if it needs nothing more from us: it is handed over, or a Job that has completed and gone.
 */
export function applyObject(context: ApplyContext, wanted: DesiredObject): Promise<KubeObject | undefined> {
  const { api, owner, inventory } = context;
  const { id, type, hash } = wanted;
  return retryingConflicts(async () => {
    if (inventory.get(id)?.handedOver) return undefined;
    const live = await api.get(type, id);
    const successor = live && findTakeoverManager(live, wanted.handOverTo);
    if (successor) return handOver(context, wanted, live, successor).then(() => undefined);
    const entry = inventory.get(id);
    if (entry?.completed && entry.hash === hash && (!live || live.metadata.deletionTimestamp))
      return undefined;
    if (live?.metadata.deletionTimestamp) return live;

    const isApplied = live && entry?.hash === hash;
    if (
      isApplied &&
      isExpiringJob(wanted) &&
      !entry.completed &&
      conditionOf(live, "Complete")?.status === "True"
    ) {
      inventory.set({ ...entry, completed: true, fingerprint: undefined });
      await inventory.save();
    } else if (isApplied && entry.fingerprint === fingerprintOf(live, owner)) {
      return live;
    }
    return writeAndRecord(context, wanted, live);
  });
}

async function writeAndRecord(
  context: ApplyContext,
  wanted: DesiredObject,
  live: KubeObject | undefined,
): Promise<KubeObject> {
  const { owner, inventory } = context;
  const { id, type, hash } = wanted;
  const entry = inventory.get(id);
  const completed = entry?.hash === hash ? entry.completed : undefined;
  const due = isExpiringJob(wanted) && !completed ? withoutTtl(wanted) : wanted;
  const result =
    live && wanted.mode === "IfAbsent"
      ? await protect(context, wanted, live)
      : await writeOrRecreate(context, due, live);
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
    const isRepair = entry?.hash === hash && entry.fingerprint !== undefined;
    context.onChange(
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
