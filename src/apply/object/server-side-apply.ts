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
import { writeActionFor } from "./plan-object.ts";

/** No object has this resourceVersion. The API server ignores it on a create, and answers 409 if the object exists. */
const ONLY_IF_ABSENT = "1";

/** Applies one object: creates it, takes it from whoever installed or edited it, or shares it. */
export async function write(
  context: ApplyContext,
  wanted: DesiredObject,
  live: KubeObject | undefined,
  action = writeActionFor(live, context.inventory.get(wanted.id), context.owner),
): Promise<KubeObject> {
  const { owner } = context;
  if (!live) return send(context, wanted, undefined, { force: false });
  if (action === "conflict") {
    const other = live.metadata.annotations?.[owner.annotation.key] ?? "";
    const message = `it belongs to ${other}, the same instance with another inventory; to take it over, use that inventory namespace; to keep both, another instance`;
    throw new Failure("InstanceConflict", message, { permanent: true });
  }
  if (action === "share") return writeShared(context, wanted, live, otherOwners(live, owner));

  const applied = await sendOverDuplicates(context, wanted, live);
  const managedFields = adoptedEntries(applied, owner, action === "adopt");
  if (!managedFields || context.dryRun) return applied;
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

/** The write fails with 409 if the object has changed or appeared since it was read, so no decision rests on an old read. */
function send(
  { api, owner, dryRun }: ApplyContext,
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
  marked.metadata.resourceVersion = live?.metadata.resourceVersion ?? ONLY_IF_ABSENT;
  return api.apply(wanted.type, marked, { fieldManager: owner.fieldManager, dryRun, ...options });
}
