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

/** How many requests one deployment has under way at a time. */
export const PARALLEL_REQUESTS = 16;

export interface Change {
  id: ObjectId;
  action: "created" | "updated" | "adopted" | "repaired" | "deleted" | "released" | "handed over";
  /** For a repair, the field managers whose edits were undone, where that is known. */
  by?: string | undefined;
}

/** What one reconcile of one instance knows of its target cluster. */
export interface ApplyContext {
  api: KubeApi;
  discovery: Discovery;
  owner: Owner;
  inventory: Inventory;
  /** The objects that this reconcile has applied or found unchanged, by `idKey`. */
  live: Map<string, KubeObject>;
  /** What this reconcile has changed so far. */
  changes: Change[];
  /** Watches these objects, and no others, for drift. Commands watch nothing. */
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

export interface ObjectFailure {
  id: ObjectId;
  failure: Failure;
}

/** An error that concerns one object becomes a value, so that the others go on. Any other is thrown again. */
export function asObjectFailure(id: ObjectId, error: unknown): ObjectFailure {
  if (abortsReconcile(error) || !(error instanceof Failure)) throw error;
  return { id, failure: error };
}

/** One failure for several objects. An API error takes `reason`; a more exact one keeps its own. */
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

/** Runs a read-then-write again when the object changed in between, as its own controller often makes it. */
export async function retryingConflicts<T>(work: (attempt: number) => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await work(attempt);
    } catch (error) {
      if (attempt === 5 || !hasStatus(error, 409)) throw error;
    }
  }
}
