import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import { DEFAULT_SHARD, shardsOf, turnOf } from "../../src/fleet/sharding.ts";
import { hasStatus } from "../../src/kube/api-error.ts";
import type { Custody } from "../runtime/reconciler.ts";
import type { ClusterResources } from "../runtime/resource-store.ts";
import type { ShardLeases } from "./leases.ts";

const AFTER_CONFLICT_MS = 100;

/** One shard's part in passing deployments on. Each write names the version that it was decided on, so one claim wins. */
export class Shard implements Custody<BundleDeployment> {
  readonly #name: string;
  readonly #resources: ClusterResources<BundleDeployment>;
  readonly #leases: ShardLeases;

  constructor(name: string, resources: ClusterResources<BundleDeployment>, leases: ShardLeases) {
    this.#name = name;
    this.#resources = resources;
    this.#leases = leases;
  }

  holds(deployment: BundleDeployment): boolean {
    return turnOf(deployment, this.#name) === "work";
  }

  async settle(deployment: BundleDeployment): Promise<number | undefined> {
    const turn = turnOf(deployment, this.#name);
    if (turn === "none") return undefined;
    if (turn === "await" && !(await this.#leases.isLost(shardsOf(deployment).holder)))
      return this.#leases.gapMs;
    const holder = turn === "release" ? "" : this.#name === DEFAULT_SHARD ? null : this.#name;
    try {
      await this.#resources.writeAnnotations(deployment, { [ANNOTATIONS.heldBy.key]: holder });
      return undefined;
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
      return AFTER_CONFLICT_MS;
    }
  }
}
