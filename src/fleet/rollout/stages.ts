import type { BundleSetSpec, RolloutRecord, Stage } from "../../../schemas/api/bundle-set.ts";
import { shortHash } from "../../base/digest.ts";
import { listSome } from "../../base/failure.ts";
import { selects } from "../selection.ts";
import { type ClusterState, isInRollout, isOutdated } from "./assignment.ts";
import type { RolloutInput, RolloutWait } from "./plan.ts";
import { soakState } from "./soak.ts";

/** No stage can have this name. */
const LAST_STAGE: Stage = { name: "(the rest)", clusterSelector: {} };

interface Reached {
  record: RolloutRecord;
  /** Undefined once every stage is passed. */
  wait: RolloutWait | undefined;
}

export function stagesOf({ rollout }: BundleSetSpec): Stage[] {
  return [...(rollout?.stages ?? []), LAST_STAGE];
}

export function stageOf({ labels }: ClusterState, { rollout }: BundleSetSpec): Stage {
  return rollout?.stages?.find(({ clusterSelector }) => selects(clusterSelector, labels)) ?? LAST_STAGE;
}

/** How far the release has come, and the clusters whose turn it is. */
export function walkStages(input: RolloutInput): Reached & { due: ClusterState[] } {
  const { spec, members, releases } = input;
  const stages = stagesOf(spec);
  const places = new Map(members.map((member) => [member, stages.indexOf(stageOf(member, spec))]));
  const concerned = members.filter(
    (member) => !member.isHeld && (isOutdated(member, releases) || isInRollout(member, releases)),
  );
  const due: ClusterState[] = [];
  let reached: Reached = { record: input.record, wait: undefined };
  for (const [index, stage] of stages.entries()) {
    const now = { ...input, record: reached.record };
    const own = concerned.filter((member) => places.get(member) === index);
    const pending = pendingOf(own, now);
    if (own.length > 0) {
      const wait =
        pending.length > 0 && stage.approval === "Manual" ? approvalWait(stage, "start", now) : undefined;
      if (!wait) due.push(...pending);
      reached = wait ? { ...reached, wait } : evaluateStage(stage, own, pending, now);
    } else if (
      concerned.some((member) => (places.get(member) ?? 0) > index && isOutdated(member, releases))
    ) {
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
function pendingOf(own: ClusterState[], { releases, record }: RolloutInput): ClusterState[] {
  const reachable = own.filter(
    ({ isPaused, isBlocked, deployment: status }) =>
      !isPaused && !isBlocked && status.state !== "unreachable",
  );
  // One that fails already would blame its troubles on the release. It gets that once it is stable, unless no other can try it.
  const wasFailing = ({ deployment: status, assigned }: ClusterState): boolean =>
    status.state === "failed" && assigned?.release === record.stable && !assigned?.previous;
  return (reachable.every(wasFailing) ? reachable : reachable.filter((member) => !wasFailing(member))).filter(
    (member) => isOutdated(member, releases),
  );
}

function approvalWait(
  stage: Stage,
  action: "start" | "skip",
  { record, releases: { target }, approvals }: RolloutInput,
): RolloutWait | undefined {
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
function evaluateStage(
  stage: Stage,
  own: ClusterState[],
  pending: ClusterState[],
  input: RolloutInput,
): Reached {
  const { record, releases, nowMs } = input;
  const waiting = (what: string): RolloutWait => ({
    reason: "Progressing",
    message: `release ${releases.target.id}, stage ${stage.name}: ${what}`,
  });
  const tried = own.filter(
    (member) => !isOutdated(member, releases) && !member.isPaused && member.deployment.state !== "waiting",
  );
  const unhealthy = tried.filter(({ deployment: status }) => status.state !== "healthy");
  const since = record.soak?.stage === stage.name ? record.soak.since : undefined;
  if (pending.length + unhealthy.length > 0) {
    // A deployment that has not reported, as after a move, has not been unhealthy.
    const resetsSoak = [...pending, ...unhealthy].some(
      ({ deployment: status }) => status.state !== "unknown" && status.reason !== "ClusterNotReady",
    );
    const names = listSome([...unhealthy, ...pending].map(({ name }) => name));
    return {
      record: since && resetsSoak ? { ...record, soak: undefined } : record,
      wait: waiting(
        `waiting for ${names}${unhealthy[0] ? `; ${unhealthy[0].name}: ${unhealthy[0].deployment.message}` : ""}`,
      ),
    };
  }
  if (record.passed?.includes(stage.name)) return { record, wait: undefined };
  if (tried.length === 0) {
    const wait = waiting(
      `none of its clusters can be updated now (${listSome(own.map(({ name }) => name))})`,
    );
    const skip = approvalWait(stage, "skip", input);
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
