import type { BundleSetSpec, RolloutRecord, Stage } from "../../../schemas/api/bundle-set.ts";
import { shortHash } from "../../base/digest.ts";
import { listSome } from "../../base/failure.ts";
import { selects } from "../selection.ts";
import { type ClusterState, isInRollout, isOutdated } from "./assignment.ts";
import type { RolloutInput, RolloutWait } from "./plan.ts";
import { soakState } from "./soak.ts";

/** The implicit last stage, for the clusters that no stage selects. A user's stage cannot have this name. */
const LAST_STAGE: Stage = { name: "(the rest)", clusterSelector: {} };

interface StageProgress {
  record: RolloutRecord;
  /** Undefined when every stage has passed. */
  wait: RolloutWait | undefined;
}

export function stagesOf({ rollout }: BundleSetSpec): Stage[] {
  return [...(rollout?.stages ?? []), LAST_STAGE];
}

export function stageOf({ labels }: ClusterState, { rollout }: BundleSetSpec): Stage {
  return rollout?.stages?.find(({ clusterSelector }) => selects(clusterSelector, labels)) ?? LAST_STAGE;
}

/**
 * Goes through the stages in order and stops at the first one that must wait. Returns the updated record, the
 * reason to wait, and the clusters that are due for an update.
 */
export function walkStages(input: RolloutInput): StageProgress & { due: ClusterState[] } {
  const { spec, clusterStates, releases } = input;
  const stages = stagesOf(spec);
  const stageIndexes = new Map(
    clusterStates.map((cluster) => [cluster, stages.indexOf(stageOf(cluster, spec))]),
  );
  // A cluster takes part in the rollout only if the release changes something for it and it is not held.
  const affected = clusterStates.filter(
    (cluster) => !cluster.isHeld && (isOutdated(cluster, releases) || isInRollout(cluster, releases)),
  );
  const due: ClusterState[] = [];
  let progress: StageProgress = { record: input.record, wait: undefined };
  for (const [index, stage] of stages.entries()) {
    const current = { ...input, record: progress.record };
    const stageClusters = affected.filter((cluster) => stageIndexes.get(cluster) === index);
    const pending = updatableClusters(stageClusters, current);
    if (stageClusters.length > 0) {
      const wait =
        pending.length > 0 && stage.approval === "Manual" ? approvalWait(stage, "start", current) : undefined;
      if (!wait) due.push(...pending);
      progress = wait ? { ...progress, wait } : evaluateStage(stage, stageClusters, pending, current);
    } else if (
      affected.some((cluster) => (stageIndexes.get(cluster) ?? 0) > index && isOutdated(cluster, releases))
    ) {
      // This stage has no cluster to update, but a later stage has. Skipping it needs an approval in two cases: its
      // clusters have no deployment yet, as during a rebuild, or it is a Manual stage that selects no cluster.
      const selected = clusterStates.filter((cluster) => stageIndexes.get(cluster) === index);
      const needsSkipApproval =
        selected.length > 0
          ? selected.every(({ assigned, isHeld }) => !assigned && !isHeld)
          : stage.approval === "Manual";
      if (needsSkipApproval) progress = { ...progress, wait: approvalWait(stage, "skip", current) };
    }
    if (progress.wait) break;
  }
  return { ...progress, due };
}

/**
 * Returns the outdated clusters of a stage that can be updated now. Paused, blocked and unreachable clusters are
 * skipped without counting towards `maxUnavailable`, and are updated when they are available again.
 */
function updatableClusters(
  stageClusters: ClusterState[],
  { releases, record }: RolloutInput,
): ClusterState[] {
  const reachable = stageClusters.filter(
    ({ isPaused, isBlocked, deployment }) => !isPaused && !isBlocked && deployment.state !== "unreachable",
  );
  // A cluster that already fails on the stable release would make the new release look broken. It is updated after
  // the new release has become stable, unless the stage has no other cluster to test the release on.
  const wasFailing = ({ deployment, assigned }: ClusterState): boolean =>
    deployment.state === "failed" && assigned?.release === record.stable && !assigned?.previous;
  return (
    reachable.every(wasFailing) ? reachable : reachable.filter((cluster) => !wasFailing(cluster))
  ).filter((cluster) => isOutdated(cluster, releases));
}

function approvalWait(
  stage: Stage,
  action: "start" | "skip",
  { record, releases: { target }, approvals }: RolloutInput,
): RolloutWait | undefined {
  // A rollout that an older kubebundle version started has no number. Its ids stay the same, so its approvals stay
  // valid.
  const id = shortHash(`${action} ${target.id} ${stage.name}${record.rollout ? ` ${record.rollout}` : ""}`);
  if (record.passed?.includes(stage.name) || approvals.includes(id)) return undefined;
  const message = `${action} the stage ${stage.name} of release ${target.id}`;
  const why = action === "skip" ? `, because none of its clusters can be updated now` : "";
  return {
    reason: "ApprovalRequired",
    message: `waiting for approval to ${message}${why}`,
    approval: { id, message },
  };
}

/**
 * A stage passes when at least one of its clusters has been updated, no reachable cluster is left to update, and
 * the updated clusters have been healthy for the soak time.
 */
function evaluateStage(
  stage: Stage,
  stageClusters: ClusterState[],
  pending: ClusterState[],
  input: RolloutInput,
): StageProgress {
  const { record, releases, nowMs } = input;
  const waiting = (what: string): RolloutWait => ({
    reason: "Progressing",
    message: `release ${releases.target.id}, stage ${stage.name}: ${what}`,
  });
  const updated = stageClusters.filter(
    (cluster) =>
      !isOutdated(cluster, releases) && !cluster.isPaused && cluster.deployment.state !== "waiting",
  );
  const unhealthy = updated.filter(({ deployment }) => deployment.state !== "healthy");
  const since = record.soak?.stage === stage.name ? record.soak.since : undefined;
  if (pending.length + unhealthy.length > 0) {
    // A deployment that has not reported yet, for example after a move, is not known to be unhealthy and keeps the
    // soak running.
    const resetsSoak = [...pending, ...unhealthy].some(
      ({ deployment }) => deployment.state !== "unknown" && deployment.reason !== "ClusterNotReady",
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
  if (updated.length === 0) {
    const wait = waiting(
      `none of its clusters can be updated now (${listSome(stageClusters.map(({ name }) => name))})`,
    );
    const skip = approvalWait(stage, "skip", input);
    return {
      record,
      wait:
        stage === LAST_STAGE
          ? wait
          : skip && { ...skip, message: `${wait.message}; wait, or approve skipping this stage` },
    };
  }

  const soak = soakState(stage, updated, record, nowMs);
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
