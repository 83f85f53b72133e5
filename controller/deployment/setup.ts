import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import { BUNDLE_DEPLOYMENT, type BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE, type Bundle } from "../../schemas/api/bundle.ts";
import { findCondition } from "../../schemas/api/resource.ts";
import { toJson } from "../../src/base/json.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import { whyUnresolved } from "../../src/source/resolved.ts";
import { type Cache, keyOf } from "../runtime/cache.ts";
import { Controller } from "../runtime/controller.ts";
import type { Log } from "../runtime/log.ts";
import type { ObjectReader } from "../runtime/object-reader.ts";
import type { ApiResourceStore, ResourceStore } from "../runtime/resource-store.ts";
import type { TargetPool } from "../targets/pool.ts";
import { AnnotationWriter } from "./annotation-writer.ts";
import type { ClaimSources } from "./claims.ts";
import { DesiredStateLoader, type DesiredStateLoaderDeps } from "./desired-state.ts";
import type { CliOverrides } from "./preconditions.ts";
import { publishArtifact } from "./provisioners/external.ts";
import { FluxObjects } from "./provisioners/flux/objects.ts";
import { FluxProvisioner } from "./provisioners/flux/provisioner.ts";
import { NativeProvisioner } from "./provisioners/native.ts";
import { Readiness } from "./provisioners/readiness.ts";
import { Visits } from "./provisioners/visits.ts";
import { DeploymentReconciler, type DeploymentReconcilerDeps } from "./reconciler.ts";

export interface DeploymentControllerDeps extends DesiredStateLoaderDeps {
  deployments: ResourceStore<BundleDeployment>;
  targets: TargetPool;
  command?: CliOverrides;
  /** Absent for a command. */
  management?: { api: KubeApi; namespace: string | undefined; resources: ApiResourceStore<BundleDeployment> };
  shardFilter?: DeploymentReconcilerDeps["shardFilter"];
  holdsOf?: DeploymentReconcilerDeps["holdsOf"];
  setClaimants?: ClaimSources["setClaimants"];
  log: Log;
}

export function setupDeploymentController(deps: DeploymentControllerDeps): {
  contents: DesiredStateLoader;
  wake(key: string): void;
  stop(): Promise<void>;
} {
  const { deployments, bundles, stores, clusters, targets, management, log } = deps;
  const shared = {
    ...deps,
    deployments: deployments.cache,
    clusters,
    contents: new DesiredStateLoader(deps),
    readiness: new Readiness(),
    annotations: management && new AnnotationWriter(management.api, management.resources),
  };
  const visits = new Visits(targets, (key, delayMs) => controller.requeue(key, delayMs));
  const onFollowed = ({ type, changes }: ObjectReader): void => controller.watch(type.kind, changes);
  const objects = management && new FluxObjects({ ...management, secrets: stores.secrets, log, onFollowed });
  const reconciler = new DeploymentReconciler({
    bundles,
    clusters,
    readiness: shared.readiness,
    deployments: deployments.cache,
    holdsOf: deps.holdsOf,
    shardFilter: deps.shardFilter,
    applier: new NativeProvisioner({ ...shared, visits }),
    flux: objects && new FluxProvisioner({ ...shared, objects }),
    offer:
      management &&
      ((deployment, ctx) => publishArtifact(deployment, { ...shared, resources: management.resources }, ctx)),
  });

  const controller: Controller<BundleDeployment> = new Controller(reconciler, deployments, log);
  controller.watch(BUNDLE.kind, bundles, (before, after) => offerOf(before) !== offerOf(after));
  controller.watch(
    BUNDLE_DEPLOYMENT.kind,
    deployments.cache,
    (before, after) => standingOf(before) !== standingOf(after),
  );
  // A cache that lagged may have shown a deployment as older than its target.
  deployments.cache.onChange((key, before, after) => {
    const [was, is] = [before, after].map((each) => each?.metadata.annotations?.[ANNOTATIONS.lastWrite.key]);
    if (was !== is && after?.status?.pendingApprovals) controller.enqueue(key);
  });
  [stores.secrets, stores.configMaps].forEach(onFollowed);
  clusters?.onChange((kind, key) =>
    controller.dependentsOf(kind, key).forEach((dependent) => controller.enqueue(dependent)),
  );
  controller.start();
  return {
    contents: shared.contents,
    wake: (key) => controller.enqueue(key),
    async stop() {
      await controller.stop();
      targets.close();
    },
  };
}

/** What a deployment reads of a Bundle: its artifact or else why there is none, and its spec for a pin. */
function offerOf(bundle: Bundle): string {
  const { metadata, status } = bundle;
  const { revision, digest } = status?.artifact ?? {};
  return toJson([
    metadata.uid,
    metadata.generation,
    revision ?? findCondition(status, "Ready")?.message,
    digest,
    whyUnresolved(bundle)?.message,
  ]);
}

/** What one deployment reads of another. */
function standingOf({ metadata, status = {} }: BundleDeployment): string {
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

/** The revisions that deployments run or are moving to, by the key of their Bundle. */
export function referencedRevisions(deployments: Cache<BundleDeployment>): Map<string, Set<string>> {
  const named = new Map<string, Set<string>>();
  for (const { metadata, spec, status } of deployments.values()) {
    const key = keyOf({ namespace: metadata.namespace, name: spec.bundleRef.name });
    const revisions = named.get(key) ?? new Set<string>();
    for (const revision of [
      spec.revision,
      status?.artifact?.revision,
      status?.appliedRevision,
      status?.attemptedRevision,
    ])
      if (revision) revisions.add(revision);
    named.set(key, revisions);
  }
  return named;
}
