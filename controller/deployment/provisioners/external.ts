import { ANNOTATIONS } from "../../../schemas/api/annotations.ts";
import type { BundleDeployment } from "../../../schemas/api/bundle-deployment.ts";
import type { Artifact } from "../../../schemas/api/bundle.ts";
import { Failure } from "../../../src/base/failure.ts";
import type { ClusterReader } from "../../clusterapi/clusters.ts";
import type { ReconcileContext } from "../../runtime/reconciler.ts";
import type { ApiResourceStore } from "../../runtime/resource-store.ts";
import { clusterPauseReason, requireUsableCluster } from "../cluster.ts";
import { awaitDependencies, whyBundleLags } from "../depends-on.ts";
import type { PreconditionDeps } from "../preconditions.ts";

export interface PublishArtifactDeps extends PreconditionDeps {
  resources: ApiResourceStore<BundleDeployment>;
  clusters: ClusterReader | undefined;
}

/** Our part for another controller's provisioner: `status.artifact` names what it is to apply, and is absent while it is to do nothing. */
export async function publishArtifact(
  deployment: BundleDeployment,
  deps: PublishArtifactDeps,
  ctx: ReconcileContext<BundleDeployment>,
): Promise<void> {
  const { metadata, spec, status } = deployment;
  const publish = async (artifact: Artifact | undefined): Promise<void> => {
    if (artifact?.revision !== status?.artifact?.revision || artifact?.url !== status?.artifact?.url)
      await deps.resources.writeStatusField(deployment, "artifact", artifact);
  };
  if (spec.suspend || (await clusterPauseReason(deployment, deps.clusters, ctx))) return publish(undefined);
  try {
    await requireUsableCluster(deployment, deps.clusters, ctx);
    const { artifact } = await deps.contents.artifactOf(deployment, spec.revision, ctx);
    // The provisioner would apply a changed spec to whatever artifact it finds.
    if (status?.appliedGeneration !== metadata.generation && whyBundleLags(deployment, deps.bundles)) {
      await publish(undefined);
      return;
    }
    if (artifact.revision !== status?.appliedRevision)
      await awaitDependencies(
        deployment,
        metadata.annotations?.[ANNOTATIONS.kubernetesVersion.key],
        deps,
        ctx,
      );
    await publish(artifact);
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    if (error.reason === "ClusterNotReady") await publish(undefined);
    ctx.event({
      type: "Warning",
      reason: error.reason,
      message: `nothing new is offered to ${spec.provisioner}: ${error.message}`,
    });
    // An event ends the other causes.
    if (
      !["ClusterNotReady", "BundleNotReady", "DependencyNotReady", "DependencyCycle"].includes(error.reason)
    )
      throw error;
  }
}
