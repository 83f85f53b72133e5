import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import { findCondition } from "../../schemas/api/resource.ts";
import { listSome } from "../base/failure.ts";

/**
 * How long to wait for optional dependents to be deleted too. A command deletes several resources one after another.
 */
export const DELETION_SETTLE_MS = 10_000;

/**
 * Returns why a deployment that is being deleted may not uninstall yet. Its operator may have to remove finalizers for
 * the deployments that name it in `dependsOn`. `deployments` are all deployments in its namespace.
 */
export function findBlockingDependents(
  { metadata }: BundleDeployment,
  deployments: BundleDeployment[],
  { isClusterTerminating, nowMs }: { isClusterTerminating: boolean; nowMs: number },
): { message: string; dependents: string[] } | undefined {
  const needed = dependenciesOf(metadata.name, deployments);
  const isSettling = nowMs < Date.parse(metadata.deletionTimestamp ?? "") + DELETION_SETTLE_MS;
  const dependents = deployments.filter((other) => {
    const entry = other.spec.dependsOn?.find(({ name }) => name === metadata.name);
    // Deployments in a dependency cycle are uninstalled together.
    if (!entry || needed.has(other.metadata.name) || hasAppliedNothing(other)) return false;
    return (
      other.metadata.deletionTimestamp !== undefined ||
      (!isClusterTerminating && (!entry.optional || isSettling))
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

/** Returns the deployment itself and all its direct and indirect dependencies. */
function dependenciesOf(start: string, deployments: BundleDeployment[]): Set<string> {
  const byName = new Map(deployments.map((other) => [other.metadata.name, other]));
  const found = new Set([start]);
  for (const name of found) for (const entry of byName.get(name)?.spec.dependsOn ?? []) found.add(entry.name);
  return found;
}
