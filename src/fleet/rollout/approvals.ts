import type { BundleDeployment } from "../../../schemas/api/bundle-deployment.ts";
import type { PendingApproval } from "../../../schemas/api/resource.ts";
import { shortHash } from "../../base/digest.ts";
import { type ClusterState, isOutdated, type Releases } from "./assignment.ts";

/** One pending approval of a set, which represents the same pending approval in several of its deployments. */
export interface SharedApproval extends PendingApproval {
  /** The ids of the deployments' pending approvals. */
  deploymentIds: string[];
}

/**
 * Groups the pending approvals of a set's deployments by step, so that one approval of the set approves all of
 * them. An id of the form `STEP-CLUSTER` depends on one cluster's state. For those, the set's id is a hash of the
 * ids, so it covers exactly the approvals that are pending now.
 */
export function sharedApprovals(
  clusters: ClusterState[],
  deployments: Map<string, BundleDeployment>,
  releases: Releases,
): SharedApproval[] {
  // Skip clusters that the rollout will still update. Their pending approvals are for the previous release, and
  // must not be approved together with those for the target release.
  const pending = clusters
    .filter((cluster) => cluster.isHeld || !isOutdated(cluster, releases))
    .flatMap(({ name }) => deployments.get(name)?.status?.pendingApprovals ?? []);
  const byStep = new Map<string, { message: string; ids: Set<string> }>();
  for (const { id, message } of pending) {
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
