import { ANNOTATIONS } from "../../../schemas/api/annotations.ts";
import type { KubeObject } from "../../../schemas/external/object.ts";
import { Failure, listSome } from "../../base/failure.ts";
import { hasStatus } from "../../kube/api-error.ts";
import type { ApplyContext } from "../context.ts";
import { withAnnotations } from "../normalize.ts";
import { adoptedEntries, withListsTaken } from "../ownership/adoption.ts";
import { computeDesiredHash, conflictingFields, restoredEntries } from "../ownership/co-ownership.ts";
import { patchOwnership } from "../ownership/managed-fields.ts";
import { isOwnedBy, type OtherOwner, otherOwners } from "../ownership/owner.ts";
import type { DesiredObject } from "../resolve.ts";
import { withIgnoredFields } from "./ignore-fields.ts";

/** Applies one object: creates it, takes it from whoever installed or edited it, or shares it. */
export async function write(
  context: ApplyContext,
  wanted: DesiredObject,
  live: KubeObject | undefined,
): Promise<KubeObject> {
  const { owner, inventory } = context;
  // Unforced, so that one made by another deployment in the meantime is a conflict and is read again.
  if (!live) return send(context, wanted, undefined, { force: false });

  const sameNameOwner = live.metadata.annotations?.[owner.annotation.key];
  if (sameNameOwner !== undefined && sameNameOwner !== owner.annotation.value) {
    const message = `it belongs to ${sameNameOwner}, the same instance with another inventory; to take it over, use that inventory namespace; to keep both, another instance`;
    throw new Failure("InstanceConflict", message, { permanent: true });
  }
  const others = otherOwners(live, owner);
  if (others.length > 0) return writeShared(context, wanted, live, others);

  const applied = await sendOverDuplicates(context, wanted, live);
  const isFirstTime = !isOwnedBy(live, owner) || inventory.get(wanted.id)?.uid === undefined;
  const managedFields = adoptedEntries(applied, owner, isFirstTime);
  if (!managedFields) return applied;
  return send(context, wanted, await patchOwnership(context, wanted.type, applied, { managedFields }), {
    force: true,
  });
}

/** A Service's ports are keyed by number, so one whose number someone changed would stay beside ours, under the same name. */
async function sendOverDuplicates(
  context: ApplyContext,
  wanted: DesiredObject,
  live: KubeObject,
): Promise<KubeObject> {
  try {
    return await send(context, wanted, live, { force: true });
  } catch (error) {
    const lists = hasStatus(error, 422)
      ? error.causes.flatMap(
          ({ field, message }) =>
            (message.startsWith("Duplicate value") && /(\w+)\[\d+\][^[]*$/.exec(field)?.[1]) || [],
        )
      : [];
    const managedFields = withListsTaken(live, context.owner, lists);
    if (!managedFields) throw error;
    return send(context, wanted, await patchOwnership(context, wanted.type, live, { managedFields }), {
      force: true,
    });
  }
}

async function writeShared(
  context: ApplyContext,
  wanted: DesiredObject,
  live: KubeObject,
  others: OtherOwner[],
): Promise<KubeObject> {
  const { owner, inventory } = context;
  const dryRunResult = await send(context, wanted, live, { force: true, dryRun: true });
  const fields = conflictingFields(live, dryRunResult, owner);
  if (fields.length === 0) {
    const applied = await send(context, wanted, live, { force: true });
    const managedFields = restoredEntries(live, applied, owner);
    return managedFields ? patchOwnership(context, wanted.type, applied, { managedFields }) : applied;
  }

  const desiredHash = computeDesiredHash(wanted.object, live, owner);
  const conflictingOwners = others.filter((other) => other.desiredHash !== desiredHash);
  const isRepair = isOwnedBy(live, owner) && inventory.get(wanted.id)?.hash === wanted.hash;
  if (conflictingOwners.length === 0 || isRepair) return send(context, wanted, live, { force: true });

  if (live.metadata.annotations?.[owner.desiredHashKey] !== desiredHash) {
    await patchOwnership(context, wanted.type, live, {
      annotations: { [owner.desiredHashKey]: desiredHash },
    });
  }
  const names = listSome(conflictingOwners.map(({ name }) => name));
  throw new Failure(
    "OwnershipConflict",
    `it also belongs to the deployment ${names}, which wants different content in ${listSome(fields)}; make them equal, or remove it from one of the bundles; if that deployment is gone, remove its ${ANNOTATIONS.ownerPrefix.key}* annotation from the object`,
  );
}

/** With `live`, the write fails with 409 if the object has changed since, so no decision rests on an old read. */
export function send(
  { api, owner }: ApplyContext,
  wanted: DesiredObject,
  live: KubeObject | undefined,
  options: { force: boolean; dryRun?: boolean },
): Promise<KubeObject> {
  const statesWish =
    live && (otherOwners(live, owner).length > 0 || live.metadata.annotations?.[owner.desiredHashKey]);
  const marked = withAnnotations(
    live ? withIgnoredFields(wanted.object, wanted.ignored, live, owner) : wanted.object,
    {
      [owner.annotation.key]: owner.annotation.value,
      ...(statesWish && { [owner.desiredHashKey]: computeDesiredHash(wanted.object, live, owner) }),
    },
  );
  marked.metadata.resourceVersion = live?.metadata.resourceVersion;
  return api.apply(wanted.type, marked, { fieldManager: owner.fieldManager, ...options });
}
