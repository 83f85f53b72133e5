import type { KubeObject, ResourceType } from "../../schemas/external/object.ts";
import { SingleFlight } from "../../src/base/concurrency.ts";
import { contractVersionOf, type ProviderReference } from "../../src/clusterapi/cluster.ts";
import { hasStatus } from "../../src/kube/api-error.ts";
import { type KubeApi, metadataOnly } from "../../src/kube/client.ts";
import { Discovery } from "../../src/kube/discovery.ts";
import { CRD } from "../../src/kube/resource-types.ts";
import { keyOf } from "../runtime/cache.ts";
import type { Log } from "../runtime/log.ts";
import { CachedObjectReader } from "../runtime/object-reader.ts";

interface WatchedKind {
  type: ResourceType;
  store: CachedObjectReader;
  /** The key of the Cluster that refers to each object. */
  clusterOf: Map<string, string>;
  stop: () => void;
}

/**
 * Reads and watches control plane and infrastructure objects. Their kinds are known only from the Clusters that refer
 * to them.
 */
export class Providers {
  readonly #api: KubeApi;
  readonly #namespace: string | undefined;
  readonly #log: Log;
  readonly #onChange: (clusterKey: string) => void;
  readonly #kinds = new Map<string, WatchedKind>();
  readonly #lookups = new SingleFlight<WatchedKind | undefined>();

  constructor(api: KubeApi, namespace: string | undefined, log: Log, onChange: (clusterKey: string) => void) {
    this.#api = api;
    this.#namespace = namespace;
    this.#log = log;
    this.#onChange = onChange;
    api.signal?.addEventListener("abort", () => this.#kinds.forEach(({ stop }) => stop()));
  }

  async get(
    { metadata }: KubeObject,
    reference: ProviderReference,
    { bypassCache = false } = {},
  ): Promise<KubeObject | undefined> {
    const kind = `${reference.apiVersion ?? reference.group}/${reference.kind}`;
    const watched =
      this.#kinds.get(kind) ?? (await this.#lookups.run(kind, () => this.#startWatch(kind, reference)));
    const key = { namespace: metadata.namespace, name: reference.name };
    watched?.clusterOf.set(keyOf(key), keyOf(metadata));
    try {
      return await (bypassCache && watched ? this.#api.get(watched.type, key) : watched?.store.get(key));
    } catch (error) {
      // A 404 means that the provider was upgraded and serves another API version, so the kind is discovered again.
      if (hasStatus(error, 404) && this.#kinds.delete(kind)) watched?.stop();
      throw error;
    }
  }

  forget(clusterKey: string): void {
    for (const { clusterOf } of this.#kinds.values())
      for (const [key, cluster] of clusterOf) if (cluster === clusterKey) clusterOf.delete(key);
  }

  async #startWatch(kind: string, reference: ProviderReference): Promise<WatchedKind | undefined> {
    const type = await this.#findType(reference);
    // A reference must stay inside the Cluster's namespace, so cluster-scoped kinds are not read.
    if (!type?.namespaced) return undefined;
    const end = new AbortController();
    const store = new CachedObjectReader(this.#api, type);
    const watched = { type, store, clusterOf: new Map<string, string>(), stop: () => end.abort() };
    store.changes.onChange((key) => {
      const cluster = watched.clusterOf.get(key);
      if (cluster) this.#onChange(cluster);
    });
    void store.fill(this.#namespace, this.#log, end.signal);
    this.#kinds.set(kind, watched);
    return watched;
  }

  async #findType({ group, apiVersion, kind }: ProviderReference): Promise<ResourceType | undefined> {
    const discovery = new Discovery(this.#api, new Map());
    const exact = apiVersion ? await discovery.find(apiVersion, kind) : undefined;
    const preferred = exact ?? (await discovery.findInGroup(group, kind));
    if (exact || !preferred) return exact;
    const crd = await this.#api
      .get(CRD, { name: `${preferred.plural}.${group}` }, metadataOnly("PartialObjectMetadata"))
      .catch((error: unknown) => {
        if (!hasStatus(error, 403)) throw error;
        return undefined;
      });
    const version = contractVersionOf(crd);
    return (version ? await discovery.find(`${group}/${version}`, kind) : undefined) ?? preferred;
  }
}
