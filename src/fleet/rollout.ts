import type { BundleSetSpec, RolloutRecord, Stage } from "../../schemas/bundle-set.ts";
import { durationMs } from "../../schemas/duration.ts";
import type { Reason } from "../../schemas/reasons.ts";
import type { PendingApproval } from "../../schemas/resource.ts";
import { shortHash } from "../digest.ts";
import { listSome } from "../failure.ts";
import {
  type Assignment,
  assignAtOnce,
  isBehind,
  isOnTrial,
  type Member,
  type Releases,
} from "./assignment.ts";
import { budgetOf, selects } from "./selection.ts";
import { nextOpeningMs } from "./windows.ts";

export interface Situation {
  spec: BundleSetSpec;
  members: Member[];
  releases: Releases;
  record: RolloutRecord;
  approvals: string[];
  nowMs: number;
}

/** Why the rollout stands where it does. */
export interface Wait {
  reason: Reason;
  message: string;
  approval?: PendingApproval;
  untilMs?: number;
}

export interface Step {
  record: RolloutRecord;
  /** Each with the assignment that it is to have now. */
  members: Member[];
  /** Undefined once the rollout has done all that it can. */
  wait: Wait | undefined;
}

/** No stage can have this name. */
const LAST_STAGE: Stage = { name: "(the rest)", clusterSelector: {} };
const MAX_FAILURE_LENGTH = 1000;

/** The next step of a set. It needs nothing but the record and the deployments, so it resumes after a restart or a move. */
export function nextStep(situation: Situation): Step {
  const { spec, releases, nowMs } = situation;
  const opensAtMs = nextOpeningMs(spec.rollout?.windows ?? [], nowMs);
  const record = withFailure(retargeted(situation), situation);
  const members = situation.members.map((member) =>
    reassigned(member, assignAtOnce(member, releases, record, spec.rollout?.rollback ?? false), releases),
  );
  if (record.failure) return { record, members, wait: failureWait(record.failure, situation) };
  return throughStages({ ...situation, record, members }, opensAtMs);
}

function stagesOf({ rollout }: BundleSetSpec): Stage[] {
  return [...(rollout?.stages ?? []), LAST_STAGE];
}

/** A newer release starts afresh. A return to the stable one has been through the stages before. */
function retargeted({ record, releases: { target }, spec }: Situation): RolloutRecord {
  if (record.target === target.id) return record;
  const passed = target.id === record.stable ? stagesOf(spec).map(({ name }) => name) : undefined;
  return { version: 1, target: target.id, stable: record.stable, passed };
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
  if (!failed) return { ...record, failure: undefined };
  const failure = {
    cluster: failed.name,
    message: failed.standing.message.slice(0, MAX_FAILURE_LENGTH),
    at: new Date(nowMs).toISOString(),
  };
  return { ...record, soak: undefined, failure };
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
  const { spec, members, releases } = situation;
  const stages = stagesOf(spec);
  const concerned = members.filter(
    (member) => !member.isHeld && (isBehind(member, releases) || isOnTrial(member, releases)),
  );
  let { record } = situation;
  const due: Member[] = [];
  let wait: Wait | undefined;
  for (const stage of stages) {
    const own = concerned.filter(
      ({ labels }) => stages.find(({ clusterSelector }) => selects(clusterSelector, labels)) === stage,
    );
    if (own.length === 0) continue;
    const pending = own.filter((member) => isBehind(member, releases) && !isOutOfReach(member));
    wait = pending.length > 0 ? approvalWait(stage, { ...situation, record }) : undefined;
    if (wait) break;
    due.push(...pending);
    ({ record, wait } = proveStage(stage, own, pending, { ...situation, record }));
    if (wait) break;
  }

  const canStart = opensAtMs <= situation.nowMs;
  if (due.length > 0 && !canStart)
    wait = {
      reason: "Progressing",
      message: `release ${releases.target.id} waits for the window at ${new Date(opensAtMs).toISOString()}`,
      untilMs: opensAtMs,
    };
  const chosen = new Set(canStart ? withinBudget(due, concerned, situation) : []);
  return {
    record: !wait && isProven(situation) ? { ...record, stable: releases.target.id } : record,
    members: members.map((member) =>
      chosen.has(member) ? reassigned(member, toTarget(member, situation), releases) : member,
    ),
    wait,
  };
}

/** Such a cluster is passed over and uses no budget. It gets its turn when it is back. */
function isOutOfReach({ isPaused, isBlocked, standing }: Member): boolean {
  return isPaused || isBlocked || standing.state === "unreachable";
}

function approvalWait(
  stage: Stage,
  { record, releases: { target }, approvals }: Situation,
): Wait | undefined {
  const id = shortHash(`stage ${target.id} ${stage.name}`);
  if (stage.approval !== "Manual" || record.passed?.includes(stage.name) || approvals.includes(id))
    return undefined;
  const message = `start the stage ${stage.name} of release ${target.id}`;
  return {
    reason: "ApprovalRequired",
    message: `waiting for approval to ${message}`,
    approval: { id, message },
  };
}

/** A stage is passed once all its clusters within reach have been healthy for its soak time, and at least one has. */
function proveStage(
  stage: Stage,
  own: Member[],
  pending: Member[],
  { record, releases, nowMs }: Situation,
): Pick<Step, "record" | "wait"> {
  const waiting = (what: string): Wait => ({
    reason: "Progressing",
    message: `release ${releases.target.id}, stage ${stage.name}: ${what}`,
  });
  const tried = own.filter(
    (member) => !isBehind(member, releases) && !member.isPaused && member.standing.state !== "waiting",
  );
  const unwell = tried.filter(({ standing }) => standing.state !== "healthy");
  const isPassed = record.passed?.includes(stage.name) ?? false;
  const since = record.soak?.stage === stage.name ? record.soak.since : undefined;
  if (pending.length + unwell.length > 0) {
    // A deployment that has not reported, as after a move, has not been unhealthy.
    const isSetback =
      since &&
      unwell.some(({ standing }) => standing.state !== "unknown" && standing.reason !== "ClusterNotReady");
    const names = listSome([...unwell, ...pending].map(({ name }) => name));
    return {
      record: isSetback ? { ...record, soak: undefined } : record,
      wait: waiting(
        `waiting for ${names}${unwell[0] ? `; ${unwell[0].name}: ${unwell[0].standing.message}` : ""}`,
      ),
    };
  }
  if (isPassed) return { record, wait: undefined };
  if (tried.length === 0)
    return {
      record,
      wait: waiting(
        `none of its clusters can be updated now (${listSome(own.map(({ name }) => name))}); to go on without them, hold them in spec.overrides`,
      ),
    };

  const untilMs = (since ? Date.parse(since) : nowMs) + durationMs(stage.soak ?? "");
  if (untilMs <= nowMs)
    return {
      record: { ...record, soak: undefined, passed: [...(record.passed ?? []), stage.name] },
      wait: undefined,
    };
  return {
    record: { ...record, soak: { stage: stage.name, since: since ?? new Date(nowMs).toISOString() } },
    wait: { ...waiting(`soaking until ${new Date(untilMs).toISOString()}`), untilMs },
  };
}

/** A cluster that went out of reach after its update counts: the update may be why. */
function withinBudget(
  due: Member[],
  concerned: Member[],
  { spec, members, releases, record }: Situation,
): Member[] {
  const unavailable = concerned.filter(
    (member) =>
      isOnTrial(member, releases) &&
      !member.isPaused &&
      !["healthy", "waiting"].includes(member.standing.state),
  );
  // First those that an unfinished release has left unwell, and last those with troubles of their own.
  const turnOf = ({ standing, assigned }: Member): number =>
    standing.state === "healthy" ? 1 : assigned?.release === record.stable ? 2 : 0;
  return due
    .filter(({ standing }) => standing.state !== "unknown")
    .sort((left, right) => turnOf(left) - turnOf(right))
    .slice(0, Math.max(0, budgetOf(spec, members.length) - unavailable.length));
}

function toTarget({ assigned, standing, version = "" }: Member, { releases, record }: Situation): Assignment {
  const isGood = standing.state === "healthy" || assigned?.release === record.stable;
  return {
    release: releases.target.id,
    version,
    previous: isGood ? assigned?.release : (assigned?.previous ?? record.stable ?? assigned?.release),
  };
}

/** Some cluster runs it in good health. If it changes something only for held clusters, it has been tried nowhere. */
function isProven({ members, releases }: Situation): boolean {
  const healthy = members.filter(
    (member) => member.standing.state === "healthy" && !member.isPaused && !isBehind(member, releases),
  );
  const isNew = members.some((member) => isBehind(member, releases));
  return healthy.some(
    ({ assigned, version = "", labels }) =>
      assigned?.release === releases.target.id || (!isNew && releases.target.usableShareFor(version, labels)),
  );
}
