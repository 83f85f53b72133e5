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
 * What the newest release of every other set has for a deployment's Cluster. The release is worked out here, since a set
 * whose clusters are all paused has not recorded it.
 */
export async function setClaimants(
  deployment: BundleDeployment,
  appliedVersion: string | undefined,
  sources: SnapshotDeps,
  ctx: Pick<ReconcileContext, "track">,
): Promise<{ name: string; deployment: BundleDeployment }[]> {
  const { namespace, labels } = deployment.metadata;
  const name = deployment.spec.target.cluster?.name;
  const cluster = name === undefined ? undefined : await sources.clusters.find({ namespace, name });
  if (!cluster || cluster.metadata.deletionTimestamp) return [];
  const sets = [...sources.sets.values()].filter(
    ({ metadata, spec }) =>
      metadata.namespace === namespace &&
      metadata.name !== labels?.[SET_LABEL] &&
      !metadata.deletionTimestamp &&
      selects(spec.clusterSelector, cluster.metadata.labels),
  );
  if (sets.length === 0) return [];
  const version =
    assignmentOf(deployment).version ||
    (runningVersionOf(await sources.clusters.provider(cluster, "controlPlaneRef")) ?? appliedVersion ?? "");
  const drafts = await Promise.all(
    sets.map((set) => newestDesiredDeployment(set, cluster, version, sources, ctx)),
  );
  return drafts.flatMap((draft) =>
    draft ? [{ name: `the BundleSet ${draft.spec.instance ?? ""}`, deployment: draft }] : [],
  );
}

async function newestDesiredDeployment(
  set: BundleSet,
  cluster: KubeObject,
  version: string,
  sources: SnapshotDeps,
  ctx: Pick<ReconcileContext, "track">,
): Promise<BundleDeployment | undefined> {
  const { namespace } = set.metadata;
  try {
    const { target } = (await readReleases(set, [], sources, { track: ctx.track })).releases;
    const findSet = (name: string): BundleSet | undefined => sources.sets.get(keyOf({ namespace, name }));
    const draft = desiredDeployment(set, cluster, target, { release: target.id, version }, findSet);
    return draft && asDeployment(draft);
  } catch (error) {
    // A set that can make no release claims nothing. An error of the management cluster is no such answer.
    if (error instanceof Failure && ["InvalidSpec", "BundleNotReady"].includes(error.reason))
      return undefined;
    throw error;
  }
}
