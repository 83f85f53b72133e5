import type { BundleSetStatus, ClusterSample } from "../../schemas/api/bundle-set.ts";
import type { Reason } from "../../schemas/api/reasons.ts";
import { type ClusterState, isOutdated, type Releases } from "./rollout/assignment.ts";

const SAMPLE_SIZE = 10;
const MAX_MESSAGE_LENGTH = 300;

interface ClusterProblem extends ClusterSample {
  isFailure: boolean;
}

export interface Summary {
  clusters: NonNullable<BundleSetStatus["clusters"]>;
  /** The worst thing that keeps the set from being Ready. */
  worstProblem: { reason: Reason; message: string } | undefined;
}

/** Counts and a short sample, so that the status stays small however large the fleet. */
export function summarise(members: ClusterState[], releases: Releases): Summary {
  const findings = members
    .flatMap((member) => problemOf(member, releases) ?? [])
    .sort((left, right) => Number(right.isFailure) - Number(left.isFailure));
  const count = (test: (member: ClusterState) => unknown): number => members.filter(test).length;
  const sample = findings.slice(0, SAMPLE_SIZE).map(({ name, reason, message }) => ({
    name,
    reason,
    message: Array.from(message.slice(0, 2 * MAX_MESSAGE_LENGTH))
      .slice(0, MAX_MESSAGE_LENGTH)
      .join(""),
  }));
  const [worst] = findings;
  const others = findings.length > 1 ? ` (and ${findings.length - 1} more)` : "";
  return {
    clusters: {
      matched: members.length,
      ready: count(({ deployment: status }) => status.state === "healthy"),
      updated: count(
        (member) =>
          member.assigned &&
          fitsTarget(member, releases) &&
          !isOutdated(member, releases) &&
          member.deployment.state !== "unknown",
      ),
      failed: findings.filter(({ isFailure }) => isFailure).length,
      sample: sample.length > 0 ? sample : undefined,
    },
    worstProblem: worst && {
      reason: worst.isFailure
        ? "ClustersNotReady"
        : ((["NoBundleFits", "BundleNotReady"] as const).find((reason) => reason === worst.reason) ??
          "Progressing"),
      message: `the cluster ${worst.name}${others}: ${worst.message}`,
    },
  };
}

function fitsTarget({ version, labels }: ClusterState, { target }: Releases): boolean {
  return version !== undefined && target.deployableSpecFor(version, labels) !== undefined;
}

function problemOf(member: ClusterState, releases: Releases): ClusterProblem | undefined {
  const { name, version, labels, assigned, deployment: status, isPaused, isHeld, isBlocked } = member;
  const note = (reason: string, message: string): ClusterProblem => ({
    name,
    reason,
    message,
    isFailure: false,
  });
  if (
    ["failed", "retrying", "unreachable"].includes(status.state) &&
    status.reason !== "ClusterNotReady" &&
    !isPaused
  )
    return { ...note(status.reason, status.message), isFailure: true };
  if (version && !fitsTarget(member, releases) && !(isHeld && assigned?.version === version)) {
    const kept = assigned ? "; what runs there is kept" : "";
    const bundle = releases.target.specFor(version, labels)?.bundle;
    return bundle
      ? note("BundleNotReady", `its Bundle ${bundle} is missing, or has no artifact that can be read${kept}`)
      : note("NoBundleFits", `no bundle is for Kubernetes ${version}${kept}; add one to spec.bundles`);
  }
  const isWaiting = !isHeld && isOutdated(member, releases);
  if (status.state === "healthy" && !isWaiting) return undefined;
  if (isPaused) return note("Paused", "it is paused, or its deployment is suspended");
  if (status.state !== "healthy") return note(status.reason, status.message);
  return isBlocked
    ? note("DependencyNotReady", "its update waits for a set in dependsOn")
    : note("Progressing", `it has yet to get release ${releases.target.id}`);
}
