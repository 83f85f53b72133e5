// This folder reads Cluster API's objects. It watches Clusters in whichever API version is served, reads their control
// plane and infrastructure objects on demand, and notifies the controllers of changes.
import type { KubeObject } from "../../schemas/external/object.ts";
import { Failure } from "../../src/base/failure.ts";
import { toJson } from "../../src/base/json.ts";
import {
  awaitsDeleteHook,
  CLUSTER_KIND,
  isInitialized,
  isPaused,
  providerOf,
  typeOf,
} from "../../src/clusterapi/cluster.ts";
import type { KubeApi, ObjectKey } from "../../src/kube/client.ts";
import { type Cache, keyOf, namespaceOf } from "../runtime/cache.ts";
import type { Log } from "../runtime/log.ts";
import { Providers } from "./providers.ts";
import { VersionedInformer } from "./versioned-informer.ts";

/**
 * A pseudo-kind for `ctx.track` that covers every change to a Cluster, its control plane or its infrastructure.
 * Tracking the kind `Cluster` ignores most status changes.
 */
export const CLUSTER_DETAILS = "ClusterDetails";

export type ClusterListener = (kind: string, key: string) => void;

/** The part of Cluster API that deployments read. */
export interface ClusterReader {
  /** Returns undefined only if the API server confirms that the Cluster does not exist. */
  find(key: ObjectKey): Promise<KubeObject | undefined>;
  provider(
    cluster: KubeObject,
    field: "controlPlaneRef" | "infrastructureRef",
  ): Promise<KubeObject | undefined>;
  onChange(listener: ClusterListener): void;
}

/** Cluster API's Clusters, with their control planes and infrastructure. */
export class Clusters implements ClusterReader {
  readonly #kind: VersionedInformer;
  readonly #cache: Cache<KubeObject>;
  readonly #api: KubeApi;
  readonly #providers: Providers;
  readonly #listeners: ClusterListener[] = [];

  constructor(api: KubeApi, namespace: string | undefined, log: Log) {
    this.#api = api;
    const onSynced = (): void =>
      [...this.#cache.values()].forEach(({ metadata }) => this.#notify(CLUSTER_KIND, keyOf(metadata)));
    this.#kind = new VersionedInformer(api, CLUSTER_KIND, { namespace, log, onSynced });
    this.#cache = this.#kind.cache;
    this.#providers = new Providers(api, namespace, log, (key) => this.#notify(CLUSTER_DETAILS, key));
    this.#cache.onChange((key, before, after) => {
      if (!after) this.#providers.forget(key);
      if (relevantFieldsOf(before) !== relevantFieldsOf(after)) this.#notify(CLUSTER_KIND, key);
      this.#notify(CLUSTER_DETAILS, key);
    });
  }

  start(): Promise<void> {
    return this.#kind.start();
  }

  onChange(listener: ClusterListener): void {
    this.#listeners.push(listener);
  }

  /** Throws until the Clusters have been listed, because an unknown list must not be mistaken for an empty one. */
  inNamespace(namespace: string): KubeObject[] {
    if (this.#kind.unsyncedReason)
      throw new Failure("ClusterNotReady", `no Clusters can be selected: ${this.#kind.unsyncedReason}`);
    return this.#cache.byIndex(namespaceOf, namespace);
  }

  async find(key: ObjectKey): Promise<KubeObject | undefined> {
    return this.#cache.get(keyOf(key)) ?? this.read(key);
  }

  /** Reads the Cluster from the API server, bypassing the cache. */
  async read(key: ObjectKey): Promise<KubeObject | undefined> {
    const cached = this.#cache.get(keyOf(key));
    const type = cached ? typeOf(cached) : await this.#kind.discover();
    return type && this.#api.get(type, key);
  }

  /** Reads the control plane object from the API server, bypassing the cache. */
  async readControlPlane(cluster: KubeObject): Promise<KubeObject | undefined> {
    const reference = providerOf(cluster, "controlPlaneRef");
    return reference && this.#providers.get(cluster, reference, { bypassCache: true });
  }

  keys(): string[] {
    return [...this.#cache.values()].map(({ metadata }) => keyOf(metadata));
  }

  provider(
    cluster: KubeObject,
    field: "controlPlaneRef" | "infrastructureRef",
  ): Promise<KubeObject | undefined> {
    const reference = providerOf(cluster, field);
    return reference ? this.#providers.get(cluster, reference) : Promise.resolve(undefined);
  }

  #notify(kind: string, key: string): void {
    for (const listener of this.#listeners) listener(kind, key);
  }
}

function relevantFieldsOf(cluster: KubeObject | undefined): string | undefined {
  if (!cluster) return undefined;
  const { uid, generation, labels, deletionTimestamp } = cluster.metadata;
  return toJson([
    uid,
    generation,
    labels,
    deletionTimestamp,
    isInitialized(cluster),
    isPaused(cluster),
    awaitsDeleteHook(cluster),
  ]);
}
