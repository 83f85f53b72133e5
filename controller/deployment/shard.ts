import { LRUCache } from "lru-cache";
import { ANNOTATIONS } from "../../schemas/annotations.ts";
import type { BundleDeployment } from "../../schemas/bundle-deployment.ts";
import { DEFAULT_SHARD, shardsOf, turnOf } from "../../src/fleet/shards.ts";
import { hasStatus } from "../../src/kube/api-error.ts";
import type { KubeApi } from "../../src/kube/api.ts";
import { LEASE } from "../../src/kube/types.ts";
import { SharedWork } from "../../src/waiting.ts";
import type { ElectionSettings } from "../runtime/election.ts";
import { LeaseObserver, leaseOfShard } from "../runtime/lease.ts";
import type { Custody } from "../runtime/reconciler.ts";
import type { ClusterResources } from "../runtime/resources.ts";

const LOOKS_PER_LEASE = 5;
const LONGEST_GAP_MS = 3000;

/** One shard's part in passing deployments on. Each write names the version that it was decided on, so one claim wins. */
export class Shard implements Custody<BundleDeployment> {
  readonly #name: string;
  readonly #api: KubeApi;
  readonly #resources: ClusterResources<BundleDeployment>;
  readonly #leases: ElectionSettings;
  /** An observer that nobody has asked for a while is dropped: it did not see what happened meanwhile. */
  readonly #observers: LRUCache<string, LeaseObserver>;
  readonly #looks = new SharedWork<boolean>();

  constructor(
    name: string,
    api: KubeApi,
    resources: ClusterResources<BundleDeployment>,
    leases: ElectionSettings,
  ) {
    this.#name = name;
    this.#api = api;
    this.#resources = resources;
    this.#leases = leases;
    this.#observers = new LRUCache({ max: 1000, ttl: leases.leaseMs, updateAgeOnGet: true });
  }

  holds(deployment: BundleDeployment): boolean {
    return turnOf(deployment, this.#name) === "work";
  }

  async settle(deployment: BundleDeployment): Promise<number | undefined> {
    const turn = turnOf(deployment, this.#name);
    const soonMs = Math.min(this.#leases.leaseMs / LOOKS_PER_LEASE, LONGEST_GAP_MS);
    if (turn === "none") return undefined;
    if (turn === "await" && !(await this.#hasLostLease(shardsOf(deployment).holder))) return soonMs;
    const holder = turn === "release" ? "" : this.#name === DEFAULT_SHARD ? null : this.#name;
    try {
      await this.#resources.writeAnnotation(deployment, ANNOTATIONS.heldBy.key, holder);
      return undefined;
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
      return Math.min(soonMs, 100);
    }
  }

  #hasLostLease(shard: string): Promise<boolean> {
    return this.#looks.run(shard, async () => {
      const { namespace, leaseMs } = this.#leases;
      const lease = await this.#api.get(LEASE, { namespace, name: leaseOfShard(shard) });
      const observer = this.#observers.get(shard) ?? new LeaseObserver(leaseMs);
      this.#observers.set(shard, observer);
      return observer.isOver(lease);
    });
  }
}
