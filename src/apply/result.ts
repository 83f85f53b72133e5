import { listSome } from "../base/failure.ts";
import type { Remaining } from "./health/progress-deadline.ts";

/** How far an apply or an uninstall has come. */
export interface ApplyResult {
  /** What it waits for. Empty once all is done. */
  pending: string[];
  /** What else a person should know, such as why an object is not waited for, or what blocks one. */
  notes: string[];
  remaining: Remaining;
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
