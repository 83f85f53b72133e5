import { DriftWatches } from "../../src/apply/live-cache.ts";
import { KubeApi, type Named } from "../../src/kube/client.ts";
import { askVersion, Discovery, type DiscoveryCache } from "../../src/kube/discovery.ts";
import { Connection } from "../../src/kube/transport/connection.ts";
import { keyOf } from "../runtime/cache.ts";
import type { Pass } from "../runtime/reconciler.ts";
import type { Locatable, Locate } from "./config.ts";

interface Cluster {
  connection: Connection;
  kinds: DiscoveryCache;
  drift: DriftWatches;
  /** The keys of the deployments that use it. */
  users: Set<string>;
}

export interface Target {
  api: KubeApi;
  discovery: Discovery;
  drift: DriftWatches;
}

/** One connection for each kubeconfig and identity in use. It closes when the last deployment moves to another or goes. */
export class Targets {
  readonly #locate: Locate;
  readonly #clusters = new Map<string, Cluster>();
  readonly #clusterOfUser = new Map<string, string>();

  constructor(locate: Locate) {
    this.#locate = locate;
  }

  async connect(deployment: Locatable, pass: Pick<Pass, "dependOn" | "signal">): Promise<Target> {
    const { metadata } = deployment;
    const { source, access, impersonate } = await this.#locate(deployment, pass);
    const [user, identity] = [keyOf(metadata), `${source} ${impersonate ?? ""}`];
    if (this.#clusterOfUser.get(user) !== identity) this.release(user);
    const cluster = this.#clusters.get(identity) ?? toCluster(new Connection(access()), impersonate);
    this.#clusters.set(identity, cluster);
    this.#clusterOfUser.set(user, identity);
    cluster.users.add(user);

    const api = new KubeApi(cluster.connection, { signal: pass.signal, impersonate });
    return { api, discovery: new Discovery(api, cluster.kinds), drift: cluster.drift };
  }

  /** The version that a Cluster's API server reports, over the connection that its deployments use. */
  async askVersion(cluster: Named, signal: AbortSignal): Promise<string | undefined> {
    return askVersion(await this.apiOf(cluster, signal));
  }

  /** A Cluster, as its kubeconfig's own user. Each `purpose` keeps the connection open until it is dropped. */
  async apiOf({ namespace = "", name }: Named, signal: AbortSignal, purpose = "version"): Promise<KubeApi> {
    return (await this.connect(visitor({ namespace, name }, purpose), { dependOn: () => undefined, signal }))
      .api;
  }

  drop({ namespace = "", name }: Named, purpose = "version"): void {
    this.release(keyOf(visitor({ namespace, name }, purpose).metadata));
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
    drift: new DriftWatches(new KubeApi(connection, { impersonate })),
    users: new Set(),
  };
}

/** No deployment can have this name. */
function visitor({ namespace, name }: { namespace: string; name: string }, purpose: string): Locatable {
  return { metadata: { namespace, name: `${name}/${purpose}` }, spec: { target: { cluster: { name } } } };
}
