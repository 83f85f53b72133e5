import type { BundleSetSpec, RolloutRecord } from "../../../schemas/api/bundle-set.ts";
import type { Reason } from "../../../schemas/api/reasons.ts";
import type { PendingApproval } from "../../../schemas/api/resource.ts";
import { shortHash } from "../../base/digest.ts";
import { listSome } from "../../base/failure.ts";
import { budgetOf } from "../selection.ts";
import {
  assignAtOnce,
  type Assignment,
  isBehind,
  isOnTrial,
  type Member,
  onTrial,
  type Releases,
} from "./assignment.ts";
import { soakRequest } from "./soak.ts";
import { stageOf, stagesOf, walkStages } from "./stages.ts";
import { nextOpeningMs } from "./windows.ts";

export interface Situation {
  spec: BundleSetSpec;
  members: Member[];
  releases: Releases;
  record: RolloutRecord;
  approvals: string[];
  nowMs: number;
  /** Why no cluster may be updated now. First installs, switches of version and rollbacks go on. */
  halt?: Wait | undefined;
}

/** Why the rollout stands where it does. */
export interface Wait {
  reason: Reason;
  message: string;
  approval?: PendingApproval;
  untilMs?: number | undefined;
}

export interface Step {
  record: RolloutRecord;
  /** Each with the assignment that it is to have now. */
  members: Member[];
  /** Undefined once the rollout has done all that it can. */
  wait: Wait | undefined;
}

const MAX_FAILURE_LENGTH = 1000;

/** The next step of a set. It needs nothing but the record and the deployments, so it resumes after a restart or a move. */
export function nextStep(situation: Situation): Step {
  const { spec, releases, nowMs } = situation;
  const step = assignReleases(situation);
  const members = step.members.map((member) => ({
    ...member,
    soakRequest:
      isOnTrial(member, releases) && !member.isHeld
        ? soakRequest(stageOf(member, spec), step.record, nowMs)
        : undefined,
  }));
  return { ...step, members };
}

function assignReleases(situation: Situation): Step {
  const { spec, releases, nowMs } = situation;
  const opensAtMs = nextOpeningMs(spec.rollout?.windows ?? [], nowMs);
  const record = withFailure(retargeted(situation), situation);
  const members = situation.members.map((member) =>
    reassigned(member, assignAtOnce(member, releases, record, spec.rollout?.rollback ?? false), releases),
  );
  if (record.failure) return { record, members, wait: failureWait(record.failure, situation) };
  if (situation.halt) return { record, members, wait: situation.halt };
  return throughStages({ ...situation, record, members }, opensAtMs);
}

/** A newer release starts afresh. A return to the stable one has been through the stages before. */
function retargeted({ record, releases: { target }, spec, nowMs }: Situation): RolloutRecord {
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
  { members, releases, approvals, nowMs }: Situation,
): RolloutRecord {
  if (record.failure && !approvals.includes(retryId(releases.target.id, record.failure))) return record;
  const failed = members.find(
    (member) =>
      isOnTrial(member, releases) && !member.isPaused && !member.isHeld && member.standing.state === "failed",
  );
  const retries = record.failure ? (record.retries ?? 0) + 1 : record.retries;
  if (!failed) return { ...record, retries, failure: undefined };
  const failure = {
    cluster: failed.name,
    message: failed.standing.message.slice(0, MAX_FAILURE_LENGTH),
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
  { spec, releases: { target } }: Situation,
): Wait {
  const outcome = spec.rollout?.rollback ? "is rolled back" : "goes no further";
  return {
    reason: "RolloutFailed",
    message: `release ${target.id} failed in the cluster ${failure.cluster} and ${outcome}: ${failure.message}; ship a fix, or approve another try`,
    approval: { id: retryId(target.id, failure), message: `try release ${target.id} again` },
  };
}

/** What a deployment last reported says nothing about content that it has yet to get. */
function reassigned(member: Member, assigned: Assignment | undefined, releases: Releases): Member {
  const digestOf = (assignment: Assignment | undefined): string | undefined =>
    assignment && releases.find(assignment.release)?.shareFor(assignment.version, member.labels)?.digest;
  if (digestOf(assigned) === digestOf(member.assigned)) return { ...member, assigned };
  return {
    ...member,
    assigned,
    standing: {
      state: "unknown",
      reason: "Progressing",
      message: `it is getting release ${assigned?.release ?? ""}`,
    },
  };
}

function throughStages(situation: Situation, opensAtMs: number): Step {
  const { spec, members, releases, nowMs } = situation;
  const { id } = releases.target;
  const { record, due, wait: stageWait } = walkStages(situation);
  // Undoing a trial needs no window.
  const allowed = due.filter(
    ({ assigned }) => opensAtMs <= nowMs || (record.stable === id && assigned?.previous),
  );
  // A cluster that went out of reach after an update counts, whichever release that was: the update may be why.
  const unavailable = members.filter(
    ({ assigned, isPaused, isHeld, standing }) =>
      assigned?.previous && !isPaused && !isHeld && !["healthy", "waiting"].includes(standing.state),
  );
  const ready = allowed.filter(({ standing }) => standing.state !== "unknown");
  const others = ready
    .filter((member) => !unavailable.includes(member))
    .sort(
      (left, right) => Number(right.standing.state === "healthy") - Number(left.standing.state === "healthy"),
    );
  const chosen = new Set([
    ...ready.filter((member) => unavailable.includes(member)),
    ...others.slice(0, Math.max(0, budgetOf(spec, members.length) - unavailable.length)),
  ]);

  const lost = unavailable.filter(({ standing }) => standing.state === "unreachable").map(({ name }) => name);
  const wait: Wait | undefined =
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
  const updated = (member: Member): Member =>
    reassigned(member, onTrial({ release: id, version: member.version ?? "" }, member, record), releases);
  return {
    record:
      !wait && isProven(situation) ? { ...record, stable: id, stableStartedAt: record.startedAt } : record,
    members: members.map((member) => (chosen.has(member) ? updated(member) : member)),
    wait,
  };
}

/** Some cluster runs it in good health, or it changes nothing for any. One that lacks a Bundle is not whole yet. */
function isProven({ members, releases }: Situation): boolean {
  const { target } = releases;
  if (target.document.bundles.some(({ revision }) => !revision)) return false;
  const isNew = members.some(
    (member) => isBehind(member, releases) || member.assigned?.release === target.id,
  );
  const witnesses = members.filter(({ assigned, version = "", labels }) =>
    isNew ? assigned?.release === target.id : target.usableShareFor(version, labels),
  );
  return witnesses.some(({ standing, isPaused }) => standing.state === "healthy" && !isPaused);
}
