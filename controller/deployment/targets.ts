import type { BundleDeployment } from "../../schemas/bundle-deployment.ts";
import { DriftWatches } from "../../src/apply/drift.ts";
import { digestOf } from "../../src/digest.ts";
import { Failure, listSome } from "../../src/failure.ts";
import { valueAt } from "../../src/json.ts";
import { KubeApi } from "../../src/kube/api.ts";
import { Connection } from "../../src/kube/connection.ts";
import { Discovery, type DiscoveryCache } from "../../src/kube/discovery.ts";
import { accessFromUntrusted } from "../../src/kube/kubeconfig.ts";
import { secretValue } from "../../src/kube/types.ts";
import { keyOf } from "../runtime/cache.ts";
import type { Pass } from "../runtime/reconciler.ts";
import { type Referenced, requireReferenced } from "../runtime/references.ts";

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

/** One connection for each kubeconfig in use. It closes when the last deployment moves to another or goes. */
export class Targets {
  readonly #secrets: Referenced;
  readonly #clusters = new Map<string, Cluster>();
  readonly #clusterOfUser = new Map<string, string>();

  constructor(secrets: Referenced) {
    this.#secrets = secrets;
  }

  async connect({ metadata, spec }: BundleDeployment, pass: Pass<BundleDeployment>): Promise<Target> {
    const { name, key } = spec.target.kubeConfig.secretRef;
    const secret = await requireReferenced(this.#secrets, metadata.namespace, name, pass);
    const origin = `the Secret ${metadata.namespace}/${name}`;
    const kubeconfig = key
      ? secretValue(secret, key)
      : (secretValue(secret, "value") ?? secretValue(secret, "value.yaml"));
    if (!kubeconfig) {
      const keys = listSome(Object.keys(valueAt(secret, "data") ?? {})) || "none";
      throw new Failure(
        "SecretUnavailable",
        `${origin} has no key "${key ?? "value"}" (its keys: ${keys}); set secretRef.key`,
      );
    }

    const [user, identity] = [keyOf(metadata), `${metadata.namespace}/${name}/${digestOf(kubeconfig)}`];
    if (this.#clusterOfUser.get(user) !== identity) this.release(user);
    const cluster =
      this.#clusters.get(identity) ??
      toCluster(new Connection(accessFromUntrusted(kubeconfig.toString(), origin)));
    this.#clusters.set(identity, cluster);
    this.#clusterOfUser.set(user, identity);
    cluster.users.add(user);

    const api = new KubeApi(cluster.connection, { signal: pass.signal });
    return { api, discovery: new Discovery(api, cluster.kinds), drift: cluster.drift };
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

function toCluster(connection: Connection): Cluster {
  return { connection, kinds: new Map(), drift: new DriftWatches(new KubeApi(connection)), users: new Set() };
}
