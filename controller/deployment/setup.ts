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
import type { Referenced } from "../runtime/object-reader.ts";
import type { ClusterResources, Resources } from "../runtime/resource-store.ts";
import type { Targets } from "../targets/pool.ts";
import { AnnotationWriter } from "./annotation-writer.ts";
import type { ClaimSources } from "./claims.ts";
import { Contents, type ContentSources } from "./desired-state.ts";
import type { CommandRights } from "./preconditions.ts";
import { offerArtifact } from "./provisioners/external.ts";
import { FluxObjects } from "./provisioners/flux/objects.ts";
import { FluxProvisioner } from "./provisioners/flux/provisioner.ts";
import { Applier } from "./provisioners/native.ts";
import { Readiness } from "./provisioners/readiness.ts";
import { Visits } from "./provisioners/visits.ts";
import { DeploymentReconciler, type DeploymentSurroundings } from "./reconciler.ts";

export interface ApplierSurroundings extends ContentSources {
  deployments: Resources<BundleDeployment>;
  targets: Targets;
  command?: CommandRights;
  /** Absent for a command. */
  management?: { api: KubeApi; namespace: string | undefined; resources: ClusterResources<BundleDeployment> };
  custody?: DeploymentSurroundings["custody"];
  holdsOf?: DeploymentSurroundings["holdsOf"];
  setClaimants?: ClaimSources["setClaimants"];
  log: Log;
}

export function startApplierService(surroundings: ApplierSurroundings): {
  contents: Contents;
  wake(key: string): void;
  stop(): Promise<void>;
} {
  const { deployments, bundles, stores, clusters, targets, management, log } = surroundings;
  const parts = {
    ...surroundings,
    deployments: deployments.cache,
    clusters,
    contents: new Contents(surroundings),
    readiness: new Readiness(),
    annotations: management && new AnnotationWriter(management.api, management.resources),
  };
  const visits = new Visits(targets, (key, delayMs) => controller.requeue(key, delayMs));
  const onFollowed = ({ type, changes }: Referenced): void => controller.follow(type.kind, changes);
  const objects = management && new FluxObjects({ ...management, secrets: stores.secrets, log, onFollowed });
  const reconciler = new DeploymentReconciler({
    bundles,
    clusters,
    readiness: parts.readiness,
    deployments: deployments.cache,
    holdsOf: surroundings.holdsOf,
    custody: surroundings.custody,
    applier: new Applier({ ...parts, visits }),
    flux: objects && new FluxProvisioner({ ...parts, objects }),
    offer:
      management &&
      ((deployment, pass) => offerArtifact(deployment, { ...parts, resources: management.resources }, pass)),
  });

  const controller: Controller<BundleDeployment> = new Controller(reconciler, deployments, log);
  controller.follow(BUNDLE.kind, bundles, (before, after) => offerOf(before) !== offerOf(after));
  controller.follow(
    BUNDLE_DEPLOYMENT.kind,
    deployments.cache,
    (before, after) => standingOf(before) !== standingOf(after),
  );
  // A cache that lagged may have shown a deployment as older than its target.
  deployments.cache.onChange((key, before, after) => {
    const [was, is] = [before, after].map((each) => each?.metadata.annotations?.[ANNOTATIONS.lastWrite.key]);
    if (was !== is && after?.status?.pendingApprovals) controller.wake(key);
  });
  [stores.secrets, stores.configMaps].forEach(onFollowed);
  clusters?.onChange((kind, key) =>
    controller.dependentsOf(kind, key).forEach((dependent) => controller.wake(dependent)),
  );
  controller.start();
  return {
    contents: parts.contents,
    wake: (key) => controller.wake(key),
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
export function namedRevisions(deployments: Cache<BundleDeployment>): Map<string, Set<string>> {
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
