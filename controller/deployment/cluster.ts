import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import type { JsonObject } from "../../schemas/json.ts";
import { Failure } from "../../src/base/failure.ts";
import {
  belongsToDeletedCluster,
  builtInsOf,
  CLUSTER_KIND,
  isInitialized,
  isPaused,
  runningVersionOf,
} from "../../src/clusterapi/cluster.ts";
import type { BuiltIns } from "../../src/render/variables/built-ins.ts";
import { CLUSTER_DETAILS, type ClusterReader } from "../clusterapi/clusters.ts";
import type { ReconcileContext } from "../runtime/reconciler.ts";

type Reader = Pick<ReconcileContext, "track">;

/** The facts about the target that variables can use. */
export interface TargetInfo {
  builtIns: BuiltIns;
  /** The objects that CEL expressions can read. Undefined unless the target is a Cluster. */
  scope: JsonObject | undefined;
}

export function findCluster(
  { metadata, spec }: BundleDeployment,
  clusters: ClusterReader | undefined,
  ctx: Reader,
): Promise<KubeObject | undefined> {
  const name = spec.target.cluster?.name;
  if (!name || !clusters) return Promise.resolve(undefined);
  const key = { namespace: metadata.namespace, name };
  ctx.track(CLUSTER_KIND, key);
  return clusters.find(key);
}

export async function clusterPauseReason(
  deployment: BundleDeployment,
  clusters: ClusterReader | undefined,
  ctx: Reader,
): Promise<string | undefined> {
  if (isPaused(deployment))
    return `the deployment has the annotation ${ANNOTATIONS.paused.key}, or is being moved`;
  const cluster = await findCluster(deployment, clusters, ctx);
  return cluster && isPaused(cluster) ? `the Cluster ${cluster.metadata.name} is paused` : undefined;
}

/** Returns a failure if the target is a Cluster that is not ready for add-ons. */
export async function findClusterProblem(
  deployment: BundleDeployment,
  clusters: ClusterReader | undefined,
  ctx: Reader,
): Promise<Failure | undefined> {
  const name = deployment.spec.target.cluster?.name;
  if (!name || !clusters) return undefined;
  const problem = problemWith(await findCluster(deployment, clusters, ctx), deployment);
  if (!problem) return undefined;
  return new Failure("ClusterNotReady", `the Cluster ${deployment.metadata.namespace}/${name} ${problem}`);
}

function problemWith(cluster: KubeObject | undefined, deployment: BundleDeployment): string | undefined {
  if (!cluster) return "does not exist; create it, or delete this deployment";
  if (cluster.metadata.deletionTimestamp) return "is being deleted";
  if (!isInitialized(cluster)) return "has no initialised control plane yet";
  const isOfSet = ANNOTATIONS.release.key in (deployment.metadata.annotations ?? {});
  return isOfSet && belongsToDeletedCluster(deployment, cluster)
    ? "was recreated, and its BundleSet has not chosen a bundle for it yet"
    : undefined;
}

export async function readTargetInfo(
  deployment: BundleDeployment,
  getServerVersion: () => Promise<string | undefined>,
  clusters: ClusterReader | undefined,
  ctx: Reader,
): Promise<TargetInfo> {
  const { metadata, spec } = deployment;
  const cluster = await findCluster(deployment, clusters, ctx);
  // The version that a set has chosen takes precedence, so that the version and the bundle change in one step.
  const chosen = metadata.annotations?.[ANNOTATIONS.kubernetesVersion.key];
  if (!cluster || !clusters)
    return {
      builtIns: { CLUSTER_NAME: spec.target.cluster?.name, KUBERNETES_VERSION: await getServerVersion() },
      scope: undefined,
    };

  const expressions = (spec.variables ?? []).map(({ expression }) => expression).join(" ");
  if (!chosen || expressions.trim()) ctx.track(CLUSTER_DETAILS, cluster.metadata);
  // Each provider object is read only if it is needed, so that a faulty provider blocks no other add-on.
  const controlPlane =
    !chosen || expressions.includes("controlPlane")
      ? await clusters.provider(cluster, "controlPlaneRef")
      : undefined;
  const infrastructure = expressions.includes("infrastructure")
    ? await clusters.provider(cluster, "infrastructureRef")
    : undefined;
  return {
    builtIns: {
      ...builtInsOf(cluster),
      KUBERNETES_VERSION: chosen ?? runningVersionOf(controlPlane) ?? (await getServerVersion()),
    },
    scope: { cluster, controlPlane: controlPlane ?? {}, infrastructure: infrastructure ?? {} },
  };
}
