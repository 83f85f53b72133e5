import { ANNOTATIONS, SET_LABEL, SHARD_LABEL } from "../../schemas/api/annotations.ts";
import { BUNDLE_DEPLOYMENT, type BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import type { BundleSet } from "../../schemas/api/bundle-set.ts";
import type { JsonObject } from "../../schemas/json.ts";
import { mapConcurrently, sleep } from "../../src/base/concurrency.ts";
import { messageOf } from "../../src/base/failure.ts";
import { DEFAULT_SHARD, isShardInUse, shardsOf } from "../../src/fleet/sharding.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import type { ClusterReader } from "../clusterapi/clusters.ts";
import { type Cache, keyOf } from "../runtime/cache.ts";
import type { Log } from "../runtime/log.ts";
import type { ShardLeases } from "./leases.ts";

export interface ShardFailoverDeps {
  api: KubeApi;
  deployments: Cache<BundleDeployment>;
  sets: Cache<BundleSet>;
  clusters: ClusterReader;
  leases: ShardLeases;
  /** The shards over which sets spread their deployments. */
  shards: string[];
  log: Log;
}

/** Releases the deployments of shards that are down. It runs in the default shard until the API's signal aborts. */
export async function runShardFailover(deps: ShardFailoverDeps): Promise<void> {
  const { api, deployments, leases, log } = deps;
  let lostAtMs = new Map<string, number>();
  const check = async (): Promise<void> => {
    const shards = new Set(
      [...deployments.values()].flatMap((deployment) => Object.values(shardsOf(deployment))),
    );
    const lost = new Map<string, number>();
    for (const shard of shards)
      if (shard && shard !== DEFAULT_SHARD && (await leases.isLost(shard)))
        lost.set(shard, lostAtMs.get(shard) ?? performance.now());
    lostAtMs = lost;
    // Wait one lease duration, because a Lease is also free for a moment while one replica hands over to another.
    const isDown = (shard: string): boolean =>
      performance.now() - (lost.get(shard) ?? Infinity) > leases.leaseMs;
    await mapConcurrently([...deployments.values()], 8, async (deployment) => {
      const change = await changeFor(deployment, isDown, deps);
      const { metadata } = deployment;
      if (change)
        await api.patch(BUNDLE_DEPLOYMENT, metadata, {
          metadata: { ...change, resourceVersion: metadata.resourceVersion },
        });
    });
  };
  while (!api.signal?.aborted) {
    await check().catch((error: unknown) =>
      log.warn({ error: messageOf(error) }, "cannot check the other shards for failover"),
    );
    await sleep(leases.gapMs, api.signal).catch(() => undefined);
  }
}

async function changeFor(
  deployment: BundleDeployment,
  isDown: (shard: string) => boolean,
  { sets, clusters, shards }: ShardFailoverDeps,
): Promise<JsonObject | undefined> {
  const { wanted, holder } = shardsOf(deployment);
  // A released deployment shows as AwaitingShard instead of keeping its last status.
  if (isDown(holder)) return { annotations: { [ANNOTATIONS.heldBy.key]: "" } };
  // A set does not relabel a terminating deployment, which would then wait forever for a removed shard. So its label is
  // removed here.
  const { deletionTimestamp, namespace, labels } = deployment.metadata;
  const set = labels?.[SET_LABEL];
  const cluster = deployment.spec.target.cluster?.name;
  if (!deletionTimestamp || !set || !cluster || !isDown(wanted)) return undefined;
  const isInUse = isShardInUse(wanted, shards, [
    sets.get(keyOf({ namespace, name: set }))?.spec.template?.metadata?.labels,
    (await clusters.find({ namespace, name: cluster }))?.metadata.labels,
  ]);
  return isInUse ? undefined : { labels: { [SHARD_LABEL]: null } };
}
