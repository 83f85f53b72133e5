import { BUNDLE_DEPLOYMENT, type BundleDeployment } from "../../schemas/bundle-deployment.ts";
import { BUNDLE, type Bundle } from "../../schemas/bundle.ts";
import type { Limits } from "../../schemas/limits.ts";
import { findCondition } from "../../schemas/resource.ts";
import type { ClusterAccess } from "../../src/kube/access.ts";
import { type Cache, keyOf } from "../runtime/cache.ts";
import { Controller } from "../runtime/controller.ts";
import type { Log } from "../runtime/log.ts";
import type { Resources } from "../runtime/resources.ts";
import type { InputStores } from "./inputs.ts";
import { DeploymentReconciler } from "./reconciler.ts";
import { type ArtifactReader, Renderings } from "./renderings.ts";
import { Targets } from "./targets.ts";

export interface ApplierSurroundings {
  deployments: Resources<BundleDeployment>;
  bundles: Cache<Bundle>;
  stores: InputStores;
  /** The management cluster. */
  local: ClusterAccess;
  readArtifact: ArtifactReader;
  limits: Limits;
  log: Log;
}

export function startApplierService(surroundings: ApplierSurroundings): { stop(): Promise<void> } {
  const { deployments, bundles, stores, readArtifact, limits, log } = surroundings;
  const targets = new Targets(stores.secrets, surroundings.local);
  const renderings = new Renderings(readArtifact, limits);
  const reconciler = new DeploymentReconciler({
    bundles,
    deployments: deployments.cache,
    renderings,
    targets,
    stores,
    requeue: (key, delayMs) => controller.requeue(key, delayMs),
  });

  const controller: Controller<BundleDeployment> = new Controller(reconciler, deployments, log);
  controller.follow(BUNDLE.kind, bundles, (before, after) => offerOf(before) !== offerOf(after));
  controller.follow(BUNDLE_DEPLOYMENT.kind, deployments.cache, () => false);
  for (const { type, changes } of [stores.secrets, stores.configMaps]) controller.follow(type.kind, changes);
  controller.start();
  return {
    async stop() {
      await controller.stop();
      targets.close();
    },
  };
}

/** What a deployment reads of a Bundle: its artifact, or else why there is none. */
function offerOf({ status }: Bundle): string | undefined {
  return status?.artifact
    ? status.artifact.revision + status.artifact.digest
    : findCondition(status, "Ready")?.message;
}

/** The revisions that deployments run or are moving to, by the key of their Bundle. */
export function namedRevisions(deployments: Cache<BundleDeployment>): Map<string, Set<string>> {
  const named = new Map<string, Set<string>>();
  for (const { metadata, spec, status } of deployments.values()) {
    const key = keyOf({ namespace: metadata.namespace, name: spec.bundleRef.name });
    const revisions = named.get(key) ?? new Set<string>();
    for (const revision of [status?.appliedRevision, status?.attemptedRevision])
      if (revision) revisions.add(revision);
    named.set(key, revisions);
  }
  return named;
}
