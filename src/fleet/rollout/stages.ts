import type { BundleSetSpec, RolloutRecord, Stage } from "../../../schemas/api/bundle-set.ts";
import { shortHash } from "../../base/digest.ts";
import { listSome } from "../../base/failure.ts";
import { selects } from "../selection.ts";
import { isBehind, isOnTrial, type Member } from "./assignment.ts";
import type { Situation, Wait } from "./plan.ts";
import { soakState } from "./soak.ts";

/** No stage can have this name. */
const LAST_STAGE: Stage = { name: "(the rest)", clusterSelector: {} };

interface Reached {
  record: RolloutRecord;
  /** Undefined once every stage is passed. */
  wait: Wait | undefined;
}

export function stagesOf({ rollout }: BundleSetSpec): Stage[] {
  return [...(rollout?.stages ?? []), LAST_STAGE];
}

export function stageOf({ labels }: Member, { rollout }: BundleSetSpec): Stage {
  return rollout?.stages?.find(({ clusterSelector }) => selects(clusterSelector, labels)) ?? LAST_STAGE;
}

/** How far the release has come, and the clusters whose turn it is. */
export function walkStages(situation: Situation): Reached & { due: Member[] } {
  const { spec, members, releases } = situation;
  const stages = stagesOf(spec);
  const places = new Map(members.map((member) => [member, stages.indexOf(stageOf(member, spec))]));
  const concerned = members.filter(
    (member) => !member.isHeld && (isBehind(member, releases) || isOnTrial(member, releases)),
  );
  const due: Member[] = [];
  let reached: Reached = { record: situation.record, wait: undefined };
  for (const [index, stage] of stages.entries()) {
    const now = { ...situation, record: reached.record };
    const own = concerned.filter((member) => places.get(member) === index);
    const pending = pendingOf(own, now);
    if (own.length > 0) {
      const wait =
        pending.length > 0 && stage.approval === "Manual" ? approvalWait(stage, "start", now) : undefined;
      if (!wait) due.push(...pending);
      reached = wait ? { ...reached, wait } : proveStage(stage, own, pending, now);
    } else if (concerned.some((member) => (places.get(member) ?? 0) > index && isBehind(member, releases))) {
      const selected = members.filter((member) => places.get(member) === index);
      // Its clusters have yet to come, as during a rebuild. With no cluster at all, only a Manual stage is asked about.
      const isMissing =
        selected.length > 0
          ? selected.every(({ assigned, isHeld }) => !assigned && !isHeld)
          : stage.approval === "Manual";
      if (isMissing) reached = { ...reached, wait: approvalWait(stage, "skip", now) };
    }
    if (reached.wait) break;
  }
  return { ...reached, due };
}

/** The others are passed over, use no budget, and get their turn when they are back. */
function pendingOf(own: Member[], { releases, record }: Situation): Member[] {
  const inReach = own.filter(
    ({ isPaused, isBlocked, standing }) => !isPaused && !isBlocked && standing.state !== "unreachable",
  );
  // One that fails already would blame its troubles on the release. It gets that once it is stable, unless no other can try it.
  const isSick = ({ standing, assigned }: Member): boolean =>
    standing.state === "failed" && assigned?.release === record.stable && !assigned?.previous;
  return (inReach.every(isSick) ? inReach : inReach.filter((member) => !isSick(member))).filter((member) =>
    isBehind(member, releases),
  );
}

function approvalWait(
  stage: Stage,
  action: "start" | "skip",
  { record, releases: { target }, approvals }: Situation,
): Wait | undefined {
  // A rollout that an earlier version of kubebundle began has no number, and keeps the ids that were approved for it.
  const id = shortHash(`${action} ${target.id} ${stage.name}${record.rollout ? ` ${record.rollout}` : ""}`);
  if (record.passed?.includes(stage.name) || approvals.includes(id)) return undefined;
  const message = `${action} the stage ${stage.name} of release ${target.id}`;
  const why = action === "skip" ? `, as none of its clusters can be updated now` : "";
  return {
    reason: "ApprovalRequired",
    message: `waiting for approval to ${message}${why}`,
    approval: { id, message },
  };
}

/** A stage is passed once all its clusters within reach have been healthy for its soak time, and at least one has. */
function proveStage(stage: Stage, own: Member[], pending: Member[], situation: Situation): Reached {
  const { record, releases, nowMs } = situation;
  const waiting = (what: string): Wait => ({
    reason: "Progressing",
    message: `release ${releases.target.id}, stage ${stage.name}: ${what}`,
  });
  const tried = own.filter(
    (member) => !isBehind(member, releases) && !member.isPaused && member.standing.state !== "waiting",
  );
  const unwell = tried.filter(({ standing }) => standing.state !== "healthy");
  const since = record.soak?.stage === stage.name ? record.soak.since : undefined;
  if (pending.length + unwell.length > 0) {
    // A deployment that has not reported, as after a move, has not been unhealthy.
    const isSetback = [...pending, ...unwell].some(
      ({ standing }) => standing.state !== "unknown" && standing.reason !== "ClusterNotReady",
    );
    const names = listSome([...unwell, ...pending].map(({ name }) => name));
    return {
      record: since && isSetback ? { ...record, soak: undefined } : record,
      wait: waiting(
        `waiting for ${names}${unwell[0] ? `; ${unwell[0].name}: ${unwell[0].standing.message}` : ""}`,
      ),
    };
  }
  if (record.passed?.includes(stage.name)) return { record, wait: undefined };
  if (tried.length === 0) {
    const wait = waiting(
      `none of its clusters can be updated now (${listSome(own.map(({ name }) => name))})`,
    );
    const skip = approvalWait(stage, "skip", situation);
    return {
      record,
      wait:
        stage === LAST_STAGE
          ? wait
          : skip && { ...skip, message: `${wait.message}; wait, or approve going on without it` },
    };
  }

  const soak = soakState(stage, tried, record, nowMs);
  if (soak.isOver)
    return {
      record: { ...record, soak: undefined, passed: [...(record.passed ?? []), stage.name] },
      wait: undefined,
    };
  return {
    record: { ...record, soak: { stage: stage.name, since: new Date(soak.sinceMs).toISOString() } },
    wait: { ...waiting(soak.message), untilMs: soak.untilMs },
  };
}
