import type { RolloutRecord } from "../../../schemas/api/bundle-set.ts";
import type { DeploymentState } from "../deployment-state.ts";
import type { Release } from "../release.ts";
import type { Labels } from "../selection.ts";

/** Which release a cluster has. It is kept in the annotations of its deployment. */
export interface Assignment {
  release: string;
  /** The Kubernetes version for which the release's bundle was chosen. */
  version: string;
  /** Present while the cluster is on trial: a rollout gave it this release, which is not yet stable and healthy there. */
  previous?: Omit<Assignment, "previous"> | undefined;
}

/** A selected cluster. */
export interface ClusterState {
  name: string;
  labels: Labels;
  /** What its control plane runs. Undefined while that is not known. */
  version: string | undefined;
  isPaused: boolean;
  isHeld: boolean;
  /** An add-on that the target release depends on is not ready there. */
  isBlocked: boolean;
  assigned: Assignment | undefined;
  deployment: DeploymentState;
  /** The soak annotation that its deployment is to have. */
  soakRequest?: string | undefined;
}

export interface Releases {
  target: Release;
  /** Undefined if its ConfigMap is gone. */
  find(id: string | undefined): Release | undefined;
}

export function isInRollout({ assigned }: ClusterState, { target }: Releases): boolean {
  return assigned?.release === target.id && assigned.previous !== undefined;
}

/** Whether the target release has something else for the cluster than it has. */
export function isOutdated({ labels, version, assigned }: ClusterState, releases: Releases): boolean {
  const wanted = version && releases.target.deployableSpecFor(version, labels);
  return Boolean(
    assigned &&
    wanted &&
    wanted.digest !== releases.find(assigned.release)?.specFor(assigned.version, labels)?.digest,
  );
}

/** What a cluster gets without waiting for the rollout: a first install, a switch of version, or a way back. */
export function assignImmediately(
  member: ClusterState,
  releases: Releases,
  record: RolloutRecord,
  rollsBack: boolean,
): Assignment | undefined {
  const { labels, version, assigned, deployment: status, isHeld } = member;
  if (member.isPaused || !version) return assigned;
  const [stable, present] = [releases.find(record.stable), releases.find(assigned?.release)];
  const candidate = record.failure ? undefined : releases.target;
  const firstFit = (...candidates: (Release | undefined)[]): Assignment | undefined => {
    const release = candidates.find((candidate) => candidate?.deployableSpecFor(version, labels));
    return release && { release: release.id, version };
  };
  if (!assigned) return firstFit(stable, candidate);

  if (present?.specFor(version, labels)?.digest !== present?.specFor(assigned.version, labels)?.digest) {
    const own = present === releases.target ? candidate : present;
    const next = isHeld ? firstFit(present, stable, candidate) : firstFit(stable, own, candidate);
    // A switch does not wait, but one to a release that is not stable is a trial like any other.
    return next && next.release !== record.stable
      ? withRollbackTarget(next, member, record)
      : (next ?? assigned);
  }
  const kept = present ? { ...assigned, version } : assigned;
  if (isHeld) return kept;
  const isStable = record.stable === releases.target.id;
  const isSuperseded = assigned.release !== releases.target.id;
  const isUndone = isSuperseded
    ? status.state === "failed" && (rollsBack || isStable)
    : rollsBack && record.failure;
  if (assigned.previous && isUndone) {
    const earlier = releases.find(assigned.previous.release);
    return (
      firstFit(...(isStable && isSuperseded ? [stable] : []), earlier, stable) ??
      (earlier ? assigned.previous : kept)
    );
  }

  // An install that has never worked has nothing to protect, and one that has failed may have the stable release.
  const isBroken = stable
    ? status.state === "failed"
    : !status.wasReady && ["failed", "retrying", "progressing"].includes(status.state);
  if (isBroken && !assigned.previous && assigned.release !== record.stable && !(isStable && record.failure))
    return firstFit(stable, candidate) ?? kept;

  if (isOutdated(member, releases) || !releases.target.deployableSpecFor(version, labels)) return kept;
  // It has the target's content already. One that is on trial stays so, or a failed canary would drop out of sight.
  const previous = isStable && status.state === "healthy" ? undefined : assigned.previous;
  return isStable || previous ? { release: releases.target.id, version, previous } : kept;
}

/** The assignment, with a way back to the cluster's last healthy one. */
export function withRollbackTarget(
  next: Assignment,
  { assigned, deployment: status }: ClusterState,
  { stable }: RolloutRecord,
): Assignment {
  const present = assigned && { release: assigned.release, version: assigned.version };
  const isGood = status.state === "healthy" || assigned?.release === stable;
  return {
    ...next,
    previous: isGood
      ? present
      : (assigned?.previous ?? (stable ? { release: stable, version: next.version } : present)),
  };
}
