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
  members: ClusterState[];
  releases: Releases;
  record: RolloutRecord;
  approvals: string[];
  nowMs: number;
  /** Why no cluster may be updated now. First installs, switches of version and rollbacks go on. */
  halt?: RolloutWait | undefined;
}

/** Why the rollout stands where it does. */
export interface RolloutWait {
  reason: Reason;
  message: string;
  approval?: PendingApproval;
  untilMs?: number | undefined;
}

export interface RolloutPlan {
  record: RolloutRecord;
  /** Each with the assignment that it is to have now. */
  members: ClusterState[];
  /** Undefined once the rollout has done all that it can. */
  wait: RolloutWait | undefined;
}

const MAX_FAILURE_LENGTH = 1000;

/** The next step of a set. It needs nothing but the record and the deployments, so it resumes after a restart or a move. */
export function planRollout(input: RolloutInput): RolloutPlan {
  const { spec, releases, nowMs } = input;
  const step = assignReleases(input);
  const members = step.members.map((member) => ({
    ...member,
    soakRequest:
      isInRollout(member, releases) && !member.isHeld
        ? soakRequest(stageOf(member, spec), step.record, nowMs)
        : undefined,
  }));
  return { ...step, members };
}

function assignReleases(input: RolloutInput): RolloutPlan {
  const { spec, releases, nowMs } = input;
  const opensAtMs = nextOpeningMs(spec.rollout?.windows ?? [], nowMs);
  const record = withFailure(retargeted(input), input);
  const members = input.members.map((member) =>
    reassigned(
      member,
      assignImmediately(member, releases, record, spec.rollout?.rollback ?? false),
      releases,
    ),
  );
  if (record.failure) return { record, members, wait: failureWait(record.failure, input) };
  if (input.halt) return { record, members, wait: input.halt };
  return throughStages({ ...input, record, members }, opensAtMs);
}

/** A newer release starts afresh. A return to the stable one has been through the stages before. */
function retargeted({ record, releases: { target }, spec, nowMs }: RolloutInput): RolloutRecord {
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

function withFailure(
  record: RolloutRecord,
  { members, releases, approvals, nowMs }: RolloutInput,
): RolloutRecord {
  if (record.failure && !approvals.includes(retryId(releases.target.id, record.failure))) return record;
  const failed = members.find(
    (member) =>
      isInRollout(member, releases) &&
      !member.isPaused &&
      !member.isHeld &&
      member.deployment.state === "failed",
  );
  const retries = record.failure ? (record.retries ?? 0) + 1 : record.retries;
  if (!failed) return { ...record, retries, failure: undefined };
  const failure = {
    cluster: failed.name,
    message: failed.deployment.message.slice(0, MAX_FAILURE_LENGTH),
    at: new Date(nowMs).toISOString(),
  };
  // Another try is soaked again, unless the release has been stable.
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
  const outcome = spec.rollout?.rollback ? "is rolled back" : "goes no further";
  return {
    reason: "RolloutFailed",
    message: `release ${target.id} failed in the cluster ${failure.cluster} and ${outcome}: ${failure.message}; ship a fix, or approve another try`,
    approval: { id: retryId(target.id, failure), message: `try release ${target.id} again` },
  };
}

/** What a deployment last reported says nothing about content that it has yet to get. */
function reassigned(
  member: ClusterState,
  assigned: Assignment | undefined,
  releases: Releases,
): ClusterState {
  const digestOf = (assignment: Assignment | undefined): string | undefined =>
    assignment && releases.find(assignment.release)?.specFor(assignment.version, member.labels)?.digest;
  if (digestOf(assigned) === digestOf(member.assigned)) return { ...member, assigned };
  return {
    ...member,
    assigned,
    deployment: {
      state: "unknown",
      reason: "Progressing",
      message: `it is getting release ${assigned?.release ?? ""}`,
    },
  };
}

function throughStages(input: RolloutInput, opensAtMs: number): RolloutPlan {
  const { spec, members, releases, nowMs } = input;
  const { id } = releases.target;
  const { record, due, wait: stageWait } = walkStages(input);
  // Undoing a trial needs no window.
  const allowed = due.filter(
    ({ assigned }) => opensAtMs <= nowMs || (record.stable === id && assigned?.previous),
  );
  // A cluster that went out of reach after an update counts, whichever release that was: the update may be why.
  const unavailable = members.filter(
    ({ assigned, isPaused, isHeld, deployment: status }) =>
      assigned?.previous && !isPaused && !isHeld && !["healthy", "waiting"].includes(status.state),
  );
  const ready = allowed.filter(({ deployment: status }) => status.state !== "unknown");
  const others = ready
    .filter((member) => !unavailable.includes(member))
    .sort(
      (left, right) =>
        Number(right.deployment.state === "healthy") - Number(left.deployment.state === "healthy"),
    );
  const chosen = new Set([
    ...ready.filter((member) => unavailable.includes(member)),
    ...others.slice(0, Math.max(0, maxUnavailable(spec, members.length) - unavailable.length)),
  ]);

  const lost = unavailable
    .filter(({ deployment: status }) => status.state === "unreachable")
    .map(({ name }) => name);
  const wait: RolloutWait | undefined =
    allowed.length < due.length
      ? {
          reason: "Progressing",
          message: `release ${id} waits for the window at ${new Date(opensAtMs).toISOString()}`,
          untilMs: opensAtMs,
        }
      : stageWait && lost.length > 0 && chosen.size === 0 && !stageWait.approval
        ? {
            ...stageWait,
            message: `${stageWait.message}; out of reach since an update, and to be mended or held: ${listSome(lost)}`,
          }
        : stageWait;
  const updated = (member: ClusterState): ClusterState =>
    reassigned(
      member,
      withRollbackTarget({ release: id, version: member.version ?? "" }, member, record),
      releases,
    );
  return {
    record:
      !wait && canMarkStable(input) ? { ...record, stable: id, stableStartedAt: record.startedAt } : record,
    members: members.map((member) => (chosen.has(member) ? updated(member) : member)),
    wait,
  };
}

/** Some cluster runs it in good health, or it changes nothing for any. One that lacks a Bundle is not whole yet. */
function canMarkStable({ members, releases }: RolloutInput): boolean {
  const { target } = releases;
  if (target.document.bundles.some(({ revision }) => !revision)) return false;
  const isNew = members.some(
    (member) => isOutdated(member, releases) || member.assigned?.release === target.id,
  );
  const updatedClusters = members.filter(({ assigned, version = "", labels }) =>
    isNew ? assigned?.release === target.id : target.deployableSpecFor(version, labels),
  );
  return updatedClusters.some(({ deployment: status, isPaused }) => status.state === "healthy" && !isPaused);
}
