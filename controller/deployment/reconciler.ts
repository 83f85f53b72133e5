import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import {
  BUNDLE_DEPLOYMENT,
  type BundleDeployment,
  FLUX_PROVISIONER,
  hasExternalProvisioner,
  hasFinished,
  OWN_PROVISIONER,
} from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE } from "../../schemas/api/bundle.ts";
import type { Hold } from "../../schemas/api/lifecycle.ts";
import type { Reason } from "../../schemas/api/reasons.ts";
import { Failure } from "../../src/base/failure.ts";
import { awaitsDeleteHook, belongsToDeletedCluster, isBeingMoved } from "../../src/clusterapi/cluster.ts";
import { DELETION_SETTLE_MS, whyDependentsHold } from "../../src/deploy/dependents.ts";
import type { ClusterReader } from "../clusterapi/clusters.ts";
import {
  type ReconcileContext,
  type Reconciler,
  type ReconcileResult,
  type ShardFilter,
  waitingOn,
} from "../runtime/reconciler.ts";
import { clusterPauseReason, findCluster, requireUsableCluster } from "./cluster.ts";
import { wantedRevision } from "./desired-state.ts";
import type { PreconditionDeps } from "./preconditions.ts";
import type { NativeProvisioner } from "./provisioners/native.ts";
import { ORPHAN_HINT, type Provisioner } from "./provisioners/provisioner.ts";
import { isSoaking, type Readiness } from "./provisioners/readiness.ts";

/** An event ends these, so they are neither failures nor retried. */
const WAITS: Reason[] = [
  "ClusterNotReady",
  "BundleNotReady",
  "DependencyNotReady",
  "ApprovalRequired",
  "UnknownField",
];

export interface DeploymentReconcilerDeps extends Pick<PreconditionDeps, "bundles" | "deployments"> {
  applier: NativeProvisioner;
  readiness: Readiness;
  // These are absent where there is no management cluster.
  clusters: ClusterReader | undefined;
  shardFilter: ShardFilter<BundleDeployment> | undefined;
  flux: Provisioner | undefined;
  holdsOf: ((deployment: BundleDeployment) => Hold[] | undefined) | undefined;
  offer:
    ((deployment: BundleDeployment, ctx: ReconcileContext<BundleDeployment>) => Promise<void>) | undefined;
}

/** What holds for every provisioner: the revision, the Cluster's life cycle, and what a deletion means. */
export class DeploymentReconciler implements Reconciler<BundleDeployment> {
  readonly definition = BUNDLE_DEPLOYMENT;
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
    ctx: ReconcileContext<BundleDeployment>,
  ): Promise<void> | undefined {
    return hasExternalProvisioner(deployment) ? this.#deps.offer?.(deployment, ctx) : undefined;
  }

  updateSharedStatus(deployment: BundleDeployment, ctx: ReconcileContext<BundleDeployment>): void {
    ctx.setStatus({ holds: this.#deps.holdsOf?.(deployment) });
  }

  pauseReason(
    deployment: BundleDeployment,
    ctx: ReconcileContext<BundleDeployment>,
  ): Promise<string | undefined> {
    return clusterPauseReason(deployment, this.#deps.clusters, ctx);
  }

  async reconcileSuspended(
    deployment: BundleDeployment,
    ctx: ReconcileContext<BundleDeployment>,
  ): Promise<void> {
    this.#deps.readiness.stopClock(deployment, ctx);
    await this.#provisionerOf(deployment).suspend?.(deployment, ctx);
  }

  async reconcile(
    deployment: BundleDeployment,
    ctx: ReconcileContext<BundleDeployment>,
  ): Promise<ReconcileResult> {
    ctx.track(BUNDLE.kind, deployment.spec.bundleRef.name);
    const revision = wantedRevision(deployment, this.#deps.bundles);
    ctx.setStatus({
      attemptedRevision: revision ?? deployment.status?.attemptedRevision,
      pendingApprovals: undefined,
      soak: isSoaking(deployment) ? deployment.status?.soak : undefined,
    });
    try {
      await requireUsableCluster(deployment, this.#deps.clusters, ctx);
      return await this.#provisionerOf(deployment).apply(deployment, revision, ctx);
    } catch (error) {
      if (!(error instanceof Failure) || !WAITS.includes(error.reason)) throw error;
      this.#deps.readiness.stopClock(deployment, ctx);
      return waitingOn(error);
    }
  }

  async finalize(
    deployment: BundleDeployment,
    ctx: ReconcileContext<BundleDeployment>,
  ): Promise<ReconcileResult> {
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
    if (isBeingMoved(deployment) || isClusterGone) return provisioner.remove(deployment, "untouched", ctx);

    const pause = spec.suspend ? "it is suspended" : await this.pauseReason(deployment, ctx);
    if (spec.deletionPolicy === "Orphan" || hasFinished(deployment))
      return provisioner.remove(deployment, pause ? "untouched" : "orphan", ctx);
    if (pause)
      return {
        kind: "waiting",
        reason: spec.suspend ? "Suspended" : "Paused",
        message: `${pause}: resume it to uninstall, or, ${ORPHAN_HINT}`,
      };
    const neighbours = [...this.#deps.deployments.values()].filter(
      ({ metadata }) => metadata.namespace === deployment.metadata.namespace,
    );
    const hold = whyDependentsHold(deployment, neighbours, {
      isClusterGoing: isCleaningUp === true,
      nowMs: Date.now(),
    });
    if (hold) {
      for (const name of hold.dependents) ctx.track(BUNDLE_DEPLOYMENT.kind, name);
      const message = `${hold.message}; ${ORPHAN_HINT}`;
      return { kind: "waiting", reason: "DependentsRemain", message, recheckMs: DELETION_SETTLE_MS };
    }
    try {
      ctx.setStatus({ pendingApprovals: undefined });
      return await provisioner.remove(deployment, "uninstall", ctx);
    } catch (error) {
      if (error instanceof Failure && error.reason === "ApprovalRequired") return waitingOn(error);
      throw error instanceof Failure
        ? new Failure(error.reason, `cannot uninstall: ${error.message}; ${ORPHAN_HINT}`, error)
        : error;
    }
  }

  onRemoved(key: string): void {
    this.#deps.applier.forget(key);
    this.#deps.readiness.forget(key);
  }

  #provisionerOf({ spec: { provisioner } }: BundleDeployment): Provisioner {
    const chosen =
      provisioner === OWN_PROVISIONER
        ? this.#deps.applier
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
