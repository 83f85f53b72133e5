import { setMaxListeners } from "node:events";
import type { KubeObject, ResourceType } from "../../schemas/object.ts";
import {
  CLUSTER_API_GROUP,
  CLUSTER_KIND,
  CONTRACTS,
  isInitialized,
  isPaused,
  providerOf,
} from "../../src/clusterapi/cluster.ts";
import { Failure, messageOf } from "../../src/failure.ts";
import { toJson } from "../../src/json.ts";
import { hasStatus } from "../../src/kube/api-error.ts";
import type { KubeApi, Named } from "../../src/kube/api.ts";
import { Discovery } from "../../src/kube/discovery.ts";
import { backoffMs, pause } from "../../src/waiting.ts";
import { Cache, fillCache, keyOf } from "./cache.ts";
import type { Log } from "./log.ts";
import { Providers } from "./providers.ts";

/** To depend on: any change at all to a Cluster, its control plane or its infrastructure. The kind `Cluster` leaves out mere status. */
export const CLUSTER_DETAILS = "ClusterDetails";

export type ClusterListener = (kind: string, key: string) => void;

/** What deployments read of Cluster API. */
export interface ClusterReader {
  /** Undefined only if the API server says that there is none. */
  find(named: Named): Promise<KubeObject | undefined>;
  provider(
    cluster: KubeObject,
    field: "controlPlaneRef" | "infrastructureRef",
  ): Promise<KubeObject | undefined>;
  onChange(listener: ClusterListener): void;
}

/** Follows Cluster API's Clusters in whichever version is served, and notices when that is installed or changes. */
export class Clusters implements ClusterReader {
  readonly #cache = new Cache<KubeObject>();
  readonly #api: KubeApi;
  readonly #namespace: string | undefined;
  readonly #log: Log;
  readonly #providers: Providers;
  readonly #listeners: ClusterListener[] = [];
  #whyUnknown: string | undefined = "they have not been listed yet";

  constructor(api: KubeApi, namespace: string | undefined, log: Log) {
    this.#api = api;
    this.#namespace = namespace;
    this.#log = log;
    this.#providers = new Providers(api, namespace, log, (key) => this.#tell(CLUSTER_DETAILS, key));
    this.#cache.onChange((key, before, after) => {
      if (!after) this.#providers.forget(key);
      if (essenceOf(before) !== essenceOf(after)) this.#tell(CLUSTER_KIND, key);
      this.#tell(CLUSTER_DETAILS, key);
    });
  }

  /** Resolves after the first attempt, however that went: the controller runs without Cluster API too. */
  start(): Promise<void> {
    return new Promise((resolve) => void this.#follow(resolve));
  }

  onChange(listener: ClusterListener): void {
    this.#listeners.push(listener);
  }

  /** Fails while that is not known, since unknown is never empty. */
  inNamespace(namespace: string): KubeObject[] {
    if (this.#whyUnknown)
      throw new Failure("ClusterNotReady", `no Clusters can be selected: ${this.#whyUnknown}`);
    return [...this.#cache.values()].filter(({ metadata }) => metadata.namespace === namespace);
  }

  async find(named: Named): Promise<KubeObject | undefined> {
    const cached = this.#cache.get(keyOf(named));
    const type = cached ? undefined : await this.#discover();
    return type ? this.#api.get(type, named) : cached;
  }

  provider(
    cluster: KubeObject,
    field: "controlPlaneRef" | "infrastructureRef",
  ): Promise<KubeObject | undefined> {
    const reference = providerOf(cluster, field);
    return reference ? this.#providers.get(cluster, reference) : Promise.resolve(undefined);
  }

  async #follow(onTried: () => void): Promise<void> {
    for (let attempt = 1; !this.#api.signal?.aborted; attempt++) {
      try {
        const type = await this.#discover();
        if (type) await this.#watch(type, onTried);
        else this.#whyUnknown = "Cluster API is not installed; install it, and it is noticed";
      } catch (error) {
        this.#whyUnknown = messageOf(error);
      }
      onTried();
      await pause(backoffMs(attempt, 250, 10_000), this.#api.signal).catch(() => undefined);
    }
    onTried();
  }

  /** Ends when this version is no longer served. */
  async #watch(type: ResourceType, onTried: () => void): Promise<void> {
    const end = new AbortController();
    setMaxListeners(0, end.signal);
    const stop = (): void => end.abort();
    this.#api.signal?.addEventListener("abort", stop);
    const ended = new Promise((resolve) => end.signal.addEventListener("abort", resolve));
    const onError = (error: Failure): void => {
      if (this.#whyUnknown) this.#whyUnknown = error.message;
      if (hasStatus(error, 404)) stop();
      onTried();
    };
    await fillCache(
      this.#cache,
      this.#api.with({ signal: end.signal }),
      { type, namespace: this.#namespace },
      this.#log,
      onError,
    );
    if (!end.signal.aborted) {
      this.#whyUnknown = undefined;
      for (const { metadata } of this.#cache.values()) this.#tell(CLUSTER_KIND, keyOf(metadata));
    }
    onTried();
    await ended;
    this.#api.signal?.removeEventListener("abort", stop);
  }

  async #discover(): Promise<ResourceType | undefined> {
    const discovery = new Discovery(this.#api, new Map());
    for (const contract of CONTRACTS) {
      const type = await discovery.find(`${CLUSTER_API_GROUP}/${contract}`, CLUSTER_KIND);
      if (type) return type;
    }
    return undefined;
  }

  #tell(kind: string, key: string): void {
    for (const listener of this.#listeners) listener(kind, key);
  }
}

function essenceOf(cluster: KubeObject | undefined): string | undefined {
  if (!cluster) return undefined;
  const { uid, generation, labels, deletionTimestamp } = cluster.metadata;
  return toJson([uid, generation, labels, deletionTimestamp, isInitialized(cluster), isPaused(cluster)]);
}
