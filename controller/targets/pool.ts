// This folder connects to target clusters. `config.ts` resolves a deployment's target to credentials, and the pool
// shares one connection, discovery cache and live cache between the deployments that use the same credentials.
import { LiveCache } from "../../src/apply/live-cache.ts";
import { KubeApi, type ObjectKey } from "../../src/kube/client.ts";
import type { ClusterConfig } from "../../src/kube/config/cluster-config.ts";
import { Discovery, type DiscoveryCache, getServerVersion } from "../../src/kube/discovery.ts";
import type { Connection } from "../../src/kube/transport/connection.ts";
import { keyOf } from "../runtime/cache.ts";
import type { ReconcileContext } from "../runtime/reconciler.ts";
import type { ResolveTarget, TargetRef } from "./config.ts";

interface Cluster {
  connection: Connection;
  kinds: DiscoveryCache;
  liveCache: LiveCache;
  /** The keys of the deployments that use it. */
  users: Set<string>;
}

export interface Target {
  api: KubeApi;
  discovery: Discovery;
  liveCache: LiveCache;
}

/**
 * Keeps one connection for each kubeconfig and identity in use. A connection closes when its last deployment changes
 * its target or is deleted.
 */
export class TargetPool {
  readonly #resolveTarget: ResolveTarget;
  readonly #connect: (config: ClusterConfig) => Connection;
  readonly #clusters = new Map<string, Cluster>();
  readonly #clusterOfUser = new Map<string, string>();

  constructor(resolveTarget: ResolveTarget, connect: (config: ClusterConfig) => Connection) {
    this.#connect = connect;
    this.#resolveTarget = resolveTarget;
  }

  async connect(deployment: TargetRef, ctx: Pick<ReconcileContext, "track" | "signal">): Promise<Target> {
    const { metadata } = deployment;
    const { source, config, impersonate } = await this.#resolveTarget(deployment, ctx);
    const user = keyOf(metadata);
    const identity = `${source} ${impersonate ?? ""}`;
    if (this.#clusterOfUser.get(user) !== identity) this.release(user);
    const cluster = this.#clusters.get(identity) ?? toCluster(this.#connect(config()), impersonate);
    this.#clusters.set(identity, cluster);
    this.#clusterOfUser.set(user, identity);
    cluster.users.add(user);

    const api = new KubeApi(cluster.connection, { signal: ctx.signal, impersonate });
    return { api, discovery: new Discovery(api, cluster.kinds), liveCache: cluster.liveCache };
  }

  /** Returns the version that a Cluster's API server reports. It shares the connection of the Cluster's deployments. */
  async getServerVersion(cluster: ObjectKey, signal: AbortSignal): Promise<string | undefined> {
    return getServerVersion(await this.apiOf(cluster, signal));
  }

  /**
   * Connects to a Cluster as the user of its kubeconfig. Each `purpose` keeps the connection open until `drop` is
   * called for it.
   */
  async apiOf(
    { namespace = "", name }: ObjectKey,
    signal: AbortSignal,
    purpose = "version",
  ): Promise<KubeApi> {
    return (
      await this.connect(connectionKey({ namespace, name }, purpose), { track: () => undefined, signal })
    ).api;
  }

  drop({ namespace = "", name }: ObjectKey, purpose = "version"): void {
    this.release(keyOf(connectionKey({ namespace, name }, purpose).metadata));
  }

  release(user: string): void {
    const identity = this.#clusterOfUser.get(user) ?? "";
    const cluster = this.#clusters.get(identity);
    this.#clusterOfUser.delete(user);
    cluster?.users.delete(user);
    cluster?.liveCache.release(user);
    if (cluster?.users.size !== 0) return;
    cluster.connection.close();
    this.#clusters.delete(identity);
  }

  close(): void {
    for (const user of [...this.#clusterOfUser.keys()]) this.release(user);
  }
}

function toCluster(connection: Connection, impersonate: string | undefined): Cluster {
  return {
    connection,
    kinds: new Map(),
    liveCache: new LiveCache(new KubeApi(connection, { impersonate })),
    users: new Set(),
  };
}

/** Returns a target reference whose name contains a slash, so that it cannot collide with a deployment's. */
function connectionKey({ namespace, name }: { namespace: string; name: string }, purpose: string): TargetRef {
  return { metadata: { namespace, name: `${name}/${purpose}` }, spec: { target: { cluster: { name } } } };
}
