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
import { awaitsDeleteHook, isMovingAway, isOfEarlierCluster } from "../../src/clusterapi/cluster.ts";
import { DELETION_SETTLE_MS, whyDependentsHold } from "../../src/deploy/dependents.ts";
import type { ClusterReader } from "../clusterapi/clusters.ts";
import { type Custody, type Pass, type Progress, type Reconciler, waitingOn } from "../runtime/reconciler.ts";
import { findCluster, requireUsableCluster, whyPaused } from "./cluster.ts";
import { wantedRevision } from "./desired-state.ts";
import type { Neighbourhood } from "./preconditions.ts";
import type { Applier } from "./provisioners/native.ts";
import { type Provisioner, WAY_OUT } from "./provisioners/provisioner.ts";
import { isSoaking, type Readiness } from "./provisioners/readiness.ts";

/** An event ends these, so they are neither failures nor retried. */
const WAITS: Reason[] = [
  "ClusterNotReady",
  "BundleNotReady",
  "DependencyNotReady",
  "ApprovalRequired",
  "UnknownField",
];

export interface DeploymentSurroundings extends Pick<Neighbourhood, "bundles" | "deployments"> {
  applier: Applier;
  readiness: Readiness;
  // These are absent where there is no management cluster.
  clusters: ClusterReader | undefined;
  custody: Custody<BundleDeployment> | undefined;
  flux: Provisioner | undefined;
  holdsOf: ((deployment: BundleDeployment) => Hold[] | undefined) | undefined;
  offer: ((deployment: BundleDeployment, pass: Pass<BundleDeployment>) => Promise<void>) | undefined;
}

/** What holds for every provisioner: the revision, the Cluster's life cycle, and what a deletion means. */
export class DeploymentReconciler implements Reconciler<BundleDeployment> {
  readonly definition = BUNDLE_DEPLOYMENT;
  readonly custody: Custody<BundleDeployment> | undefined;
  readonly #around: DeploymentSurroundings;

  constructor(surroundings: DeploymentSurroundings) {
    this.#around = surroundings;
    this.custody = surroundings.custody;
  }

  groupOf({ metadata, spec }: BundleDeployment): string {
    return `${metadata.namespace}/${JSON.stringify(spec.target)}`;
  }

  assist(deployment: BundleDeployment, pass: Pass<BundleDeployment>): Promise<void> | undefined {
    return hasExternalProvisioner(deployment) ? this.#around.offer?.(deployment, pass) : undefined;
  }

  observe(deployment: BundleDeployment, pass: Pass<BundleDeployment>): void {
    pass.setStatus({ holds: this.#around.holdsOf?.(deployment) });
  }

  whyPaused(deployment: BundleDeployment, pass: Pass<BundleDeployment>): Promise<string | undefined> {
    return whyPaused(deployment, this.#around.clusters, pass);
  }

  async whileSuspended(deployment: BundleDeployment, pass: Pass<BundleDeployment>): Promise<void> {
    this.#around.readiness.stopClock(deployment, pass);
    await this.#provisionerOf(deployment).rest?.(deployment, pass);
  }

  async reconcile(deployment: BundleDeployment, pass: Pass<BundleDeployment>): Promise<Progress> {
    pass.dependOn(BUNDLE.kind, deployment.spec.bundleRef.name);
    const revision = wantedRevision(deployment, this.#around.bundles);
    pass.setStatus({
      attemptedRevision: revision ?? deployment.status?.attemptedRevision,
      pendingApprovals: undefined,
      soak: isSoaking(deployment) ? deployment.status?.soak : undefined,
    });
    try {
      await requireUsableCluster(deployment, this.#around.clusters, pass);
      return await this.#provisionerOf(deployment).provide(deployment, revision, pass);
    } catch (error) {
      if (!(error instanceof Failure) || !WAITS.includes(error.reason)) throw error;
      this.#around.readiness.stopClock(deployment, pass);
      return waitingOn(error);
    }
  }

  async finalize(deployment: BundleDeployment, pass: Pass<BundleDeployment>): Promise<Progress> {
    const { spec } = deployment;
    const provisioner = this.#provisionerOf(deployment);
    const cluster = await findCluster(deployment, this.#around.clusters, pass);
    const isCleaningUp =
      cluster &&
      awaitsDeleteHook(cluster) &&
      ANNOTATIONS.beforeCluster.key in (deployment.metadata.annotations ?? {});
    const isClusterGone =
      spec.target.cluster &&
      (!cluster ||
        (cluster.metadata.deletionTimestamp && !isCleaningUp) ||
        isOfEarlierCluster(deployment, cluster));
    if (isMovingAway(deployment) || isClusterGone) return provisioner.withdraw(deployment, "untouched", pass);

    const pause = spec.suspend ? "it is suspended" : await this.whyPaused(deployment, pass);
    if (spec.deletionPolicy === "Orphan" || hasFinished(deployment))
      return provisioner.withdraw(deployment, pause ? "untouched" : "orphan", pass);
    if (pause)
      return {
        kind: "waiting",
        reason: spec.suspend ? "Suspended" : "Paused",
        message: `${pause}: resume it to uninstall, or, ${WAY_OUT}`,
      };
    const neighbours = [...this.#around.deployments.values()].filter(
      ({ metadata }) => metadata.namespace === deployment.metadata.namespace,
    );
    const hold = whyDependentsHold(deployment, neighbours, {
      isClusterGoing: isCleaningUp === true,
      nowMs: Date.now(),
    });
    if (hold) {
      for (const name of hold.dependents) pass.dependOn(BUNDLE_DEPLOYMENT.kind, name);
      const message = `${hold.message}; ${WAY_OUT}`;
      return { kind: "waiting", reason: "DependentsRemain", message, recheckMs: DELETION_SETTLE_MS };
    }
    try {
      pass.setStatus({ pendingApprovals: undefined });
      return await provisioner.withdraw(deployment, "uninstall", pass);
    } catch (error) {
      if (error instanceof Failure && error.reason === "ApprovalRequired") return waitingOn(error);
      throw error instanceof Failure
        ? new Failure(error.reason, `cannot uninstall: ${error.message}; ${WAY_OUT}`, error)
        : error;
    }
  }

  forget(key: string): void {
    this.#around.applier.forget(key);
    this.#around.readiness.forget(key);
  }

  #provisionerOf({ spec: { provisioner } }: BundleDeployment): Provisioner {
    const chosen =
      provisioner === OWN_PROVISIONER
        ? this.#around.applier
        : provisioner === FLUX_PROVISIONER
          ? this.#around.flux
          : undefined;
    if (chosen) return chosen;
    throw new Failure(
      "InvalidSpec",
      `the provisioner ${provisioner} needs a management cluster; use ${OWN_PROVISIONER} here`,
      { permanent: true },
    );
  }
}
