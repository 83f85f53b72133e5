import { SET_LABEL } from "../../schemas/api/annotations.ts";
import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import type { BundleSet } from "../../schemas/api/bundle-set.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import { Failure } from "../../src/base/failure.ts";
import { runningVersionOf } from "../../src/clusterapi/cluster.ts";
import { asDeployment, assignmentOf, desiredDeployment } from "../../src/fleet/desired-deployment.ts";
import { selects } from "../../src/fleet/selection.ts";
import { keyOf } from "../runtime/cache.ts";
import type { ReconcileContext } from "../runtime/reconciler.ts";
import { readReleases, type SnapshotDeps } from "./snapshot.ts";

/**
 * Returns the deployments that the newest release of every other set defines for a deployment's Cluster. The release is
 * computed here, because a set whose clusters are all paused has not recorded it.
 */
export async function setClaimants(
  deployment: BundleDeployment,
  appliedVersion: string | undefined,
  deps: SnapshotDeps,
  ctx: Pick<ReconcileContext, "track">,
): Promise<{ name: string; deployment: BundleDeployment }[]> {
  const { namespace, labels } = deployment.metadata;
  const name = deployment.spec.target.cluster?.name;
  const cluster = name === undefined ? undefined : await deps.clusters.find({ namespace, name });
  if (!cluster || cluster.metadata.deletionTimestamp) return [];
  const sets = [...deps.sets.values()].filter(
    ({ metadata, spec }) =>
      metadata.namespace === namespace &&
      metadata.name !== labels?.[SET_LABEL] &&
      !metadata.deletionTimestamp &&
      selects(spec.clusterSelector, cluster.metadata.labels),
  );
  if (sets.length === 0) return [];
  const version =
    assignmentOf(deployment).version ||
    (runningVersionOf(await deps.clusters.provider(cluster, "controlPlaneRef")) ?? appliedVersion ?? "");
  const candidates = await Promise.all(
    sets.map((set) => newestDesiredDeployment(set, cluster, version, deps, ctx)),
  );
  return candidates.flatMap((desired) =>
    desired ? [{ name: `the BundleSet ${desired.spec.instance ?? ""}`, deployment: desired }] : [],
  );
}

async function newestDesiredDeployment(
  set: BundleSet,
  cluster: KubeObject,
  version: string,
  deps: SnapshotDeps,
  ctx: Pick<ReconcileContext, "track">,
): Promise<BundleDeployment | undefined> {
  const { namespace } = set.metadata;
  try {
    const { target } = (await readReleases(set, [], deps, { track: ctx.track })).releases;
    const findSet = (name: string): BundleSet | undefined => deps.sets.get(keyOf({ namespace, name }));
    const desired = desiredDeployment(set, cluster, target, { release: target.id, version }, findSet);
    return desired && asDeployment(desired);
  } catch (error) {
    // A set that cannot produce a release claims nothing. An error from the management cluster does not prove that, so
    // it is thrown.
    if (error instanceof Failure && ["InvalidSpec", "BundleNotReady"].includes(error.reason))
      return undefined;
    throw error;
  }
}
