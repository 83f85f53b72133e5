import type { BundleSet } from "../../schemas/api/bundle-set.ts";
import type { PendingApproval } from "../../schemas/api/resource.ts";
import { Failure, plural } from "../../src/base/failure.ts";
import type { SharedApproval } from "../../src/fleet/rollout/approvals.ts";
import type { ClusterState } from "../../src/fleet/rollout/assignment.ts";
import type { RolloutWait } from "../../src/fleet/rollout/plan.ts";
import type { Summary } from "../../src/fleet/set-status.ts";
import { approveCommand } from "../../src/status/approvals.ts";
import { type ReconcileOutcome, waitingOn } from "../runtime/reconciler.ts";
import type { SetSnapshot } from "./snapshot.ts";

const MAX_PENDING_APPROVALS = 10;
/** The poll interval for a change that causes no event: an error has lasted long enough to count as a failure. */
export const RECHECK_MS = 2000;

/**
 * Returns the pending approvals of a set and of its deployments. One approval on the set covers a deployment's step in
 * every cluster.
 */
export function pendingApprovals(
  waits: RolloutWait[],
  deploymentApprovals: SharedApproval[],
): PendingApproval[] | undefined {
  const all = [
    ...waits.flatMap(({ approval }) => approval ?? []),
    ...deploymentApprovals.map(({ id, message }) => ({ id, message })),
  ];
  return all.length > 0 ? all.slice(0, MAX_PENDING_APPROVALS) : undefined;
}

/** Returns the time until the next change that causes no event, such as the end of a soak. */
export function nextCheckMs(
  clusterStates: ClusterState[],
  { bundleErrors }: SetSnapshot,
  waits: RolloutWait[],
  probeAfterMs: number | undefined,
  nowMs: number,
): number | undefined {
  const isRetrying =
    clusterStates.some(({ deployment }) => deployment.state === "retrying") ||
    bundleErrors.some(({ permanent }) => !permanent);
  const delays = [
    probeAfterMs,
    isRetrying ? RECHECK_MS : undefined,
    ...waits.map(({ untilMs }) => (untilMs ? Math.max(1, untilMs - nowMs) : undefined)),
  ].filter((delayMs) => delayMs !== undefined);
  return delays.length > 0 ? Math.min(...delays) : undefined;
}

export function outcomeOf(
  set: BundleSet,
  waits: RolloutWait[],
  { clusters, worstProblem }: Summary,
  { releases, bundleErrors }: SetSnapshot,
): ReconcileOutcome {
  const decision = waits.find(({ approval }) => approval);
  const message = decision && `${decision.message}: ${approveCommand(set)}`;
  if (message && decision.reason === "RolloutFailed")
    return { kind: "failed", error: new Failure(decision.reason, message, { permanent: true }) };
  if (message) return { kind: "waiting", reason: decision.reason, message };
  const obstacle = bundleErrors[0] ?? waits[0] ?? worstProblem;
  if (obstacle) return waitingOn(obstacle);
  const held = clusters.matched - clusters.updated;
  const summary = `release ${releases.target.id} is healthy in ${plural(clusters.updated, "cluster")}${held > 0 ? `; ${held} more keep a previous release` : ""}`;
  return {
    kind: "ready",
    message: clusters.matched > 0 ? summary : "no Cluster matches spec.clusterSelector",
  };
}
