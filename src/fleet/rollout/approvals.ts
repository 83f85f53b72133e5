import type { BundleDeployment } from "../../../schemas/api/bundle-deployment.ts";
import type { PendingApproval } from "../../../schemas/api/resource.ts";
import { shortHash } from "../../base/digest.ts";
import { type ClusterState, isOutdated, type Releases } from "./assignment.ts";

/** One question of a set, which stands for the same question of several of its deployments. */
export interface SharedApproval extends PendingApproval {
  deploymentIds: string[];
}

/**
 * Gathers what a set's deployments wait for, so that one approval of the set answers all of them. An id of the form
 * `STEP-CLUSTER` is particular to one cluster's state. The set's id then covers exactly those that ask now.
 */
export function sharedApprovals(
  members: ClusterState[],
  deployments: Map<string, BundleDeployment>,
  releases: Releases,
): SharedApproval[] {
  // A question about content that the rollout is going to replace must not be answered along with the rollout's own.
  const questions = members
    .filter((member) => member.isHeld || !isOutdated(member, releases))
    .flatMap(({ name }) => deployments.get(name)?.status?.pendingApprovals ?? []);
  const byStep = new Map<string, { message: string; ids: Set<string> }>();
  for (const { id, message } of questions) {
    const [step = ""] = id.split("-");
    const group = byStep.get(step) ?? { message, ids: new Set<string>() };
    byStep.set(step, group);
    group.ids.add(id);
  }
  return [...byStep].map(([step, { message, ids }]) => {
    const deploymentIds = [...ids].sort();
    return { id: ids.has(step) ? step : shortHash(deploymentIds.join()), message, deploymentIds };
  });
}
