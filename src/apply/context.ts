// This folder holds the operations on a target cluster: applying objects in stages (`object/`), ownership, Helm hooks,
// health and pruning. `src/deploy/` plans them and calls them in order. They all work on an `ApplyContext`.
import type { Reason } from "../../schemas/api/reasons.ts";
import { describeId, type KubeObject, type ObjectId } from "../../schemas/external/object.ts";
import { Failure, listSome } from "../base/failure.ts";
import { abortsReconcile, hasStatus } from "../kube/api-error.ts";
import type { KubeApi } from "../kube/client.ts";
import type { Discovery } from "../kube/discovery.ts";
import { Inventory } from "./inventory.ts";
import type { Owner } from "./ownership/owner.ts";
import type { DesiredObject } from "./resolve.ts";

/** The maximum number of concurrent requests for one deployment. */
export const PARALLEL_REQUESTS = 16;

export interface Change {
  id: ObjectId;
  action: "created" | "updated" | "adopted" | "repaired" | "deleted" | "released" | "handed over";
  /** For a repair, the field managers whose edits were reverted, if they are known. */
  by?: string | undefined;
}

/** The state of one reconcile of one instance in its target cluster. */
export interface ApplyContext {
  api: KubeApi;
  discovery: Discovery;
  owner: Owner;
  inventory: Inventory;
  /** The objects that this reconcile has applied or found unchanged, by `idKey`. */
  live: Map<string, KubeObject>;
  /** What this reconcile has changed so far. */
  changes: Change[];
  /** Commands print each change at once, so that an interrupted run leaves a record. */
  onChange?: (change: Change) => void;
  /** Replaces the set of objects that are watched for drift. Commands do not set this. */
  watch?: (objects: DesiredObject[]) => void;
  /** Applies are sent as dry runs, and changes of ownership are not sent at all. */
  dryRun?: boolean;
}

export async function openApplyContext(
  { api, discovery }: Pick<ApplyContext, "api" | "discovery">,
  owner: Owner,
  { isController = false } = {},
): Promise<ApplyContext> {
  const inventory = await Inventory.load(api, owner, { isController });
  return { api, discovery, owner, inventory, live: new Map(), changes: [] };
}

export function recordChange({ changes, onChange }: ApplyContext, change: Change): void {
  changes.push(change);
  onChange?.(change);
}

export interface ObjectFailure {
  id: ObjectId;
  failure: Failure;
}

/**
 * Returns an error that concerns only one object as a value, so that the other objects continue. Rethrows any other
 * error.
 */
export function asObjectFailure(id: ObjectId, error: unknown): ObjectFailure {
  if (abortsReconcile(error) || !(error instanceof Failure)) throw error;
  return { id, failure: error };
}

/**
 * Combines the failures of several objects. `reason` replaces a generic ClusterError; a more specific reason is kept.
 */
export function combineFailures(failures: ObjectFailure[], reason: Reason): Failure {
  const first = failures[0]?.failure;
  const lines = failures.map(({ id, failure }) => `${describeId(id)}: ${failure.message}`);
  return new Failure(
    !first || first.reason === "ClusterError" ? reason : first.reason,
    listSome(lines, 5, "\n"),
    {
      permanent: failures.every(({ failure }) => failure.permanent),
    },
  );
}

/**
 * Retries a read followed by a write after a 409. Conflicts are common, because the object's own controller writes it
 * too.
 */
export async function retryOnConflict<T>(work: (attempt: number) => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await work(attempt);
    } catch (error) {
      if (attempt === 5 || !hasStatus(error, 409)) throw error;
    }
  }
}
