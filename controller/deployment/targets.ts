import type { BundleDeployment } from "../../schemas/bundle-deployment.ts";
import { DriftWatches } from "../../src/apply/drift.ts";
import { digestOf } from "../../src/digest.ts";
import { Failure, listSome } from "../../src/failure.ts";
import { valueAt } from "../../src/json.ts";
import type { ClusterAccess } from "../../src/kube/access.ts";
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

/** One connection for each kubeconfig and identity in use. It closes when the last deployment moves to another or goes. */
export class Targets {
  readonly #secrets: Referenced;
  readonly #local: ClusterAccess;
  readonly #clusters = new Map<string, Cluster>();
  readonly #clusterOfUser = new Map<string, string>();

  constructor(secrets: Referenced, local: ClusterAccess) {
    this.#local = local;
    this.#secrets = secrets;
  }

  async connect(deployment: BundleDeployment, pass: Pass<BundleDeployment>): Promise<Target> {
    const { metadata } = deployment;
    const account = serviceAccountOf(deployment);
    const impersonate = account && `system:serviceaccount:${metadata.namespace}:${account}`;
    const { source, access } = await this.#locate(deployment, pass);
    const [user, identity] = [keyOf(metadata), `${source} ${impersonate ?? ""}`];
    if (this.#clusterOfUser.get(user) !== identity) this.release(user);
    const cluster = this.#clusters.get(identity) ?? toCluster(new Connection(access()), impersonate);
    this.#clusters.set(identity, cluster);
    this.#clusterOfUser.set(user, identity);
    cluster.users.add(user);

    const api = new KubeApi(cluster.connection, { signal: pass.signal, impersonate });
    return { api, discovery: new Discovery(api, cluster.kinds), drift: cluster.drift };
  }

  async #locate(
    { metadata, spec }: BundleDeployment,
    pass: Pass<BundleDeployment>,
  ): Promise<{ source: string; access: () => ClusterAccess }> {
    if (!spec.target.kubeConfig) return { source: "local", access: () => this.#local };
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
    return {
      source: `${origin} ${digestOf(kubeconfig)}`,
      access: () => accessFromUntrusted(kubeconfig.toString(), origin),
    };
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

/** The controller's own rights are never lent to a tenant, so a local target always has one. */
export function serviceAccountOf({ spec }: BundleDeployment): string | undefined {
  return spec.serviceAccountName ?? (spec.target.kubeConfig ? undefined : "default");
}
