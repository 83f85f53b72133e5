import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE_SET, type BundleSet } from "../../schemas/api/bundle-set.ts";
import { BUNDLE, type Bundle } from "../../schemas/api/bundle.ts";
import type { Limits } from "../../schemas/limits.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import type { ArtifactReader } from "../../src/source/artifact-reader.ts";
import type { Clusters } from "../clusterapi/clusters.ts";
import type { Cache } from "../runtime/cache.ts";
import { Controller } from "../runtime/controller.ts";
import type { Log } from "../runtime/log.ts";
import type { ObjectReader } from "../runtime/object-reader.ts";
import { BundleRevisions } from "./bundle-revisions.ts";
import { DeploymentWriter, setKeyOf } from "./deployments.ts";
import { SetReconciler, type SetReconcilerDeps } from "./reconciler.ts";
import { ReleaseStore } from "./release-store.ts";
import { ANY_CLUSTER, SET_DEPLOYMENTS, type SnapshotDeps } from "./snapshot.ts";
import { type VersionClient, VersionProbes } from "./version-probe.ts";

export interface SnapshotSetupDeps {
  api: KubeApi;
  sets: Cache<BundleSet>;
  bundles: Cache<Bundle>;
  deployments: Cache<BundleDeployment>;
  clusters: Clusters;
  configMaps: ObjectReader;
  artifacts: ArtifactReader;
  limits: Limits;
}

export function snapshotDeps(deps: SnapshotSetupDeps): SnapshotDeps {
  const { api, sets, bundles, deployments, clusters, configMaps, artifacts, limits } = deps;
  return {
    sets,
    bundles,
    deployments,
    clusters,
    writer: new DeploymentWriter(api, deployments),
    bundleRevisions: new BundleRevisions({ bundles, artifacts, limits }),
    store: new ReleaseStore(api, configMaps),
  };
}

export interface SetControllerDeps extends Omit<SetReconcilerDeps, "probes"> {
  versionClient: VersionClient;
  signal: AbortSignal;
  log: Log;
}

export function setupSetController(deps: SetControllerDeps): {
  onCluster: (key: string) => void;
  stop(): Promise<void>;
} {
  const { api, resources, snapshots, stores, shards, lifecycleOf, versionClient, signal, log } = deps;
  const { sets, bundles, deployments, clusters } = snapshots;
  // A reconcile reads all of the set's clusters, so the delay that batches events grows with the number of clusters.
  const enqueueSoon = (kind: string, key: string): void => {
    for (const set of controller.dependentsOf(kind, key))
      controller.requeue(set, 10 + (sets.get(set)?.status?.clusters?.matched ?? 0));
  };
  const onCluster = (key: string): void => enqueueSoon(ANY_CLUSTER, key.replace(/\/.*/, "/"));
  const probes = new VersionProbes(versionClient, signal, onCluster);
  const reconciler = new SetReconciler({ api, resources, snapshots, stores, shards, lifecycleOf, probes });
  const controller: Controller<BundleSet> = new Controller(reconciler, resources, log);

  clusters.onChange((_kind, key) => onCluster(key));
  deployments.onIndexChange(setKeyOf, (key) => enqueueSoon(SET_DEPLOYMENTS, key));
  controller.watch(BUNDLE.kind, bundles);
  controller.watch(
    BUNDLE_SET.kind,
    sets,
    (before, after) => before.metadata.generation !== after.metadata.generation,
  );
  for (const { type, changes } of [stores.secrets, stores.configMaps]) controller.watch(type.kind, changes);
  controller.start();
  return { onCluster, stop: () => controller.stop() };
}
