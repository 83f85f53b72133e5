import { setMaxListeners } from "node:events";
import type { KubeObject } from "../../schemas/external/object.ts";
import { ensureNamespace } from "../../src/apply/preconditions.ts";
import { textAt } from "../../src/base/json.ts";
import { microTimestamp } from "../../src/base/time.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import { LEASE } from "../../src/kube/resource-types.ts";
import { holderOf, LEASE_HOLDER, LEASE_SECONDS } from "../../src/lifecycle/node-lease.ts";
import { Cache, keyOf, startInformer } from "../runtime/cache.ts";
import type { Log } from "../runtime/log.ts";

/** The maintenance leases of one cluster's nodes. */
export class NodeLeases {
  /** Identifies the connection. It is a different object after the kubeconfig has changed. */
  readonly server: URL;
  /** False until the Leases have been listed. Until then, the holder of every node is unknown. */
  isListed = false;
  readonly #api: KubeApi;
  readonly #namespace: string;
  readonly #cache = new Cache<KubeObject>();
  readonly #end = new AbortController();

  constructor(api: KubeApi, namespace: string, log: Log, onChange: () => void) {
    setMaxListeners(0, this.#end.signal);
    this.server = api.server;
    this.#api = api.with({ signal: this.#end.signal });
    this.#namespace = namespace;
    this.#cache.onChange(onChange);
    void startInformer(this.#cache, this.#api, { type: LEASE, namespace }, log).then(() => {
      this.isListed = true;
      onChange();
    });
  }

  holderOf(node: string): ReturnType<typeof holderOf> {
    return holderOf(this.#cache.get(keyOf({ namespace: this.#namespace, name: node })), Date.now());
  }

  /** Acquires or renews the node's lease. If someone else holds it, returns that holder instead. */
  async take(node: string): Promise<string | undefined> {
    const key = { namespace: this.#namespace, name: node };
    const lease = await this.#api.get(LEASE, key);
    const holder = holderOf(lease, Date.now());
    if (holder && holder.name !== LEASE_HOLDER) return holder.name;
    if (holder && holder.untilMs - Date.now() > (LEASE_SECONDS * 1000) / 2) return undefined;
    const now = microTimestamp(Date.now());
    const acquireTime = (holder && textAt(lease, "spec", "acquireTime")) ?? now;
    const spec = {
      holderIdentity: LEASE_HOLDER,
      leaseDurationSeconds: LEASE_SECONDS,
      acquireTime,
      renewTime: now,
    };
    if (!lease) await ensureNamespace(this.#api, this.#namespace);
    const object = {
      apiVersion: LEASE.apiVersion,
      kind: LEASE.kind,
      metadata: lease?.metadata ?? key,
      spec,
    };
    this.#cache.update(await (lease ? this.#api.replace(LEASE, object) : this.#api.create(LEASE, object)));
    return undefined;
  }

  /** Releases our leases on all nodes except these. */
  async releaseExcept(nodes: Set<string | undefined>): Promise<void> {
    for (const lease of [...this.#cache.values()]) {
      if (textAt(lease, "spec", "holderIdentity") === LEASE_HOLDER && !nodes.has(lease.metadata.name))
        await this.#api.delete(LEASE, lease);
    }
  }

  stop(): void {
    this.#end.abort();
  }
}
