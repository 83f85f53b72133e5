import type { KubeObject } from "../../schemas/object.ts";
import { DEFAULT_SHARD } from "../../src/fleet/shards.ts";
import { numberAt, textAt } from "../../src/json.ts";

export const SOURCE_LEASE = "kubebundle-source";

export function leaseOfShard(shard: string): string {
  return shard === DEFAULT_SHARD ? "kubebundle" : `kubebundle-shard-${shard}`;
}

/** Tells from repeated readings whether another's Lease is over. Only this process's clock is used, so clocks need not agree. */
export class LeaseObserver {
  readonly #usualMs: number;
  #seen: { version: string | undefined; atMs: number } | undefined;

  constructor(usualMs: number) {
    this.#usualMs = usualMs;
  }

  get hasWaited(): boolean {
    return this.#seen !== undefined;
  }

  /** A Lease that someone has deleted may still have a holder, so it must run out too. */
  isOver(lease: KubeObject | undefined): boolean {
    if (lease && !textAt(lease, "spec", "holderIdentity")) return true;
    const version = lease?.metadata.resourceVersion;
    if (!this.#seen || this.#seen.version !== version) this.#seen = { version, atMs: performance.now() };
    const seconds = numberAt(lease, "spec", "leaseDurationSeconds");
    return performance.now() - this.#seen.atMs > (seconds ? seconds * 1000 : this.#usualMs);
  }
}
