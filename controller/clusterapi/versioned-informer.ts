import { setMaxListeners } from "node:events";
import type { KubeObject, ResourceType } from "../../schemas/external/object.ts";
import { backoffMs, sleep } from "../../src/base/concurrency.ts";
import { type Failure, messageOf } from "../../src/base/failure.ts";
import { CLUSTER_API_GROUP, CONTRACTS } from "../../src/clusterapi/cluster.ts";
import { hasStatus } from "../../src/kube/api-error.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import { Discovery } from "../../src/kube/discovery.ts";
import { Cache, startInformer } from "../runtime/cache.ts";
import type { Log } from "../runtime/log.ts";

export interface InformerOptions {
  namespace: string | undefined;
  log: Log;
  trim?: ((object: KubeObject) => KubeObject) | undefined;
  /** Called when the cache has been filled. */
  onSynced?: () => void;
}

/**
 * Watches a Cluster API kind in whichever API version is served, and notices when the kind is installed or its version
 * changes.
 */
export class VersionedInformer {
  readonly cache = new Cache<KubeObject>();
  /** The reason why the cache is incomplete. Undefined once it contains all objects. */
  unsyncedReason: string | undefined = "they have not been listed yet";
  readonly #api: KubeApi;
  readonly #kind: string;
  readonly #options: InformerOptions;

  constructor(api: KubeApi, kind: string, options: InformerOptions) {
    this.#api = api;
    this.#kind = kind;
    this.#options = options;
  }

  /** Resolves after the first attempt, even if it failed, because the controller also runs without Cluster API. */
  start(): Promise<void> {
    return new Promise((resolve) => void this.#run(resolve));
  }

  async #run(onTried: () => void): Promise<void> {
    for (let attempt = 1; !this.#api.signal?.aborted; attempt++) {
      try {
        const type = await this.discover();
        if (type) await this.#watch(type, onTried);
        else
          this.unsyncedReason = "Cluster API is not installed; install it, and the controller will detect it";
      } catch (error) {
        this.unsyncedReason = messageOf(error);
      }
      onTried();
      await sleep(backoffMs(attempt, 250, 10_000), this.#api.signal).catch(() => undefined);
    }
    onTried();
  }

  /** Watches the kind until this API version is no longer served. */
  async #watch(type: ResourceType, onTried: () => void): Promise<void> {
    const end = new AbortController();
    setMaxListeners(0, end.signal);
    const stop = (): void => end.abort();
    this.#api.signal?.addEventListener("abort", stop);
    const ended = new Promise((resolve) => end.signal.addEventListener("abort", resolve));
    const onError = (error: Failure): void => {
      if (this.unsyncedReason) this.unsyncedReason = error.message;
      if (hasStatus(error, 404)) stop();
      onTried();
    };
    await startInformer(
      this.cache,
      this.#api.with({ signal: end.signal }),
      { type, namespace: this.#options.namespace, trim: this.#options.trim },
      this.#options.log,
      (error) => error && onError(error),
    );
    if (!end.signal.aborted) {
      this.unsyncedReason = undefined;
      this.#options.onSynced?.();
    }
    onTried();
    await ended;
    this.#api.signal?.removeEventListener("abort", stop);
  }

  async discover(): Promise<ResourceType | undefined> {
    const discovery = new Discovery(this.#api, new Map());
    for (const contract of CONTRACTS) {
      const type = await discovery.find(`${CLUSTER_API_GROUP}/${contract}`, this.#kind);
      if (type) return type;
    }
    return undefined;
  }
}
