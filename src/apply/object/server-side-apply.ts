import { ANNOTATIONS } from "../../../schemas/api/annotations.ts";
import type { KubeObject } from "../../../schemas/external/object.ts";
import { Failure, listSome } from "../../base/failure.ts";
import { hasStatus } from "../../kube/api-error.ts";
import type { Session } from "../context.ts";
import { withAnnotations } from "../normalize.ts";
import { adoptedEntries, withListsTaken } from "../ownership/adoption.ts";
import { disagreements, restoredEntries, wishFor } from "../ownership/co-ownership.ts";
import { patchOwnership } from "../ownership/managed-fields.ts";
import { isOwnedBy, type OtherOwner, otherOwners } from "../ownership/owner.ts";
import type { Wanted } from "../resolve.ts";
import { leavingAlone } from "./ignore-fields.ts";

/** Applies one object: creates it, takes it from whoever installed or edited it, or shares it. */
export async function write(
  session: Session,
  wanted: Wanted,
  live: KubeObject | undefined,
): Promise<KubeObject> {
  const { owner, inventory } = session;
  // Unforced, so that one made by another deployment in the meantime is a conflict and is read again.
  if (!live) return send(session, wanted, undefined, { force: false });

  const namesake = live.metadata.annotations?.[owner.annotation.key];
  if (namesake !== undefined && namesake !== owner.annotation.value) {
    const message = `it belongs to ${namesake}, the same instance with another inventory; to take it over, use that inventory namespace; to keep both, another instance`;
    throw new Failure("InstanceConflict", message, { permanent: true });
  }
  const others = otherOwners(live, owner);
  if (others.length > 0) return writeShared(session, wanted, live, others);

  const applied = await sendOverDuplicates(session, wanted, live);
  const isFirstTime = !isOwnedBy(live, owner) || inventory.get(wanted.id)?.uid === undefined;
  const managedFields = adoptedEntries(applied, owner, isFirstTime);
  if (!managedFields) return applied;
  return send(session, wanted, await patchOwnership(session, wanted.type, applied, { managedFields }), {
    force: true,
  });
}

/** A Service's ports are keyed by number, so one whose number someone changed would stay beside ours, under the same name. */
async function sendOverDuplicates(session: Session, wanted: Wanted, live: KubeObject): Promise<KubeObject> {
  try {
    return await send(session, wanted, live, { force: true });
  } catch (error) {
    const lists = hasStatus(error, 422)
      ? error.causes.flatMap(
          ({ field, message }) =>
            (message.startsWith("Duplicate value") && /(\w+)\[\d+\][^[]*$/.exec(field)?.[1]) || [],
        )
      : [];
    const managedFields = withListsTaken(live, session.owner, lists);
    if (!managedFields) throw error;
    return send(session, wanted, await patchOwnership(session, wanted.type, live, { managedFields }), {
      force: true,
    });
  }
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

  const wish = wishFor(wanted.object, live, owner);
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
      ...(statesWish && { [owner.wishKey]: wishFor(wanted.object, live, owner) }),
    },
  );
  marked.metadata.resourceVersion = live?.metadata.resourceVersion;
  return api.apply(wanted.type, marked, { fieldManager: owner.fieldManager, ...options });
}
