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
  drift: LiveCache;
  /** The keys of the deployments that use it. */
  users: Set<string>;
}

export interface Target {
  api: KubeApi;
  discovery: Discovery;
  drift: LiveCache;
}

/** One connection for each kubeconfig and identity in use. It closes when the last deployment moves to another or goes. */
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
    const { source, access, impersonate } = await this.#resolveTarget(deployment, ctx);
    const [user, identity] = [keyOf(metadata), `${source} ${impersonate ?? ""}`];
    if (this.#clusterOfUser.get(user) !== identity) this.release(user);
    const cluster = this.#clusters.get(identity) ?? toCluster(this.#connect(access()), impersonate);
    this.#clusters.set(identity, cluster);
    this.#clusterOfUser.set(user, identity);
    cluster.users.add(user);

    const api = new KubeApi(cluster.connection, { signal: ctx.signal, impersonate });
    return { api, discovery: new Discovery(api, cluster.kinds), drift: cluster.drift };
  }

  /** The version that a Cluster's API server reports, over the connection that its deployments use. */
  async getServerVersion(cluster: ObjectKey, signal: AbortSignal): Promise<string | undefined> {
    return getServerVersion(await this.apiOf(cluster, signal));
  }

  /** A Cluster, as its kubeconfig's own user. Each `purpose` keeps the connection open until it is dropped. */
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
    cluster?.drift.release(user);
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
    drift: new LiveCache(new KubeApi(connection, { impersonate })),
    users: new Set(),
  };
}

/** No deployment can have this name. */
function connectionKey({ namespace, name }: { namespace: string; name: string }, purpose: string): TargetRef {
  return { metadata: { namespace, name: `${name}/${purpose}` }, spec: { target: { cluster: { name } } } };
}
