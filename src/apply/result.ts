import { listSome } from "../base/failure.ts";
import type { RemainingWork } from "./health/progress-deadline.ts";

/** The progress of an apply or an uninstall. */
export interface ApplyResult {
  /** Describes what is still pending. Empty when everything is done. */
  pending: string[];
  /** Further information for the user, such as why an object's health is ignored, or what blocks an object. */
  notes: string[];
  remaining: RemainingWork;
  availablePods?: number;
  /** Every object is applied and exists, and some are not healthy. */
  awaitsOnlyHealth?: boolean;
  /** A DaemonSet counts as healthy only for as long as some nodes are new. */
  hasJoiningNodes?: boolean;
  /** Old objects are kept for old nodes or for another deployment, and a later reconcile will prune them. */
  hasRetainedObjects?: boolean;
}

export function describeWait({ pending, notes }: Pick<ApplyResult, "pending" | "notes">): string {
  return [listSome(pending), ...notes.slice(0, 3)].join("; ");
}
