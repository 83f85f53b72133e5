import type { RolloutRecord } from "../../../schemas/api/bundle-set.ts";
import type { DeploymentState } from "../deployment-state.ts";
import type { Release } from "../release.ts";
import type { Labels } from "../selection.ts";

/** The release that a cluster has. It is stored in the annotations of the cluster's deployment. */
export interface Assignment {
  release: string;
  /** The Kubernetes version for which the release's bundle was chosen. */
  version: string;
  /**
   * The rollback target. It is set when a rollout updates the cluster, and removed when the release is stable and
   * the cluster is healthy. While it is set, the cluster is "in the rollout".
   */
  previous?: Omit<Assignment, "previous"> | undefined;
}

/** The state of a cluster that the set selects. */
export interface ClusterState {
  name: string;
  labels: Labels;
  /** The Kubernetes version of the control plane. Undefined while it is unknown. */
  version: string | undefined;
  isPaused: boolean;
  /** An override with `hold` keeps the cluster on its current release. */
  isHeld: boolean;
  /** An add-on that the target release depends on is not ready in this cluster. */
  isBlocked: boolean;
  /** Undefined before the first install. */
  assigned: Assignment | undefined;
  deployment: DeploymentState;
  /** The soak annotation that the cluster's deployment should have. */
  soakRequest?: string | undefined;
}

export interface Releases {
  /** The release that the set's current spec describes. */
  target: Release;
  /** Returns undefined if the release's ConfigMap no longer exists. */
  find(id: string | undefined): Release | undefined;
}

/** Whether the cluster has the target release and still has a rollback target. */
export function isInRollout({ assigned }: ClusterState, { target }: Releases): boolean {
  return assigned?.release === target.id && assigned.previous !== undefined;
}

/** Whether the target release would change the cluster's deployment. */
export function isOutdated({ labels, version, assigned }: ClusterState, releases: Releases): boolean {
  const targetSpec = version && releases.target.deployableSpecFor(version, labels);
  return Boolean(
    assigned &&
    targetSpec &&
    targetSpec.digest !== releases.find(assigned.release)?.specFor(assigned.version, labels)?.digest,
  );
}

/**
 * Returns a cluster's assignment after the changes that do not wait for stages, windows or `maxUnavailable`: a
 * first install, a switch to the bundle for another Kubernetes version, and a rollback.
 */
export function assignImmediately(
  cluster: ClusterState,
  releases: Releases,
  record: RolloutRecord,
  isRollbackEnabled: boolean,
): Assignment | undefined {
  const { labels, version, assigned, deployment, isHeld } = cluster;
  if (cluster.isPaused || !version) return assigned;
  const stable = releases.find(record.stable);
  const current = releases.find(assigned?.release);
  const targetUnlessFailed = record.failure ? undefined : releases.target;
  const firstDeployable = (...choices: (Release | undefined)[]): Assignment | undefined => {
    const release = choices.find((choice) => choice?.deployableSpecFor(version, labels));
    return release && { release: release.id, version };
  };
  // First install.
  if (!assigned) return firstDeployable(stable, targetUnlessFailed);

  // The cluster's Kubernetes version has changed, and its release has a different bundle, or none, for the new
  // version.
  if (current?.specFor(version, labels)?.digest !== current?.specFor(assigned.version, labels)?.digest) {
    const currentUnlessFailed = current === releases.target ? targetUnlessFailed : current;
    const next = isHeld
      ? firstDeployable(current, stable, targetUnlessFailed)
      : firstDeployable(stable, currentUnlessFailed, targetUnlessFailed);
    // The switch does not wait. But if the new release is not stable, the cluster joins the rollout and can be
    // rolled back.
    return next && next.release !== record.stable
      ? withRollbackTarget(next, cluster, record)
      : (next ?? assigned);
  }
  const unchanged = current ? { ...assigned, version } : assigned;
  if (isHeld) return unchanged;
  const isTargetStable = record.stable === releases.target.id;
  const isSuperseded = assigned.release !== releases.target.id;
  // Roll back if the rollout has failed, or if the cluster fails on a release that a newer target has replaced.
  const shouldRollBack = isSuperseded
    ? deployment.state === "failed" && (isRollbackEnabled || isTargetStable)
    : isRollbackEnabled && record.failure;
  if (assigned.previous && shouldRollBack) {
    const previousRelease = releases.find(assigned.previous.release);
    return (
      firstDeployable(...(isTargetStable && isSuperseded ? [stable] : []), previousRelease, stable) ??
      (previousRelease ? assigned.previous : unchanged)
    );
  }

  // A broken first install does not wait for the rollout. If there is a stable release, a failed install gets that
  // one. If there is none, an install that has never been Ready gets the target release, because it has nothing to
  // lose.
  const isBroken = stable
    ? deployment.state === "failed"
    : !deployment.wasReady && ["failed", "retrying", "progressing"].includes(deployment.state);
  if (
    isBroken &&
    !assigned.previous &&
    assigned.release !== record.stable &&
    !(isTargetStable && record.failure)
  )
    return firstDeployable(stable, targetUnlessFailed) ?? unchanged;

  if (isOutdated(cluster, releases) || !releases.target.deployableSpecFor(version, labels)) return unchanged;
  // The cluster already has the same content as the target release. If it is in a rollout, it keeps its rollback
  // target until the release is stable and the cluster is healthy. Otherwise the rollout would ignore a failed
  // canary.
  const previous = isTargetStable && deployment.state === "healthy" ? undefined : assigned.previous;
  return isTargetStable || previous ? { release: releases.target.id, version, previous } : unchanged;
}

/**
 * Returns `next` with a rollback target: the cluster's current assignment if that is healthy or stable, or else its
 * existing rollback target, or else the stable release.
 */
export function withRollbackTarget(
  next: Assignment,
  { assigned, deployment }: ClusterState,
  { stable }: RolloutRecord,
): Assignment {
  const current = assigned && { release: assigned.release, version: assigned.version };
  const isSafe = deployment.state === "healthy" || assigned?.release === stable;
  return {
    ...next,
    previous: isSafe
      ? current
      : (assigned?.previous ?? (stable ? { release: stable, version: next.version } : current)),
  };
}
