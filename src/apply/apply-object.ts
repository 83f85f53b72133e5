import { ANNOTATIONS } from "../../schemas/annotations.ts";
import type { KubeObject } from "../../schemas/object.ts";
import { shortHash } from "../digest.ts";
import { Failure, listSome } from "../failure.ts";
import { hasStatus } from "../kube/api-error.ts";
import { adoptedEntries } from "./adoption.ts";
import { isExpiringJob, withoutTtl } from "./expiring-jobs.ts";
import { handOver, successorOf } from "./hand-over.ts";
import { conditionOf } from "./health.ts";
import { leavingAlone } from "./ignored-fields.ts";
import { overruled, patchOwnership } from "./managed-fields.ts";
import { fingerprintOf, isOwnedBy, type OtherOwner, otherOwners } from "./owner.ts";
import type { Wanted } from "./place.ts";
import { withAnnotations } from "./prepare.ts";
import { verdictOn } from "./prune-policy.ts";
import { type Change, retryingConflicts, type Session } from "./session.ts";
import { disagreements, restoredEntries } from "./sharing.ts";

/**
 * Brings one object to its wanted content, records it in the inventory, and gives it as it then is.
 * Undefined if it needs nothing more from us: it is handed over, or a Job that has completed and gone.
 */
export function applyObject(session: Session, wanted: Wanted): Promise<KubeObject | undefined> {
  const { api, owner, inventory } = session;
  const { id, type, hash } = wanted;
  return retryingConflicts(async () => {
    if (inventory.get(id)?.handedOver) return undefined;
    const live = await api.get(type, id);
    const successor = live && successorOf(live, wanted.handOverTo);
    if (successor) return handOver(session, wanted, live, successor).then(() => undefined);
    const entry = inventory.get(id);
    if (entry?.completed && (!live || live.metadata.deletionTimestamp)) return undefined;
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
    return writeAndRecord(session, wanted, live);
  });
}

async function writeAndRecord(
  session: Session,
  wanted: Wanted,
  live: KubeObject | undefined,
): Promise<KubeObject> {
  const { owner, inventory } = session;
  const { id, type, hash } = wanted;
  const entry = inventory.get(id);
  const due = isExpiringJob(wanted) && !entry?.completed ? withoutTtl(wanted) : wanted;
  const result = live && wanted.mode === "IfAbsent" ? live : await writeOrRecreate(session, due, live);
  inventory.set({
    apiVersion: type.apiVersion,
    kind: type.kind,
    namespace: id.namespace,
    name: id.name,
    uid: result.metadata.uid,
    // A recreated object that is still going is not yet the wanted one.
    hash: result.metadata.deletionTimestamp ? undefined : hash,
    fingerprint: fingerprintOf(result, owner),
    completed: entry?.completed,
  });
  if (result.metadata.resourceVersion !== live?.metadata.resourceVersion) {
    const isRepair = entry?.hash === hash && entry.fingerprint !== undefined;
    session.onChange(
      isRepair
        ? { id, action: "repaired", by: live && overruled(live, result) }
        : { id, action: actionOn(live, session) },
    );
  }
  return result;
}

function actionOn(live: KubeObject | undefined, { owner }: Session): Change["action"] {
  if (!live) return "created";
  return isOwnedBy(live, owner) ? "updated" : "adopted";
}

/** Only if every fault that the server lists is an immutable field: with any other, the new object would be refused too. */
export function isImmutableChange(error: unknown): boolean {
  return (
    hasStatus(error, 422) &&
    error.causes.length > 0 &&
    error.causes.every(({ message }) =>
      /immutable|cannot change roleRef|updates to .* are forbidden|may not change once set/.test(message),
    )
  );
}

async function writeOrRecreate(
  session: Session,
  wanted: Wanted,
  live: KubeObject | undefined,
): Promise<KubeObject> {
  try {
    return await write(session, wanted, live);
  } catch (error) {
    if (!live || wanted.mode !== "Recreate" || !isImmutableChange(error)) throw error;
    // It is a deletion like any other, so what a prune would keep is kept.
    const entry = session.inventory.get(wanted.id);
    if (
      !entry ||
      verdictOn(entry, live, session.owner, { uids: new Set(), containers: new Set() }) !== "delete"
    )
      throw error;
    await session.api.delete(wanted.type, live);
    return (await session.api.get(wanted.type, wanted.id)) ?? write(session, wanted, undefined);
  }
}

async function write(session: Session, wanted: Wanted, live: KubeObject | undefined): Promise<KubeObject> {
  const { owner, inventory } = session;
  // Unforced, so that one made by another deployment in the meantime is a conflict and is read again.
  if (!live) return send(session, wanted, undefined, { force: false });

  const namesake = live.metadata.annotations?.[owner.annotation.key];
  if (namesake !== undefined && namesake !== owner.annotation.value) {
    const message = `it belongs to ${namesake}, the same instance with another inventory; give one of the two another spec.instance`;
    throw new Failure("InstanceConflict", message, { permanent: true });
  }
  const others = otherOwners(live, owner);
  if (others.length > 0) return writeShared(session, wanted, live, others);

  const applied = await send(session, wanted, live, { force: true });
  const isFirstTime = !isOwnedBy(live, owner) || inventory.get(wanted.id)?.uid === undefined;
  const managedFields = adoptedEntries(applied, owner, isFirstTime);
  if (!managedFields) return applied;
  return send(session, wanted, await patchOwnership(session, wanted.type, applied, { managedFields }), {
    force: true,
  });
}

async function writeShared(
  session: Session,
  wanted: Wanted,
  live: KubeObject,
  others: OtherOwner[],
): Promise<KubeObject> {
  const { owner, inventory } = session;
  const trial = await send(session, wanted, live, { force: true, dryRun: true });
  const fields = disagreements(live, trial, owner);
  if (fields.length === 0) {
    const applied = await send(session, wanted, live, { force: true });
    const managedFields = restoredEntries(live, applied, owner);
    return managedFields ? patchOwnership(session, wanted.type, applied, { managedFields }) : applied;
  }

  const wish = wishFor(wanted, live);
  const dissenters = others.filter((other) => other.wish !== wish);
  const isRepair = isOwnedBy(live, owner) && inventory.get(wanted.id)?.hash === wanted.hash;
  if (dissenters.length === 0 || isRepair) return send(session, wanted, live, { force: true });

  if (live.metadata.annotations?.[owner.wishKey] !== wish) {
    await patchOwnership(session, wanted.type, live, { annotations: { [owner.wishKey]: wish } });
  }
  const names = listSome(dissenters.map(({ name }) => name));
  throw new Failure(
    "OwnershipConflict",
    `it also belongs to the deployment ${names}, which wants different content in ${listSome(fields)}; make them equal, or remove it from one of the bundles; if that deployment is gone, remove its ${ANNOTATIONS.ownerPrefix.key}* annotation from the object`,
  );
}

/** Salted with the UID, so that equal Secrets cannot be told by their annotations. */
function wishFor({ hash }: Wanted, live: KubeObject): string {
  return shortHash(`${live.metadata.uid ?? ""}${hash}`);
}

/** With `live`, the write fails with 409 if the object has changed since, so no decision rests on an old read. */
export function send(
  { api, owner }: Session,
  wanted: Wanted,
  live: KubeObject | undefined,
  options: { force: boolean; dryRun?: boolean },
): Promise<KubeObject> {
  const statesWish =
    live && (otherOwners(live, owner).length > 0 || live.metadata.annotations?.[owner.wishKey]);
  const marked = withAnnotations(
    live ? leavingAlone(wanted.object, wanted.ignored, live, owner) : wanted.object,
    {
      [owner.annotation.key]: owner.annotation.value,
      ...(statesWish && { [owner.wishKey]: wishFor(wanted, live) }),
    },
  );
  marked.metadata.resourceVersion = live?.metadata.resourceVersion;
  return api.apply(wanted.type, marked, { fieldManager: owner.fieldManager, ...options });
}
