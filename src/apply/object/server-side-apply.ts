import { ANNOTATIONS } from "../../../schemas/api/annotations.ts";
import type { KubeObject } from "../../../schemas/external/object.ts";
import { Failure, listSome } from "../../base/failure.ts";
import { hasStatus } from "../../kube/api-error.ts";
import type { ApplyContext } from "../context.ts";
import { withAnnotations } from "../normalize.ts";
import { isOtherKind } from "../order.ts";
import { adoptedEntries, withListsTaken } from "../ownership/adoption.ts";
import { computeDesiredHash, conflictingFields, restoredEntries } from "../ownership/co-ownership.ts";
import { patchOwnership } from "../ownership/managed-fields.ts";
import { isOwnedBy, type OtherOwner, otherOwners } from "../ownership/owner.ts";
import type { DesiredObject } from "../resolve.ts";
import { withIgnoredFields } from "./ignore-fields.ts";
import { writeActionFor } from "./plan-object.ts";

/**
 * No object has this resourceVersion. kube-apiserver ignores it on a create, and answers 409 if the object exists. An
 * aggregated API server, such as Calico's, may refuse it, so it is sent only for kinds that are known to be built in.
 */
const ONLY_IF_ABSENT = "1";

/** Applies one object: creates it, takes it over from the manager that installed or edited it, or shares it. */
export async function write(
  context: ApplyContext,
  desired: DesiredObject,
  live: KubeObject | undefined,
  action = writeActionFor(live, context.inventory.get(desired.id), context.owner),
): Promise<KubeObject> {
  const { owner } = context;
  if (!live) return send(context, desired, undefined, { force: false });
  if (action === "conflict") {
    const other = live.metadata.annotations?.[owner.annotation.key] ?? "";
    const message = `it belongs to ${other}, which is the same instance with another inventory; use that inventory namespace to take it over, or use another instance name to keep both`;
    throw new Failure("InstanceConflict", message, { permanent: true });
  }
  if (action === "share") return writeShared(context, desired, live, otherOwners(live, owner));

  const applied = await sendOverDuplicates(context, desired, live);
  const managedFields = adoptedEntries(applied, owner, action === "adopt");
  if (!managedFields || context.dryRun) return applied;
  return send(context, desired, await patchOwnership(context, desired.type, applied, { managedFields }), {
    force: true,
  });
}

/**
 * Applies an object, and takes over a whole list if the merge causes a duplicate. For example, a Service's ports are
 * keyed by number. If someone changed a number, that port would stay beside ours with the same name.
 */
async function sendOverDuplicates(
  context: ApplyContext,
  desired: DesiredObject,
  live: KubeObject,
): Promise<KubeObject> {
  try {
    return await send(context, desired, live, { force: true });
  } catch (error) {
    const lists = hasStatus(error, 422)
      ? error.causes.flatMap(
          ({ field, message }) =>
            (message.startsWith("Duplicate value") && /(\w+)\[\d+\][^[]*$/.exec(field)?.[1]) || [],
        )
      : [];
    const managedFields = withListsTaken(live, context.owner, lists);
    if (!managedFields) throw error;
    return send(context, desired, await patchOwnership(context, desired.type, live, { managedFields }), {
      force: true,
    });
  }
}

async function writeShared(
  context: ApplyContext,
  desired: DesiredObject,
  live: KubeObject,
  others: OtherOwner[],
): Promise<KubeObject> {
  const { owner, inventory } = context;
  const dryRunResult = await send(context, desired, live, { force: true, dryRun: true });
  const fields = conflictingFields(live, dryRunResult, owner);
  if (fields.length === 0) {
    const applied = await send(context, desired, live, { force: true });
    const managedFields = restoredEntries(live, applied, owner);
    return managedFields ? patchOwnership(context, desired.type, applied, { managedFields }) : applied;
  }

  const desiredHash = computeDesiredHash(desired.object, live, owner);
  const conflictingOwners = others.filter((other) => other.desiredHash !== desiredHash);
  const isRepair = isOwnedBy(live, owner) && inventory.get(desired.id)?.hash === desired.hash;
  if (conflictingOwners.length === 0 || isRepair) return send(context, desired, live, { force: true });

  if (live.metadata.annotations?.[owner.desiredHashKey] !== desiredHash) {
    await patchOwnership(context, desired.type, live, {
      annotations: { [owner.desiredHashKey]: desiredHash },
    });
  }
  const names = listSome(conflictingOwners.map(({ name }) => name));
  throw new Failure(
    "OwnershipConflict",
    `it also belongs to the deployment ${names}, which wants different content in ${listSome(fields)}; make the content equal, or remove the object from one of the bundles; if that deployment no longer exists, remove its ${ANNOTATIONS.ownerPrefix.key}* annotation from the object`,
  );
}

/**
 * Sends the apply request. It fails with 409 if the object has changed or was created since it was read, so that no
 * decision is based on an outdated read.
 */
function send(
  { api, owner, dryRun }: ApplyContext,
  desired: DesiredObject,
  live: KubeObject | undefined,
  options: { force: boolean; dryRun?: boolean },
): Promise<KubeObject> {
  const needsDesiredHash =
    live && (otherOwners(live, owner).length > 0 || live.metadata.annotations?.[owner.desiredHashKey]);
  const annotated = withAnnotations(
    live ? withIgnoredFields(desired.object, desired.ignored, live, owner) : desired.object,
    {
      [owner.annotation.key]: owner.annotation.value,
      ...(needsDesiredHash && { [owner.desiredHashKey]: computeDesiredHash(desired.object, live, owner) }),
    },
  );
  const ifAbsent = isOtherKind(desired.id) ? undefined : ONLY_IF_ABSENT;
  annotated.metadata.resourceVersion = live?.metadata.resourceVersion ?? ifAbsent;
  return api.apply(desired.type, annotated, { fieldManager: owner.fieldManager, dryRun, ...options });
}
