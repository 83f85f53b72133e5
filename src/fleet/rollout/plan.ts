// Plans the next step of a set's rollout, as a pure function:
// - The rollout record is updated for a new target release, a failure or an approved retry.
// - `assignment.ts` makes the changes that never wait: first installs, Kubernetes version switches and rollbacks.
// - `stages.ts` finds the clusters that are due for an update, after approvals and soaks (`soak.ts`).
// - The windows (`windows.ts`) and `maxUnavailable` limit which of those clusters are updated now.
// - When nothing is left to wait for, the target release becomes the stable release.

import type { BundleSetSpec, RolloutRecord } from "../../../schemas/api/bundle-set.ts";
import type { Reason } from "../../../schemas/api/reasons.ts";
import type { PendingApproval } from "../../../schemas/api/resource.ts";
import { shortHash } from "../../base/digest.ts";
import { listSome } from "../../base/failure.ts";
import { maxUnavailable } from "../selection.ts";
import {
  assignImmediately,
  type Assignment,
  type ClusterState,
  isInRollout,
  isOutdated,
  type Releases,
  withRollbackTarget,
} from "./assignment.ts";
import { soakRequest } from "./soak.ts";
import { stageOf, stagesOf, walkStages } from "./stages.ts";
import { nextOpeningMs } from "./windows.ts";

export interface RolloutInput {
  spec: BundleSetSpec;
  clusterStates: ClusterState[];
  releases: Releases;
  record: RolloutRecord;
  /** The ids that the user has approved. */
  approvals: string[];
  nowMs: number;
  /** Why no cluster may be updated now. First installs, version switches and rollbacks still happen. */
  halt?: RolloutWait | undefined;
}

/** What the rollout is waiting for. */
export interface RolloutWait {
  reason: Reason;
  message: string;
  approval?: PendingApproval;
  untilMs?: number | undefined;
}

export interface RolloutPlan {
  record: RolloutRecord;
  /** The clusters, each with the assignment that it should have now. */
  clusterStates: ClusterState[];
  /** Undefined when the rollout has nothing left to do. */
  wait: RolloutWait | undefined;
}

const MAX_FAILURE_LENGTH = 1000;

/**
 * Plans the next step of a set's rollout. All state is in the record and the deployments, so a rollout continues
 * after a restart or a move.
 */
export function planRollout(input: RolloutInput): RolloutPlan {
  const { spec, releases, nowMs } = input;
  const plan = assignReleases(input);
  const clusterStates = plan.clusterStates.map((cluster) => ({
    ...cluster,
    soakRequest:
      isInRollout(cluster, releases) && !cluster.isHeld
        ? soakRequest(stageOf(cluster, spec), plan.record, nowMs)
        : undefined,
  }));
  return { ...plan, clusterStates };
}

function assignReleases(input: RolloutInput): RolloutPlan {
  const { spec, releases, nowMs } = input;
  const opensAtMs = nextOpeningMs(spec.rollout?.windows ?? [], nowMs);
  const record = withFailure(recordForTarget(input), input);
  const clusterStates = input.clusterStates.map((cluster) =>
    withAssignment(
      cluster,
      assignImmediately(cluster, releases, record, spec.rollout?.rollback ?? false),
      releases,
    ),
  );
  if (record.failure) return { record, clusterStates, wait: failureWait(record.failure, input) };
  if (input.halt) return { record, clusterStates, wait: input.halt };
  return updateDueClusters({ ...input, record, clusterStates }, opensAtMs);
}

/**
 * Starts a new record if the target release has changed. If the new target is the stable release, all stages count
 * as passed, because that release has been through them before.
 */
function recordForTarget({ record, releases: { target }, spec, nowMs }: RolloutInput): RolloutRecord {
  if (record.target === target.id) return record;
  const passed = target.id === record.stable ? stagesOf(spec).map(({ name }) => name) : undefined;
  return {
    version: 1,
    target: target.id,
    stable: record.stable,
    stableStartedAt: record.stableStartedAt,
    startedAt: new Date(nowMs).toISOString(),
    rollout: (record.rollout ?? 0) + 1,
    passed,
  };
}

function retryId(release: string, { at }: { at: string }): string {
  return shortHash(`retry ${release} ${at}`);
}

/** Records the first failed cluster in the rollout. A recorded failure stays until the user approves a retry. */
function withFailure(
  record: RolloutRecord,
  { clusterStates, releases, approvals, nowMs }: RolloutInput,
): RolloutRecord {
  if (record.failure && !approvals.includes(retryId(releases.target.id, record.failure))) return record;
  const failed = clusterStates.find(
    (cluster) =>
      isInRollout(cluster, releases) &&
      !cluster.isPaused &&
      !cluster.isHeld &&
      cluster.deployment.state === "failed",
  );
  const retries = record.failure ? (record.retries ?? 0) + 1 : record.retries;
  if (!failed) return { ...record, retries, failure: undefined };
  const failure = {
    cluster: failed.name,
    message: failed.deployment.message.slice(0, MAX_FAILURE_LENGTH),
    at: new Date(nowMs).toISOString(),
  };
  // A retry must pass the stages and their soaks again, unless the target is already the stable release.
  return {
    ...record,
    retries,
    soak: undefined,
    passed: record.stable === record.target ? record.passed : undefined,
    failure,
  };
}

function failureWait(
  failure: NonNullable<RolloutRecord["failure"]>,
  { spec, releases: { target } }: RolloutInput,
): RolloutWait {
  const outcome = spec.rollout?.rollback ? "is rolled back" : "is stopped";
  return {
    reason: "RolloutFailed",
    message: `release ${target.id} failed in the cluster ${failure.cluster} and ${outcome}: ${failure.message}; publish a fix, or approve a retry`,
    approval: { id: retryId(target.id, failure), message: `try release ${target.id} again` },
  };
}

/**
 * Sets a cluster's assignment. If that changes the deployment, its state becomes unknown: its status is for the old
 * spec.
 */
function withAssignment(
  cluster: ClusterState,
  assigned: Assignment | undefined,
  releases: Releases,
): ClusterState {
  const digestOf = (assignment: Assignment | undefined): string | undefined =>
    assignment && releases.find(assignment.release)?.specFor(assignment.version, cluster.labels)?.digest;
  if (digestOf(assigned) === digestOf(cluster.assigned)) return { ...cluster, assigned };
  return {
    ...cluster,
    assigned,
    deployment: {
      state: "unknown",
      reason: "Progressing",
      message: `updating to release ${assigned?.release ?? ""}`,
    },
  };
}

/** Updates the clusters that are due, as far as the windows and `maxUnavailable` allow. */
function updateDueClusters(input: RolloutInput, opensAtMs: number): RolloutPlan {
  const { spec, clusterStates, releases, nowMs } = input;
  const { id } = releases.target;
  const { record, due, wait: stageWait } = walkStages(input);
  // Returning a cluster from an unfinished rollout to the stable release does not wait for a window.
  const allowed = due.filter(
    ({ assigned }) => opensAtMs <= nowMs || (record.stable === id && assigned?.previous),
  );
  // A cluster that became unreachable after an update to any release counts as unavailable, because the update may
  // be the cause.
  const unavailable = clusterStates.filter(
    ({ assigned, isPaused, isHeld, deployment }) =>
      assigned?.previous && !isPaused && !isHeld && !["healthy", "waiting"].includes(deployment.state),
  );
  const reported = allowed.filter(({ deployment }) => deployment.state !== "unknown");
  // Updating a cluster that is already unavailable does not count towards `maxUnavailable`. Of the others, healthy
  // clusters are updated first.
  const others = reported
    .filter((cluster) => !unavailable.includes(cluster))
    .sort(
      (left, right) =>
        Number(right.deployment.state === "healthy") - Number(left.deployment.state === "healthy"),
    );
  const chosen = new Set([
    ...reported.filter((cluster) => unavailable.includes(cluster)),
    ...others.slice(0, Math.max(0, maxUnavailable(spec, clusterStates.length) - unavailable.length)),
  ]);

  const unreachable = unavailable
    .filter(({ deployment }) => deployment.state === "unreachable")
    .map(({ name }) => name);
  let wait = stageWait;
  if (allowed.length < due.length) {
    const message = `release ${id} is waiting for the window at ${new Date(opensAtMs).toISOString()}`;
    wait = { reason: "Progressing", message, untilMs: opensAtMs };
  } else if (wait && !wait.approval && chosen.size === 0 && unreachable.length > 0) {
    const message = `${wait.message}; unreachable since their update: ${listSome(unreachable)}. Fix the connection, or skip them with overrides[].hold`;
    wait = { ...wait, message };
  }
  const withTargetRelease = (cluster: ClusterState): ClusterState =>
    withAssignment(
      cluster,
      withRollbackTarget({ release: id, version: cluster.version ?? "" }, cluster, record),
      releases,
    );
  return {
    record:
      !wait && canMarkStable(input) ? { ...record, stable: id, stableStartedAt: record.startedAt } : record,
    clusterStates: clusterStates.map((cluster) =>
      chosen.has(cluster) ? withTargetRelease(cluster) : cluster,
    ),
    wait,
  };
}

/**
 * Whether the target release can become stable. Every one of its Bundles must have an artifact, and at least one
 * cluster must be healthy on it. If the release changes nothing for any cluster, any healthy cluster that it
 * supports counts.
 */
function canMarkStable({ clusterStates, releases }: RolloutInput): boolean {
  const { target } = releases;
  if (target.document.bundles.some(({ revision }) => !revision)) return false;
  const affectsClusters = clusterStates.some(
    (cluster) => isOutdated(cluster, releases) || cluster.assigned?.release === target.id,
  );
  const updatedClusters = clusterStates.filter(({ assigned, version = "", labels }) =>
    affectsClusters ? assigned?.release === target.id : target.deployableSpecFor(version, labels),
  );
  return updatedClusters.some(({ deployment, isPaused }) => deployment.state === "healthy" && !isPaused);
}
