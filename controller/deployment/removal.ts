import { type BundleDeployment, hasFinished } from "../../schemas/bundle-deployment.ts";
import { uninstall } from "../../src/apply/sync.ts";
import { isMovingAway, isOfEarlierCluster } from "../../src/clusterapi/cluster.ts";
import { Failure } from "../../src/failure.ts";
import type { ClusterReader } from "../runtime/clusters.ts";
import type { Pass, Progress } from "../runtime/reconciler.ts";
import { findCluster, whyPaused } from "./cluster-target.ts";
import type { Visits } from "./visits.ts";
import { waitingFor } from "./waits.ts";

const WAY_OUT = "to delete the deployment and leave its objects, set spec.deletionPolicy to Orphan";

/** What deleting a deployment does in its cluster. */
export async function remove(
  deployment: BundleDeployment,
  { visits, clusters }: { visits: Visits; clusters: ClusterReader | undefined },
  pass: Pass<BundleDeployment>,
): Promise<Progress> {
  const { metadata, spec } = deployment;
  const untouched: Progress = { kind: "ready", message: "left the cluster untouched" };
  if (isMovingAway(deployment)) return untouched;
  if (spec.target.cluster) {
    const cluster = await findCluster(deployment, clusters, pass);
    if (!cluster || cluster.metadata.deletionTimestamp || isOfEarlierCluster(deployment, cluster))
      return untouched;
  }
  const pause = await whyPaused(deployment, clusters, pass);
  const keepsObjects = spec.deletionPolicy === "Orphan" || hasFinished(deployment);
  if (keepsObjects && (spec.suspend || pause)) return untouched;
  if (pause)
    return { kind: "waiting", reason: "Paused", message: `${pause}: resume it to uninstall, or, ${WAY_OUT}` };
  if (keepsObjects) return orphan(deployment, visits, pass);
  if (spec.suspend)
    return {
      kind: "waiting",
      reason: "Suspended",
      message: `it is suspended: resume it to uninstall, or, ${WAY_OUT}`,
    };
  try {
    return await visits.run(deployment, pass, async (visit): Promise<Progress> => {
      if (visit.inventory.holder !== metadata.name)
        return {
          kind: "ready",
          message: "the cluster has no inventory of this deployment, so nothing was removed",
        };
      const awaited = await uninstall(visit, {
        handOver: spec.handOver,
        keepObjects: visit.inventory.finished !== undefined,
      });
      return awaited.length > 0
        ? waitingFor({ awaited, notes: [WAY_OUT] })
        : { kind: "ready", message: "uninstalled" };
    });
  } catch (error) {
    throw error instanceof Failure
      ? new Failure(error.reason, `cannot uninstall: ${error.message}; ${WAY_OUT}`, error)
      : error;
  }
}

/** Marks that stayed would stand in a successor's way. But this is also the way out from a dead cluster, so it is tried once. */
async function orphan(
  deployment: BundleDeployment,
  visits: Visits,
  pass: Pass<BundleDeployment>,
): Promise<Progress> {
  try {
    await visits.run(deployment, pass, async (visit) => {
      if (visit.inventory.holder === deployment.metadata.name) await uninstall(visit, { keepObjects: true });
    });
    return { kind: "ready", message: "left the objects in the cluster" };
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return {
      kind: "ready",
      message: `left the objects in the cluster, with this deployment's marks on them: ${error.message}`,
    };
  }
}
