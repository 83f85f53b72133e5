// The deployment reconciler checks the Cluster, chooses the revision, and passes the work to a provisioner: our own
// (`provisioners/native/`), Flux, or another controller. It also decides what a deletion means for the target.
import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import {
  BUNDLE_DEPLOYMENT,
  type BundleDeployment,
  FLUX_PROVISIONER,
  hasExternalProvisioner,
  hasFinished,
  OWN_PROVISIONER,
} from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE, type Bundle } from "../../schemas/api/bundle.ts";
import type { Hold } from "../../schemas/api/lifecycle.ts";
import { Failure } from "../../src/base/failure.ts";
import { awaitsDeleteHook, belongsToDeletedCluster, isBeingMoved } from "../../src/clusterapi/cluster.ts";
import { DELETION_SETTLE_MS, findBlockingDependents } from "../../src/deploy/dependents.ts";
import type { ClusterReader } from "../clusterapi/clusters.ts";
import { type Cache, keyOf, namespaceOf } from "../runtime/cache.ts";
import {
  orFailed,
  type PartialResult,
  type ReconcileContext,
  type Reconciler,
  type ShardFilter,
  withUpdate,
} from "../runtime/reconciler.ts";
import { clusterPauseReason, findCluster, findClusterProblem } from "./cluster.ts";
import { bundleRefOf, wantedRevision } from "./desired-state.ts";
import type { NativeProvisioner } from "./provisioners/native/provisioner.ts";
import {
  type DeploymentResult,
  ORPHAN_HINT,
  outcomeOf,
  type Provisioner,
} from "./provisioners/provisioner.ts";
import { isSoaking, type Readiness } from "./provisioners/readiness.ts";
import type { StatusFields } from "./status.ts";

export interface DeploymentReconcilerDeps {
  bundles: Cache<Bundle>;
  deployments: Cache<BundleDeployment>;
  native: NativeProvisioner;
  readiness: Readiness;
  // The rest is absent where there is no management cluster.
  clusters: ClusterReader | undefined;
  shardFilter: ShardFilter<BundleDeployment> | undefined;
  flux: Provisioner | undefined;
  holdsOf: ((deployment: BundleDeployment) => Hold[] | undefined) | undefined;
  publishArtifact:
    | ((deployment: BundleDeployment, ctx: ReconcileContext) => Promise<PartialResult<BundleDeployment>>)
    | undefined;
}

/** Implements what all provisioners share: the choice of revision, the Cluster's lifecycle, and the deletion policy. */
export class DeploymentReconciler implements Reconciler<BundleDeployment> {
  readonly definition = BUNDLE_DEPLOYMENT;
  readonly ownAnnotations = [
    ANNOTATIONS.previousRelease.key,
    ANNOTATIONS.lastWrite.key,
    ANNOTATIONS.finished.key,
  ];
  readonly shardFilter: ShardFilter<BundleDeployment> | undefined;
  readonly #deps: DeploymentReconcilerDeps;

  constructor(deps: DeploymentReconcilerDeps) {
    this.#deps = deps;
    this.shardFilter = deps.shardFilter;
  }

  groupOf({ metadata, spec }: BundleDeployment): string {
    return `${metadata.namespace}/${JSON.stringify(spec.target)}`;
  }

  reconcileExternal(
    deployment: BundleDeployment,
    ctx: ReconcileContext,
  ): Promise<PartialResult<BundleDeployment>> | undefined {
    return hasExternalProvisioner(deployment) ? this.#deps.publishArtifact?.(deployment, ctx) : undefined;
  }

  sharedStatus(deployment: BundleDeployment): StatusFields {
    return { holds: this.#deps.holdsOf?.(deployment) };
  }

  pauseReason(deployment: BundleDeployment, ctx: ReconcileContext): Promise<string | undefined> {
    return clusterPauseReason(deployment, this.#deps.clusters, ctx);
  }

  async reconcileSuspended(
    deployment: BundleDeployment,
    ctx: ReconcileContext,
  ): Promise<PartialResult<BundleDeployment>> {
    this.#deps.readiness.forget(keyOf(deployment.metadata));
    await this.#provisionerOf(deployment).suspend?.(deployment, ctx);
    return { status: { progress: undefined } };
  }

  async reconcile(deployment: BundleDeployment, ctx: ReconcileContext): Promise<DeploymentResult> {
    const { bundles, readiness } = this.#deps;
    ctx.track(BUNDLE.kind, bundleRefOf(deployment));
    const revision = wantedRevision(deployment, bundles);
    const result: DeploymentResult = await this.#apply(deployment, revision, ctx).catch(outcomeOf);
    const status: StatusFields = {
      attemptedRevision: revision ?? deployment.status?.attemptedRevision,
      pendingApprovals: undefined,
      soak: isSoaking(deployment) ? deployment.status?.soak : undefined,
    };
    // Waiting for something other than the deployment's own objects uses none of its timeout.
    if (result.kind === "waiting" && result.reason !== "Progressing") {
      readiness.forget(keyOf(deployment.metadata));
      status.progress = undefined;
    }
    return withUpdate({ status }, result);
  }

  async finalize(
    deployment: BundleDeployment,
    ctx: ReconcileContext,
    isCrdTerminating: boolean,
  ): Promise<DeploymentResult> {
    const { spec } = deployment;
    const provisioner = this.#provisionerOf(deployment);
    const cluster = await findCluster(deployment, this.#deps.clusters, ctx);
    const isCleaningUp =
      cluster &&
      awaitsDeleteHook(cluster) &&
      ANNOTATIONS.beforeCluster.key in (deployment.metadata.annotations ?? {});
    const isClusterGone =
      spec.target.cluster &&
      (!cluster ||
        (cluster.metadata.deletionTimestamp && !isCleaningUp) ||
        belongsToDeletedCluster(deployment, cluster));
    // Deleting our CRD uninstalls kubebundle. It must not uninstall the add-ons of the fleet.
    if (isBeingMoved(deployment) || isCrdTerminating || isClusterGone)
      return provisioner.remove(deployment, "untouched", ctx);

    const pause = spec.suspend ? "the deployment is suspended" : await this.pauseReason(deployment, ctx);
    if (spec.deletionPolicy === "Orphan" || hasFinished(deployment))
      return provisioner.remove(deployment, pause ? "untouched" : "orphan", ctx);
    if (pause)
      return {
        kind: "waiting",
        reason: spec.suspend ? "Suspended" : "Paused",
        message: `${pause}: resume it to uninstall; ${ORPHAN_HINT}`,
      };
    const { namespace } = deployment.metadata;
    const deployments = this.#deps.deployments.byIndex(namespaceOf, namespace);
    const hold = findBlockingDependents(deployment, deployments, {
      isClusterTerminating: isCleaningUp === true,
      nowMs: Date.now(),
    });
    if (hold) {
      for (const name of hold.dependents) ctx.track(BUNDLE_DEPLOYMENT.kind, { namespace, name });
      const message = `${hold.message}; ${ORPHAN_HINT}`;
      return { kind: "waiting", reason: "DependentsRemain", message, pollMs: DELETION_SETTLE_MS };
    }
    const result: DeploymentResult = await orFailed(provisioner.remove(deployment, "uninstall", ctx));
    if (result.kind === "failed" && result.error instanceof Failure) {
      const { reason, message } = result.error;
      result.error = new Failure(reason, `cannot uninstall: ${message}; ${ORPHAN_HINT}`, result.error);
    }
    return withUpdate({ status: { pendingApprovals: undefined } }, result);
  }

  onRemoved(key: string): void {
    this.#deps.native.forget(key);
    this.#deps.readiness.forget(key);
  }

  async #apply(
    deployment: BundleDeployment,
    revision: string | undefined,
    ctx: ReconcileContext,
  ): Promise<DeploymentResult> {
    const problem = await findClusterProblem(deployment, this.#deps.clusters, ctx);
    return problem ? outcomeOf(problem) : this.#provisionerOf(deployment).apply(deployment, revision, ctx);
  }

  #provisionerOf({ spec: { provisioner } }: BundleDeployment): Provisioner {
    const chosen =
      provisioner === OWN_PROVISIONER
        ? this.#deps.native
        : provisioner === FLUX_PROVISIONER
          ? this.#deps.flux
          : undefined;
    if (chosen) return chosen;
    throw new Failure(
      "InvalidSpec",
      `the provisioner ${provisioner} needs a management cluster; use ${OWN_PROVISIONER} here`,
      { permanent: true },
    );
  }
}
