import type { BundleDeployment } from "../../../../schemas/api/bundle-deployment.ts";
import { machineHookOf } from "../../../../src/apply/annotations.ts";
import type { ApplyResult } from "../../../../src/apply/result.ts";
import { listSome, plural } from "../../../../src/base/failure.ts";
import type { ReconcileOutcome } from "../../../runtime/reconciler.ts";
import type { LoadedRevision } from "../../desired-state.ts";
import { appliedStatus, type StatusFields } from "../../status.ts";
import { isSoaking, SOAK_RECHECK_MS } from "../readiness.ts";

/**
 * The poll interval for changes that no watch reports: retained objects can be pruned, or a node stops counting as new.
 */
const SLOW_RECHECK_MS = 30_000;

export function statusAfterApply(
  deployment: BundleDeployment,
  loaded: LoadedRevision,
  healthy: boolean,
): StatusFields {
  const machineHooks = loaded.desired.machineJobs.flatMap((request) => machineHookOf(request) ?? []);
  return {
    ...appliedStatus(deployment, loaded, healthy),
    machineHooks: machineHooks.length > 0 ? machineHooks : undefined,
  };
}

export function readyOutcome(
  deployment: BundleDeployment,
  { revision, desired, warnings }: LoadedRevision,
  { notes, hasRetainedObjects, hasJoiningNodes }: ApplyResult,
  soakNotes: string[],
): ReconcileOutcome {
  const hasUnusedHooks = desired.machineJobs.length > 0 && !deployment.spec.target.cluster;
  const unusedHooks = hasUnusedHooks
    ? ["the bundle's Machine hooks never run, because the target is not a Cluster"]
    : [];
  const lines = [
    `applied revision ${revision} (${plural(desired.objects.length, "object")})`,
    ...soakNotes,
    ...notes,
    ...[...unusedHooks, ...warnings].map((warning) => `warning: ${warning}`),
  ];
  const slowPollMs = hasRetainedObjects || hasJoiningNodes ? SLOW_RECHECK_MS : undefined;
  return {
    kind: "ready",
    message: listSome(lines, 4, "; "),
    pollMs: isSoaking(deployment) ? SOAK_RECHECK_MS : slowPollMs,
  };
}
