import { SET_LABEL } from "../../schemas/api/annotations.ts";
import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE_SET, type BundleSet } from "../../schemas/api/bundle-set.ts";
import { BUNDLE, type Bundle } from "../../schemas/api/bundle.ts";
import type { Limits } from "../../schemas/limits.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import type { ArtifactReader } from "../../src/source/artifact-reader.ts";
import type { Clusters } from "../clusterapi/clusters.ts";
import { type Cache, keyOf } from "../runtime/cache.ts";
import { Controller } from "../runtime/controller.ts";
import type { Log } from "../runtime/log.ts";
import { BundleRevisions } from "./bundle-revisions.ts";
import { DeploymentWriter } from "./deployments.ts";
import { SetReconciler, type SetReconcilerDeps } from "./reconciler.ts";
import { ReleaseStore } from "./release-store.ts";
import { ANY_CLUSTER, SET_DEPLOYMENTS, type SnapshotDeps } from "./snapshot.ts";
import { type VersionClient, VersionProbes } from "./version-probe.ts";

export interface SetControllerDeps {
  api: KubeApi;
  sets: Cache<BundleSet>;
  bundles: Cache<Bundle>;
  deployments: Cache<BundleDeployment>;
  clusters: Clusters;
  stores: SetReconcilerDeps["stores"];
  artifacts: ArtifactReader;
  limits: Limits;
}

export function snapshotDeps(deps: SetControllerDeps): SnapshotDeps {
  const { api, deployments, stores } = deps;
  return {
    ...deps,
    children: new DeploymentWriter(api, deployments),
    bundleRevisions: new BundleRevisions(deps),
    store: new ReleaseStore(api, stores.configMaps),
  };
}

export function setupSetController(
  deps: Omit<SetControllerDeps, "sets"> & {
    resources: SetReconcilerDeps["resources"];
    shards: string[];
    asker: VersionClient;
    lifecycleOf: SetReconcilerDeps["lifecycleOf"];
    signal: AbortSignal;
    log: Log;
  },
): { sources: SnapshotDeps; onCluster: (key: string) => void; stop(): Promise<void> } {
  const { resources, bundles, deployments, clusters, stores, asker: client, signal, log } = deps;
  const sets = resources.cache;
  // A pass reads the whole fleet, so the events of a large one are gathered for longer.
  const wakeSoon = (kind: string, key: string): void => {
    for (const set of controller.dependentsOf(kind, key))
      controller.requeue(set, 10 + (sets.get(set)?.status?.clusters?.matched ?? 0));
  };
  const onCluster = (key: string): void => wakeSoon(ANY_CLUSTER, key.replace(/\/.*/, "/"));
  const sources = snapshotDeps({ ...deps, sets });
  const reconciler = new SetReconciler({
    ...sources,
    api: deps.api,
    lifecycleOf: deps.lifecycleOf,
    shards: deps.shards,
    resources,
    stores,
    probes: new VersionProbes(client, signal, onCluster),
    requeue: (key, delayMs) => controller.requeue(key, delayMs),
  });
  const controller: Controller<BundleSet> = new Controller(reconciler, resources, log);

  clusters.onChange((_kind, key) => onCluster(key));
  deployments.onChange((_key, before, after) => {
    for (const { metadata } of [before, after].filter((deployment) => deployment !== undefined))
      wakeSoon(
        SET_DEPLOYMENTS,
        keyOf({ namespace: metadata.namespace, name: metadata.labels?.[SET_LABEL] ?? "" }),
      );
  });
  controller.watch(BUNDLE.kind, bundles);
  controller.watch(
    BUNDLE_SET.kind,
    sets,
    (before, after) => before.metadata.generation !== after.metadata.generation,
  );
  for (const { type, changes } of [stores.secrets, stores.configMaps]) controller.watch(type.kind, changes);
  controller.start();
  return { sources, onCluster, stop: () => controller.stop() };
}
