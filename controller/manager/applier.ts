import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE_SET, type BundleSet } from "../../schemas/api/bundle-set.ts";
import type { Bundle } from "../../schemas/api/bundle.ts";
import type { Limits } from "../../schemas/limits.ts";
import { MACHINE_KIND, trimmed } from "../../src/clusterapi/machine.ts";
import { DEFAULT_SHARD } from "../../src/fleet/sharding.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import type { ClusterAccess } from "../../src/kube/config/cluster-config.ts";
import { CONFIG_MAP } from "../../src/kube/resource-types.ts";
import type { Artifacts } from "../../src/source/artifact-reader.ts";
import { Clusters } from "../clusterapi/clusters.ts";
import { ClusterApiKind } from "../clusterapi/versioned-informer.ts";
import { startApplierService } from "../deployment/setup.ts";
import { Roster } from "../lifecycle/cluster-index.ts";
import type { Extension } from "../lifecycle/extension.ts";
import { deploymentHolds, followHolds, lifecycleStatus } from "../lifecycle/status.ts";
import { type Cache, fillCache } from "../runtime/cache.ts";
import type { ElectionSettings } from "../runtime/leader-election.ts";
import type { Log } from "../runtime/log.ts";
import { ClusterReferenced } from "../runtime/object-reader.ts";
import type { ClusterResources } from "../runtime/resource-store.ts";
import { setClaimants } from "../set/claimants.ts";
import { fleetSources, startSetService } from "../set/setup.ts";
import { Shard } from "../sharding/claim.ts";
import { keepShards } from "../sharding/failover.ts";
import { ShardLeases } from "../sharding/leases.ts";
import { locator } from "../targets/config.ts";
import { Targets } from "../targets/pool.ts";
import { startLifeCycle } from "./lifecycle.ts";

export interface ApplyingSettings {
  /** All namespaces when absent. */
  namespace?: string | undefined;
  /** Only the default shard also looks after sets and the life cycle. */
  shard: string;
  /** Those over which sets spread their deployments. */
  shards: string[];
  isElected: boolean;
  leases: ElectionSettings;
  nodeLeaseNamespace: string;
  allowLinkLocal?: boolean | undefined;
  limits: Limits;
}

export interface ApplyingParts {
  access: ClusterAccess;
  api: KubeApi;
  signal: AbortSignal;
  bundles: Cache<Bundle>;
  deployments: ClusterResources<BundleDeployment>;
  sets: ClusterResources<BundleSet>;
  secrets: ClusterReferenced;
  extension: Extension | undefined;
  log: Log;
}

type Start = (artifacts: Artifacts) => { stop(): Promise<unknown> }[];

/** Fills the caches that only deployments, sets and the life cycle need, and gives the function that starts those. */
export async function prepareApplying(settings: ApplyingSettings, parts: ApplyingParts): Promise<Start> {
  const { namespace, limits, shard } = settings;
  const { api, signal, bundles, deployments, sets, secrets, extension, log } = parts;
  const clusters = new Clusters(api, namespace, log);
  const machines = new ClusterApiKind(api, MACHINE_KIND, { namespace, log, trim: trimmed });
  const configMaps = new ClusterReferenced(api, CONFIG_MAP);
  await Promise.all([
    configMaps.fill(namespace, log),
    fillCache(sets.cache, api, { type: BUNDLE_SET, namespace }, log),
    clusters.start(),
    machines.start(),
  ]);

  return (artifacts) => {
    const targets = new Targets(
      locator({ secrets, local: parts.access, allowLinkLocal: settings.allowLinkLocal }),
    );
    const roster = new Roster({ sets: sets.cache, deployments: deployments.cache, machines: machines.cache });
    const shared = {
      api,
      signal,
      bundles,
      stores: { secrets, configMaps },
      clusters,
      artifacts,
      limits,
      log,
    };
    const sources = fleetSources({ ...shared, sets: sets.cache, deployments: deployments.cache });
    const leases = new ShardLeases(api, settings.leases);
    const applier = startApplierService({
      ...shared,
      deployments,
      targets,
      management: { api, namespace, resources: deployments },
      custody: new Shard(shard, deployments, leases),
      holdsOf: (deployment) => deploymentHolds(deployment, roster),
      setClaimants: (deployment, version, pass) => setClaimants(deployment, version, sources, pass),
    });
    followHolds(machines.cache, (key) => applier.wake(key));
    if (shard !== DEFAULT_SHARD) return [applier];

    if (settings.isElected)
      void deployments.duty.begins.then(() =>
        keepShards({
          api,
          deployments: deployments.cache,
          sets: sets.cache,
          clusters,
          leases,
          shards: settings.shards,
          log,
        }),
      );

    const fleet = startSetService({
      ...shared,
      resources: sets,
      deployments: deployments.cache,
      shards: settings.shards,
      asker: targets,
      lifecycleOf: (set) =>
        lifecycleStatus(set, clusters.inNamespace(set.metadata.namespace), roster, extension !== undefined),
    });
    const lifeCycle = startLifeCycle({
      api,
      signal,
      namespace,
      leaseNamespace: settings.nodeLeaseNamespace,
      begins: deployments.duty.begins,
      extension,
      fleet,
      deployments,
      machines: machines.cache,
      roster,
      applier,
      targets,
      log,
    });
    return [lifeCycle, fleet, applier];
  };
}
