import { ANNOTATIONS } from "../../../schemas/api/annotations.ts";
import type { BundleDeployment } from "../../../schemas/api/bundle-deployment.ts";
import type { Artifact } from "../../../schemas/api/bundle.ts";
import { REASON_CLASSES } from "../../../schemas/api/reasons.ts";
import { asFailure, type Failure } from "../../../src/base/failure.ts";
import type { ClusterReader } from "../../clusterapi/clusters.ts";
import type { PartialResult, ReconcileContext } from "../../runtime/reconciler.ts";
import type { ApiResourceStore } from "../../runtime/resource-store.ts";
import { clusterPauseReason, findClusterProblem } from "../cluster.ts";
import { type DependsOnDeps, findUnmetDependency, unresolvedBundleFailure } from "../depends-on.ts";

export interface PublishArtifactDeps extends DependsOnDeps {
  resources: ApiResourceStore<BundleDeployment>;
  clusters: ClusterReader | undefined;
}

/**
 * Supports an external provisioner: `status.artifact` names the artifact that it should apply, and is absent while it
 * should do nothing.
 */
export async function publishArtifact(
  deployment: BundleDeployment,
  deps: PublishArtifactDeps,
  ctx: ReconcileContext,
): Promise<PartialResult<BundleDeployment>> {
  const { metadata, spec, status } = deployment;
  const publish = async (artifact: Artifact | undefined): Promise<undefined> => {
    if (artifact?.revision !== status?.artifact?.revision || artifact?.url !== status?.artifact?.url)
      await deps.resources.writeStatusField(deployment, "artifact", artifact);
  };
  const publishUnlessBlocked = async (): Promise<Failure | undefined> => {
    if (spec.suspend || (await clusterPauseReason(deployment, deps.clusters, ctx))) return publish(undefined);
    const problem = await findClusterProblem(deployment, deps.clusters, ctx);
    if (problem) return publish(undefined).then(() => problem);
    const { artifact } = await deps.loader.artifactOf(deployment, spec.revision, ctx);
    // The artifact is removed, because the provisioner would otherwise apply the changed spec to the old artifact.
    if (
      status?.appliedGeneration !== metadata.generation &&
      unresolvedBundleFailure(deployment, deps.bundles)
    )
      return publish(undefined);
    if (artifact.revision === status?.appliedRevision) return publish(artifact);
    const version = metadata.annotations?.[ANNOTATIONS.kubernetesVersion.key];
    return (await findUnmetDependency(deployment, version, deps, ctx)) ?? publish(artifact);
  };
  const failure = await publishUnlessBlocked().catch(asFailure);
  if (!failure) return {};
  const { reason } = failure;
  const message = `no new artifact is published for ${spec.provisioner}: ${failure.message}`;
  const isEndedByEvent = REASON_CLASSES[reason] === "waiting" || reason === "DependencyCycle";
  return { events: [{ type: "Warning", reason, message }], ...(!isEndedByEvent && { error: failure }) };
}
