import type { KubeObject } from "../../../schemas/external/object.ts";
import type { InventoryEntry } from "../../../schemas/stored/inventory.ts";
import { Failure } from "../../base/failure.ts";
import { conditionOf } from "../health/rules.ts";
import { stageOf, waveOf } from "../order.ts";
import { findTakeoverManager } from "../ownership/hand-over.ts";
import { fingerprintOf, isOwnedBy, otherOwners, type Owner } from "../ownership/owner.ts";
import type { DesiredObject } from "../resolve.ts";
import { isExpiringJob } from "./job-ttl.ts";
import type { LiveObject } from "./live-objects.ts";

/**
 * The actions that send the desired content.
 *
 * - `adopt` also takes over the fields of the tool that installed the object.
 * - `share` applies an object that other deployments also own, unless their desired content differs.
 * - `conflict` fails, because the same instance with another inventory owns the object.
 */
export const WRITE_ACTIONS = ["create", "update", "adopt", "share", "conflict"] as const;
export type WriteAction = (typeof WRITE_ACTIONS)[number];

/**
 * - `keep`: the object is as it was applied.
 * - `wait`: the object is terminating, and is created again once it is gone.
 * - `skip`: the object has been handed over, or is a Job that has completed and is gone.
 * - `handOver`: a field manager of `spec.handOver` has written the object.
 * - `protect`: an IfAbsent object exists, so only its prune and owner annotations may change.
 * - `read`: the object must be read, and planned again, when it is due.
 */
export type ObjectAction = WriteAction | "keep" | "wait" | "skip" | "handOver" | "protect" | "read";

export interface ObjectStep {
  action: ObjectAction;
  desired: DesiredObject;
  live: KubeObject | undefined;
  wave: number;
  stage: number;
  /** The inventory already records this content, so a write is a repair and is allowed while new content is blocked. */
  isApplied: boolean;
  /** A Job with a TTL has just completed. The inventory must record that before the Job gets its TTL. */
  completesJob: boolean;
}

/** Decides what one object needs. */
export function planObject(
  desired: DesiredObject,
  found: LiveObject,
  entry: InventoryEntry | undefined,
  owner: Owner,
): ObjectStep {
  const live = found instanceof Failure ? undefined : found;
  const isApplied = entry?.hash === desired.hash;
  const completesJob =
    live !== undefined &&
    isApplied &&
    isExpiringJob(desired) &&
    !entry.completed &&
    conditionOf(live, "Complete")?.status === "True";
  const decide = (): ObjectAction => {
    if (entry?.handedOver) return "skip";
    if (found instanceof Failure) return "read";
    if (live && findTakeoverManager(live, desired.handOverTo)) return "handOver";
    if (isApplied && entry.completed && (!live || live.metadata.deletionTimestamp)) return "skip";
    if (!live) return "create";
    if (live.metadata.deletionTimestamp) return "wait";
    if (isApplied && !completesJob && entry.fingerprint === fingerprintOf(live, owner)) return "keep";
    return desired.mode === "IfAbsent" ? "protect" : writeActionFor(live, entry, owner);
  };
  const position = { wave: waveOf(desired), stage: stageOf(desired.id) };
  return { action: decide(), desired, live, ...position, isApplied, completesJob };
}

export function writeActionFor(
  live: KubeObject | undefined,
  entry: InventoryEntry | undefined,
  owner: Owner,
): WriteAction {
  if (!live) return "create";
  const isOwned = isOwnedBy(live, owner);
  if (!isOwned && live.metadata.annotations?.[owner.annotation.key] !== undefined) return "conflict";
  if (otherOwners(live, owner).length > 0) return "share";
  return isOwned && entry?.uid !== undefined ? "update" : "adopt";
}

export function isWriteAction(action: ObjectAction): action is WriteAction {
  return (WRITE_ACTIONS as readonly string[]).includes(action);
}
