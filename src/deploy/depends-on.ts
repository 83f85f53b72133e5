import {
  type BundleDeployment,
  type Dependency,
  hasFinished,
  isForOtherVersion,
} from "../../schemas/api/bundle-deployment.ts";
import { findCondition } from "../../schemas/api/resource.ts";
import { Failure, listSome } from "../base/failure.ts";
import { isSameJson } from "../base/json.ts";
import { parseRange } from "../base/semver-range.ts";

export interface DeploymentLookup {
  /** Finds a deployment in the same namespace. */
  find(name: string): BundleDeployment | undefined;
  /** Whether the deployment has a new revision or new values to apply, which its generation does not show. */
  hasNewerInput(deployment: BundleDeployment): boolean;
}

/** Returns a failure unless every entry of `dependsOn` is met, for input that was rendered for this Kubernetes version. */
export function checkDependsOn(
  deployment: BundleDeployment,
  kubernetesVersion: string | undefined,
  deployments: DeploymentLookup,
): Failure | undefined {
  const cycle = findCycle(
    deployment.metadata.name,
    (name) =>
      (name === deployment.metadata.name ? deployment : deployments.find(name))?.spec.dependsOn?.map(
        (entry) => entry.name,
      ) ?? [],
  );
  if (cycle)
    return new Failure(
      "DependencyCycle",
      `dependsOn has a cycle: ${cycle.join(" -> ")}; remove one of these entries`,
      { permanent: true },
    );
  const unmet = (deployment.spec.dependsOn ?? []).flatMap((dependency) => {
    const why =
      unmetReason(dependency, deployments) ??
      pendingSwitchReason(deployment, deployments.find(dependency.name), kubernetesVersion);
    return why ? [`the deployment ${dependency.name}, which ${why}`] : [];
  });
  if (unmet.length === 0) return undefined;
  return new Failure("DependencyNotReady", `waiting for ${listSome(unmet, 3, "; ")}`);
}

/** Each deployment detects a Kubernetes upgrade separately, so the dependency may not have detected it yet. */
function pendingSwitchReason(
  { spec, status }: BundleDeployment,
  other: BundleDeployment | undefined,
  version: string | undefined,
): string | undefined {
  if (!version || !other || other.spec.suspend || hasFinished(other)) return undefined;
  const isSwitching = (status?.appliedKubernetesVersion ?? version) !== version;
  const isOutdated = (other.status?.appliedKubernetesVersion ?? version) !== version;
  return isSwitching && isOutdated && isSameJson(spec.target, other.spec.target)
    ? `has not switched to Kubernetes ${version}`
    : undefined;
}

/** Returns the shortest path from `start` back to itself. */
function findCycle(start: string, nextOf: (name: string) => string[]): string[] | undefined {
  const paths = new Map([[start, [start]]]);
  for (const [name, path] of paths) {
    for (const next of nextOf(name)) {
      if (next === start) return [...path, next];
      if (!paths.has(next)) paths.set(next, [...path, next]);
    }
  }
  return undefined;
}

/** Whether the status still describes the previous input, which can happen when one change affects two deployments. */
export function hasUnappliedInput(deployment: BundleDeployment, deployments: DeploymentLookup): boolean {
  const { metadata, status } = deployment;
  return (
    !hasFinished(deployment) &&
    (status?.appliedGeneration !== metadata.generation ||
      isForOtherVersion(deployment) ||
      deployments.hasNewerInput(deployment))
  );
}

export function unmetReason(
  { name, until = "Ready", version, optional }: Dependency,
  deployments: DeploymentLookup,
): string | undefined {
  const fits = version === undefined ? undefined : parseRange(version, "a version in spec.dependsOn");
  const other = deployments.find(name);
  if (!other) return optional ? undefined : "does not exist";
  const { metadata, spec, status = {} } = other;
  if (metadata.deletionTimestamp) return "is being deleted";
  if (!status.appliedRevision) return "is not applied yet";
  if (hasUnappliedInput(other, deployments) && !spec.suspend) return "has not applied its latest input yet";
  if (until === "Ready" && findCondition(status, "Ready")?.status !== "True") return "is not Ready";
  if (fits && !fits(status.appliedVersion?.replace("_", "+") ?? ""))
    return `runs ${status.appliedVersion ?? "no known version"}, which does not match ${version ?? ""}`;
  return undefined;
}
