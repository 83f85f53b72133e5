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
  /** The most serious problem that keeps the set from being Ready. */
  worstProblem: { reason: Reason; message: string } | undefined;
}

/**
 * Summarizes the clusters as counts and a short sample of problems, so that the status stays small for any fleet
 * size.
 */
export function summarise(clusters: ClusterState[], releases: Releases): Summary {
  const problems = clusters
    .flatMap((cluster) => problemOf(cluster, releases) ?? [])
    .sort((left, right) => Number(right.isFailure) - Number(left.isFailure));
  const count = (test: (cluster: ClusterState) => unknown): number => clusters.filter(test).length;
  const sample = problems.slice(0, SAMPLE_SIZE).map(({ name, reason, message }) => ({
    name,
    reason,
    message: Array.from(message.slice(0, 2 * MAX_MESSAGE_LENGTH))
      .slice(0, MAX_MESSAGE_LENGTH)
      .join(""),
  }));
  const [worst] = problems;
  const others = problems.length > 1 ? ` (and ${problems.length - 1} more)` : "";
  return {
    clusters: {
      matched: clusters.length,
      ready: count(({ deployment }) => deployment.state === "healthy"),
      updated: count(
        (cluster) =>
          cluster.assigned &&
          fitsTarget(cluster, releases) &&
          !isOutdated(cluster, releases) &&
          cluster.deployment.state !== "unknown",
      ),
      failed: problems.filter(({ isFailure }) => isFailure).length,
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

function problemOf(cluster: ClusterState, releases: Releases): ClusterProblem | undefined {
  const { name, version, labels, assigned, deployment, isPaused, isHeld, isBlocked } = cluster;
  const problem = (reason: string, message: string): ClusterProblem => ({
    name,
    reason,
    message,
    isFailure: false,
  });
  if (
    ["failed", "retrying", "unreachable"].includes(deployment.state) &&
    deployment.reason !== "ClusterNotReady" &&
    !isPaused
  )
    return { ...problem(deployment.reason, deployment.message), isFailure: true };
  if (version && !fitsTarget(cluster, releases) && !(isHeld && assigned?.version === version)) {
    const kept = assigned ? "; the cluster keeps its current deployment" : "";
    const bundle = releases.target.specFor(version, labels)?.bundle;
    return bundle
      ? problem(
          "BundleNotReady",
          `the Bundle ${bundle} is missing, or has no artifact that can be read${kept}`,
        )
      : problem("NoBundleFits", `no bundle supports Kubernetes ${version}${kept}; add one to spec.bundles`);
  }
  const isAwaitingUpdate = !isHeld && isOutdated(cluster, releases);
  if (deployment.state === "healthy" && !isAwaitingUpdate) return undefined;
  if (isPaused) return problem("Paused", "the Cluster is paused, or its deployment is suspended");
  if (deployment.state !== "healthy") return problem(deployment.reason, deployment.message);
  return isBlocked
    ? problem("DependencyNotReady", "the update is waiting for a set in dependsOn")
    : problem("Progressing", `waiting to be updated to release ${releases.target.id}`);
}
