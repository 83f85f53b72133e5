// Sharding divides deployments between controller processes. A label names the shard that should reconcile a
// deployment, and an annotation names the shard that holds it. The holder releases the deployment before the next shard
// claims it. `failover.ts` releases the deployments of shards whose Lease has expired.
import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import { DEFAULT_SHARD, shardAction, shardsOf } from "../../src/fleet/sharding.ts";
import { hasStatus } from "../../src/kube/api-error.ts";
import type { ShardFilter } from "../runtime/reconciler.ts";
import type { ApiResourceStore } from "../runtime/resource-store.ts";
import type { ShardLeases } from "./leases.ts";

const AFTER_CONFLICT_MS = 100;

/**
 * Claims and releases deployments for one shard. Each write has the resourceVersion as its precondition, so only one
 * claim wins.
 */
export class Shard implements ShardFilter<BundleDeployment> {
  readonly #name: string;
  readonly #resources: ApiResourceStore<BundleDeployment>;
  readonly #leases: ShardLeases;

  constructor(name: string, resources: ApiResourceStore<BundleDeployment>, leases: ShardLeases) {
    this.#name = name;
    this.#resources = resources;
    this.#leases = leases;
  }

  owns(deployment: BundleDeployment): boolean {
    return shardAction(deployment, this.#name) === "reconcile";
  }

  async transfer(deployment: BundleDeployment): Promise<number | undefined> {
    const action = shardAction(deployment, this.#name);
    if (action === "none") return undefined;
    if (action === "await" && !(await this.#leases.isLost(shardsOf(deployment).holder)))
      return this.#leases.gapMs;
    const holder = action === "unclaim" ? "" : this.#name === DEFAULT_SHARD ? null : this.#name;
    try {
      await this.#resources.writeAnnotations(deployment, { [ANNOTATIONS.heldBy.key]: holder });
      return undefined;
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
      return AFTER_CONFLICT_MS;
    }
  }
}
