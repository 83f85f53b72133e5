import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import { findCondition } from "../../schemas/api/resource.ts";
import { listSome } from "../base/failure.ts";

/** One command that deletes several resources deletes them one after another. */
export const DELETION_SETTLE_MS = 10_000;

/**
 * Why a deployment that is being deleted may not uninstall yet. What it runs may have to clear the finalizers of the
 * deployments that name it in `dependsOn`. `neighbours` are the deployments of its namespace.
 */
export function whyDependentsHold(
  { metadata }: BundleDeployment,
  neighbours: BundleDeployment[],
  { isClusterGoing, nowMs }: { isClusterGoing: boolean; nowMs: number },
): { message: string; dependents: string[] } | undefined {
  const needed = dependenciesOf(metadata.name, neighbours);
  const isSettling = nowMs < Date.parse(metadata.deletionTimestamp ?? "") + DELETION_SETTLE_MS;
  const dependents = neighbours.filter((other) => {
    const entry = other.spec.dependsOn?.find(({ name }) => name === metadata.name);
    // Deployments in a circle go together.
    if (!entry || needed.has(other.metadata.name) || hasAppliedNothing(other)) return false;
    return (
      other.metadata.deletionTimestamp !== undefined || (!isClusterGoing && (!entry.optional || isSettling))
    );
  });
  if (dependents.length === 0) return undefined;
  const namesOf = (some: BundleDeployment[]): string[] => some.map((other) => other.metadata.name).sort();
  const staying = dependents.filter((other) => !other.metadata.deletionTimestamp);
  return {
    dependents: namesOf(dependents),
    message:
      staying.length > 0
        ? `the deployment ${listSome(namesOf(staying))} depends on it and is not being deleted; delete that too, or remove this one from its dependsOn`
        : `waiting for the deployment ${listSome(namesOf(dependents))}, which depends on it, to be uninstalled first`,
  };
}

function hasAppliedNothing({ status }: BundleDeployment): boolean {
  return !status?.appliedRevision && findCondition(status, "Ready")?.reason === "DependencyNotReady";
}

/** The deployment itself, and all that it depends on, directly or not. */
function dependenciesOf(start: string, neighbours: BundleDeployment[]): Set<string> {
  const byName = new Map(neighbours.map((other) => [other.metadata.name, other]));
  const found = new Set([start]);
  for (const name of found) for (const entry of byName.get(name)?.spec.dependsOn ?? []) found.add(entry.name);
  return found;
}
