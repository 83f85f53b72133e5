import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE_SET, type BundleSet } from "../../schemas/api/bundle-set.ts";
import type { Bundle } from "../../schemas/api/bundle.ts";
import type { Limits } from "../../schemas/limits.ts";
import { MACHINE_KIND, trimMachine } from "../../src/clusterapi/machine.ts";
import { DEFAULT_SHARD } from "../../src/fleet/sharding.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import type { ClusterConfig } from "../../src/kube/config/cluster-config.ts";
import { CONFIG_MAP } from "../../src/kube/resource-types.ts";
import { Connection } from "../../src/kube/transport/connection.ts";
import type { ArtifactReader } from "../../src/source/artifact-reader.ts";
import { Clusters } from "../clusterapi/clusters.ts";
import { VersionedInformer } from "../clusterapi/versioned-informer.ts";
import { DesiredStateLoader } from "../deployment/desired-state.ts";
import { setupDeploymentController } from "../deployment/setup.ts";
import { ClusterIndex } from "../lifecycle/cluster-index.ts";
import type { Extension } from "../lifecycle/extension.ts";
import { deploymentHolds, watchHolds, lifecycleStatus } from "../lifecycle/status.ts";
import { type Cache, startInformer } from "../runtime/cache.ts";
import type { ElectionSettings } from "../runtime/leader-election.ts";
import type { Log } from "../runtime/log.ts";
import { CachedObjectReader } from "../runtime/object-reader.ts";
import type { ApiResourceStore } from "../runtime/resource-store.ts";
import { setClaimants } from "../set/claimants.ts";
import { setupSetController, snapshotDeps } from "../set/setup.ts";
import { Shard } from "../sharding/claim.ts";
import { runShardFailover } from "../sharding/failover.ts";
import { ShardLeases } from "../sharding/leases.ts";
import { targetResolver } from "../targets/config.ts";
import { TargetPool } from "../targets/pool.ts";
import { setupLifecycleController } from "./lifecycle.ts";

export interface ApplierSettings {
  /** All namespaces when absent. */
  namespace?: string | undefined;
  /** The shard of this process. Only the default shard also reconciles sets and the lifecycle. */
  shard: string;
  /** The shards over which sets spread their deployments. */
  shards: string[];
  isElected: boolean;
  leases: ElectionSettings;
  nodeLeaseNamespace: string;
  allowLinkLocal?: boolean | undefined;
  limits: Limits;
}

export interface ApplierDeps {
  config: ClusterConfig;
  api: KubeApi;
  signal: AbortSignal;
  bundles: Cache<Bundle>;
  deployments: ApiResourceStore<BundleDeployment>;
  sets: ApiResourceStore<BundleSet>;
  secrets: CachedObjectReader;
  extension: Extension | undefined;
  log: Log;
}

type Start = (artifacts: ArtifactReader) => { stop(): Promise<unknown> }[];

/**
 * Fills the caches that only the deployment, set and lifecycle controllers need. Returns a function that starts those
 * controllers.
 */
export async function setupApplier(settings: ApplierSettings, deps: ApplierDeps): Promise<Start> {
  const { namespace, limits, shard } = settings;
  const { api, signal, bundles, deployments, sets, secrets, extension, log } = deps;
  const clusters = new Clusters(api, namespace, log);
  const machines = new VersionedInformer(api, MACHINE_KIND, { namespace, log, trim: trimMachine });
  const configMaps = new CachedObjectReader(api, CONFIG_MAP);
  await Promise.all([
    configMaps.fill(namespace, log),
    startInformer(sets.cache, api, { type: BUNDLE_SET, namespace }, log),
    clusters.start(),
    machines.start(),
  ]);

  return (artifacts) => {
    const resolveTarget = targetResolver({
      secrets,
      local: deps.config,
      allowLinkLocal: settings.allowLinkLocal,
    });
    const targets = new TargetPool(resolveTarget, (config) => new Connection(config));
    const clusterIndex = new ClusterIndex({
      sets: sets.cache,
      deployments: deployments.cache,
      machines: machines.cache,
    });
    const stores = { secrets, configMaps };
    const loader = new DesiredStateLoader({ bundles, artifacts, stores, clusters, limits });
    const snapshots = snapshotDeps({
      api,
      sets: sets.cache,
      bundles,
      deployments: deployments.cache,
      clusters,
      configMaps,
      artifacts,
      limits,
    });
    const leases = new ShardLeases(api, settings.leases);
    const controller = setupDeploymentController({
      deployments,
      bundles,
      stores,
      loader,
      targets,
      log,
      management: {
        api,
        namespace,
        resources: deployments,
        clusters,
        shardFilter: new Shard(shard, deployments, leases),
        holdsOf: (deployment) => deploymentHolds(deployment, clusterIndex),
        setClaimants: (deployment, version, ctx) => setClaimants(deployment, version, snapshots, ctx),
      },
    });
    const applier = { stop: () => controller.stop().then(() => targets.close()) };
    watchHolds(machines.cache, (key) => controller.enqueue(key));
    if (shard !== DEFAULT_SHARD) return [applier];

    if (settings.isElected)
      void deployments.leadership.elected.then(() =>
        runShardFailover({
          api,
          deployments: deployments.cache,
          sets: sets.cache,
          clusters,
          leases,
          shards: settings.shards,
          log,
        }),
      );

    const setController = setupSetController({
      api,
      resources: sets,
      snapshots,
      stores,
      shards: settings.shards,
      versionClient: targets,
      signal,
      log,
      lifecycleOf: (set) =>
        lifecycleStatus(
          set,
          clusters.inNamespace(set.metadata.namespace),
          clusterIndex,
          extension !== undefined,
        ),
    });
    const lifecycle = setupLifecycleController({
      api,
      signal,
      namespace,
      leaseNamespace: settings.nodeLeaseNamespace,
      elected: deployments.leadership.elected,
      extension,
      snapshots,
      onClusterChange: setController.onCluster,
      deployments,
      machines: machines.cache,
      clusterIndex,
      loader,
      targets,
      log,
    });
    return [lifecycle, setController, applier];
  };
}
