import { LRUCache } from "lru-cache";
import { SingleFlight } from "../../src/base/concurrency.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import { LEASE } from "../../src/kube/resource-types.ts";
import { type ElectionSettings, LeaseObserver, leaseOfShard } from "../runtime/leader-election.ts";

const CHECKS_PER_LEASE = 5;
const LONGEST_GAP_MS = 3000;

/** Checks whether other shards still hold their Leases. */
export class ShardLeases {
  readonly leaseMs: number;
  /** The time between two checks. */
  readonly gapMs: number;
  readonly #api: KubeApi;
  readonly #namespace: string;
  /** An observer that was not used for one lease duration is dropped, because it has missed the renewals in between. */
  readonly #observers: LRUCache<string, LeaseObserver>;
  readonly #reads = new SingleFlight<boolean>();

  constructor(api: KubeApi, { namespace, leaseMs }: ElectionSettings) {
    this.leaseMs = leaseMs;
    this.gapMs = Math.min(leaseMs / CHECKS_PER_LEASE, LONGEST_GAP_MS);
    this.#api = api;
    this.#namespace = namespace;
    this.#observers = new LRUCache({ max: 1000, ttl: leaseMs, updateAgeOnGet: true });
  }

  isLost(shard: string): Promise<boolean> {
    return this.#reads.run(shard, async () => {
      const lease = await this.#api.get(LEASE, { namespace: this.#namespace, name: leaseOfShard(shard) });
      const observer = this.#observers.get(shard) ?? new LeaseObserver(this.leaseMs);
      this.#observers.set(shard, observer);
      return observer.isExpired(lease);
    });
  }
}
