import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import { BUNDLE_DEPLOYMENT, type BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE, type Bundle } from "../../schemas/api/bundle.ts";
import { findCondition } from "../../schemas/api/resource.ts";
import { toJson } from "../../src/base/json.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import { unresolvedFailure } from "../../src/source/resolved.ts";
import type { ClusterReader } from "../clusterapi/clusters.ts";
import type { Cache } from "../runtime/cache.ts";
import { Controller } from "../runtime/controller.ts";
import type { Log } from "../runtime/log.ts";
import type { ObjectReader } from "../runtime/object-reader.ts";
import type { ApiResourceStore, ResourceStore } from "../runtime/resource-store.ts";
import type { TargetPool } from "../targets/pool.ts";
import { AnnotationWriter } from "./annotation-writer.ts";
import type { ClaimDeps } from "./claims.ts";
import { bundleKeyOf, type DesiredStateLoader } from "./desired-state.ts";
import type { InputStores } from "./inputs.ts";
import type { CliOverrides } from "./preconditions.ts";
import { publishArtifact } from "./provisioners/external.ts";
import { FluxObjects } from "./provisioners/flux/objects.ts";
import { FluxProvisioner } from "./provisioners/flux/provisioner.ts";
import { NativeProvisioner } from "./provisioners/native/provisioner.ts";
import { Readiness } from "./provisioners/readiness.ts";
import { DeploymentReconciler, type DeploymentReconcilerDeps } from "./reconciler.ts";

export interface DeploymentControllerDeps {
  deployments: ResourceStore<BundleDeployment>;
  bundles: Cache<Bundle>;
  stores: InputStores;
  loader: DesiredStateLoader;
  targets: TargetPool;
  log: Log;
  /** Present for `bundle apply -f`. */
  command?: CliOverrides;
  /** Absent for `bundle apply -f`. */
  management?: {
    api: KubeApi;
    namespace: string | undefined;
    resources: ApiResourceStore<BundleDeployment>;
    clusters: ClusterReader;
    shardFilter: DeploymentReconcilerDeps["shardFilter"];
    holdsOf: DeploymentReconcilerDeps["holdsOf"];
    setClaimants: ClaimDeps["setClaimants"];
  };
}

export function setupDeploymentController(deps: DeploymentControllerDeps): Controller<BundleDeployment> {
  const { bundles, stores, loader, targets, log, command, management } = deps;
  const { api, namespace, resources, clusters, shardFilter, holdsOf, setClaimants } = management ?? {};
  const deployments = deps.deployments.cache;
  const readiness = new Readiness();
  const watch = ({ type, changes }: ObjectReader): void => controller.watch(type.kind, changes);
  const objects = api && new FluxObjects({ api, namespace, secrets: stores.secrets, log, onWatch: watch });
  const native = new NativeProvisioner({
    api,
    bundles,
    deployments,
    loader,
    targets,
    readiness,
    command,
    setClaimants,
    annotations: api && resources && new AnnotationWriter(api, resources),
    requeue: (key, delayMs) => controller.requeue(key, delayMs),
  });
  const reconciler = new DeploymentReconciler({
    bundles,
    deployments,
    clusters,
    readiness,
    holdsOf,
    shardFilter,
    native,
    flux: objects && new FluxProvisioner({ objects, bundles, deployments, loader, targets, readiness }),
    publishArtifact:
      resources &&
      ((deployment, ctx) =>
        publishArtifact(deployment, { bundles, deployments, loader, clusters, resources }, ctx)),
  });

  const controller: Controller<BundleDeployment> = new Controller(reconciler, deps.deployments, log);
  controller.watch(BUNDLE.kind, bundles, (before, after) => bundleFieldsOf(before) !== bundleFieldsOf(after));
  controller.watch(
    BUNDLE_DEPLOYMENT.kind,
    deployments,
    (before, after) => dependencyFieldsOf(before) !== dependencyFieldsOf(after),
  );
  // An outdated cache may have made a deployment look older than its target, so reconcile it again when its timestamp
  // changes.
  deployments.onChange((key, before, after) => {
    const [previous, current] = [before, after].map(
      (each) => each?.metadata.annotations?.[ANNOTATIONS.lastWrite.key],
    );
    if (previous !== current && after?.status?.pendingApprovals) controller.enqueue(key);
  });
  [stores.secrets, stores.configMaps].forEach(watch);
  clusters?.onChange((kind, key) =>
    controller.dependentsOf(kind, key).forEach((dependent) => controller.enqueue(dependent)),
  );
  controller.start();
  return controller;
}

/**
 * Returns the fields of a Bundle that a deployment depends on: the artifact or the reason why there is none, and the
 * generation for pinned revisions.
 */
function bundleFieldsOf(bundle: Bundle): string {
  const { metadata, status } = bundle;
  const { revision, digest } = status?.artifact ?? {};
  return toJson([
    metadata.uid,
    metadata.generation,
    revision ?? findCondition(status, "Ready")?.message,
    digest,
    unresolvedFailure(bundle)?.message,
  ]);
}

/** Returns the fields of a deployment that other deployments depend on. */
function dependencyFieldsOf({ metadata, status = {} }: BundleDeployment): string {
  const conditions = status.conditions?.map((condition) => condition.type + condition.status).sort();
  return toJson([
    metadata.generation,
    status.appliedRevision,
    status.appliedGeneration,
    status.appliedInput,
    status.appliedKubernetesVersion,
    conditions,
  ]);
}

/** Returns the revisions of a Bundle that deployments run or are moving to. */
export function referencedRevisions(deployments: Cache<BundleDeployment>, bundleKey: string): Set<string> {
  const revisions = deployments
    .byIndex(bundleKeyOf, bundleKey)
    .flatMap(({ spec, status }) => [
      spec.revision,
      status?.artifact?.revision,
      status?.appliedRevision,
      status?.attemptedRevision,
    ]);
  return new Set(revisions.flatMap((revision) => revision || []));
}
