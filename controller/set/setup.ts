import { SET_LABEL } from "../../schemas/api/annotations.ts";
import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE_SET, type BundleSet } from "../../schemas/api/bundle-set.ts";
import { BUNDLE, type Bundle } from "../../schemas/api/bundle.ts";
import type { Limits } from "../../schemas/limits.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import type { Artifacts } from "../../src/source/artifact-reader.ts";
import type { Clusters } from "../clusterapi/clusters.ts";
import { type Cache, keyOf } from "../runtime/cache.ts";
import { Controller } from "../runtime/controller.ts";
import type { Log } from "../runtime/log.ts";
import { Offers } from "./bundle-revisions.ts";
import { Children } from "./deployments.ts";
import { SetReconciler, type SetSurroundings } from "./reconciler.ts";
import { ReleaseStore } from "./release-store.ts";
import { ANY_CLUSTER, type FleetSources, SET_DEPLOYMENTS } from "./snapshot.ts";
import { type VersionAsker, VersionProbes } from "./version-probe.ts";

export interface FleetSurroundings {
  api: KubeApi;
  sets: Cache<BundleSet>;
  bundles: Cache<Bundle>;
  deployments: Cache<BundleDeployment>;
  clusters: Clusters;
  stores: SetSurroundings["stores"];
  artifacts: Artifacts;
  limits: Limits;
}

export function fleetSources(surroundings: FleetSurroundings): FleetSources {
  const { api, deployments, stores } = surroundings;
  return {
    ...surroundings,
    children: new Children(api, deployments),
    offers: new Offers(surroundings),
    store: new ReleaseStore(api, stores.configMaps),
  };
}

export function startSetService(
  surroundings: Omit<FleetSurroundings, "sets"> & {
    resources: SetSurroundings["resources"];
    shards: string[];
    asker: VersionAsker;
    lifecycleOf: SetSurroundings["lifecycleOf"];
    signal: AbortSignal;
    log: Log;
  },
): { sources: FleetSources; onCluster: (key: string) => void; stop(): Promise<void> } {
  const { resources, bundles, deployments, clusters, stores, asker, signal, log } = surroundings;
  const sets = resources.cache;
  // A pass reads the whole fleet, so the events of a large one are gathered for longer.
  const wakeSoon = (kind: string, key: string): void => {
    for (const set of controller.dependentsOf(kind, key))
      controller.requeue(set, 10 + (sets.get(set)?.status?.clusters?.matched ?? 0));
  };
  const onCluster = (key: string): void => wakeSoon(ANY_CLUSTER, key.replace(/\/.*/, "/"));
  const sources = fleetSources({ ...surroundings, sets });
  const reconciler = new SetReconciler({
    ...sources,
    api: surroundings.api,
    lifecycleOf: surroundings.lifecycleOf,
    shards: surroundings.shards,
    resources,
    stores,
    probes: new VersionProbes(asker, signal, onCluster),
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
  controller.follow(BUNDLE.kind, bundles);
  controller.follow(
    BUNDLE_SET.kind,
    sets,
    (before, after) => before.metadata.generation !== after.metadata.generation,
  );
  for (const { type, changes } of [stores.secrets, stores.configMaps]) controller.follow(type.kind, changes);
  controller.start();
  return { sources, onCluster, stop: () => controller.stop() };
}
