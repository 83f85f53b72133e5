import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import type { KubeObject } from "../../schemas/external/object.ts";
import { sleep } from "../../src/base/concurrency.ts";
import { Failure, messageOf } from "../../src/base/failure.ts";
import { numberAt, textAt } from "../../src/base/json.ts";
import { microTimestamp } from "../../src/base/time.ts";
import { DEFAULT_SHARD } from "../../src/fleet/sharding.ts";
import { hasStatus } from "../../src/kube/api-error.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import { LEASE } from "../../src/kube/resource-types.ts";
import type { Log } from "./log.ts";

export interface ElectionSettings {
  namespace: string;
  leaseMs: number;
}

const TRIES_PER_LEASE = 10;
/**
 * A leader that cannot renew within this fraction of the lease duration stops, so that it has stopped before another
 * replica takes over.
 */
const RENEW_WITHIN = 2 / 3;
const RELEASE_WITHIN_MS = 3000;

/** Elects one of several replicas through a Lease. */
export class LeaderElector {
  readonly elected: Promise<void>;
  /**
   * Resolves when leadership is lost. The replica must then stop writing, and never tries to become the leader again.
   */
  readonly lost: Promise<Failure>;
  readonly #identity = `${hostname()}_${randomUUID()}`;
  readonly #api: KubeApi;
  readonly #name: string;
  readonly #observer: LeaseObserver;
  readonly #settings: ElectionSettings;
  readonly #log: Log;
  readonly #end = new AbortController();
  #win = (): void => undefined;
  #lose: (cause: string) => void = () => undefined;
  #deadline: NodeJS.Timeout | undefined;

  constructor(api: KubeApi, name: string, settings: ElectionSettings, log: Log) {
    this.#name = name;
    this.#observer = new LeaseObserver(settings.leaseMs);
    this.#api = api;
    this.#settings = settings;
    this.#log = log;
    this.elected = new Promise((resolve) => (this.#win = resolve));
    this.lost = new Promise((resolve) => {
      this.#lose = (cause) => {
        this.#stop();
        resolve(new Failure("LeadershipLost", `this replica is no longer the leader: ${cause}; restart it`));
      };
    });
  }

  get isLeading(): boolean {
    return this.#deadline !== undefined;
  }

  /** Runs until `stepDown` is called, and never rejects. */
  async run(): Promise<void> {
    const { signal } = this.#end;
    const gapMs = this.#settings.leaseMs / TRIES_PER_LEASE;
    while (!signal.aborted) {
      // Each attempt has a timeout, so that a request that hangs leaves time for another attempt.
      const attempt = new AbortController();
      const timer = setTimeout(() => attempt.abort(), 3 * gapMs);
      await this.#acquireOrRenew(this.#api.with({ signal: attempt.signal })).catch((error: unknown) => {
        if (!hasStatus(error, 409))
          this.#log.warn({ error: messageOf(error) }, "cannot take or renew the leader's Lease");
      });
      clearTimeout(timer);
      await sleep(gapMs, signal).catch(() => undefined);
    }
  }

  /** Releases the Lease. Call it after all writes have stopped. If the release fails, the Lease expires by itself. */
  async stepDown(): Promise<void> {
    const wasLeading = this.isLeading;
    this.#stop();
    if (!wasLeading) return;
    await this.#api
      .with({ signal: AbortSignal.timeout(RELEASE_WITHIN_MS) })
      .patch(LEASE, { namespace: this.#settings.namespace, name: this.#name }, [
        { op: "test", path: "/spec/holderIdentity", value: this.#identity },
        { op: "replace", path: "/spec/holderIdentity", value: "" },
      ])
      .catch((error: unknown) =>
        this.#log.warn({ error: messageOf(error) }, "cannot release the leader's Lease"),
      );
  }

  #stop(): void {
    this.#end.abort();
    clearTimeout(this.#deadline);
    this.#deadline = undefined;
  }

  async #acquireOrRenew(api: KubeApi): Promise<void> {
    const { namespace, leaseMs } = this.#settings;
    const lease = await api.get(LEASE, { namespace, name: this.#name });
    const holder = textAt(lease, "spec", "holderIdentity");
    if (holder && holder !== this.#identity && this.isLeading) {
      this.#lose(`${holder} holds the Lease`);
      return;
    }
    const isOurs = holder === this.#identity;
    const isFree =
      this.isLeading || isOurs || (!lease && !this.#observer.hasWaited) || this.#observer.isExpired(lease);
    if (!isFree || this.#end.signal.aborted) return;

    const startMs = performance.now();
    const now = microTimestamp(Date.now());
    const next: KubeObject = {
      apiVersion: LEASE.apiVersion,
      kind: LEASE.kind,
      metadata: lease?.metadata ?? { namespace, name: this.#name },
      spec: {
        holderIdentity: this.#identity,
        leaseDurationSeconds: Math.ceil(leaseMs / 1000),
        acquireTime: isOurs ? textAt(lease, "spec", "acquireTime") : now,
        renewTime: now,
        leaseTransitions: (numberAt(lease, "spec", "leaseTransitions") ?? -1) + (isOurs ? 0 : 1),
      },
    };
    await (lease ? api.replace(LEASE, next) : api.create(LEASE, next));
    this.#extendLeadership(leaseMs * RENEW_WITHIN - (performance.now() - startMs));
  }

  #extendLeadership(forMs: number): void {
    if (this.#end.signal.aborted) return;
    if (!this.isLeading) this.#log.info({ lease: this.#name, identity: this.#identity }, "leading");
    clearTimeout(this.#deadline);
    this.#deadline = setTimeout(() => this.#lose("the Lease could not be renewed in time"), forMs);
    this.#win();
  }
}

export const SOURCE_LEASE = "kubebundle-source";

export function leaseOfShard(shard: string): string {
  return shard === DEFAULT_SHARD ? "kubebundle" : `kubebundle-shard-${shard}`;
}

/**
 * Decides from repeated reads whether another process's Lease has expired. It uses only the local clock, so clock skew
 * does not matter.
 */
export class LeaseObserver {
  readonly #defaultDurationMs: number;
  #seen: { version: string | undefined; atMs: number } | undefined;

  constructor(usualMs: number) {
    this.#defaultDurationMs = usualMs;
  }

  get hasWaited(): boolean {
    return this.#seen !== undefined;
  }

  /** A deleted Lease may still have a running holder, so it too counts as expired only after the lease duration. */
  isExpired(lease: KubeObject | undefined): boolean {
    if (lease && !textAt(lease, "spec", "holderIdentity")) return true;
    const version = lease?.metadata.resourceVersion;
    if (!this.#seen || this.#seen.version !== version) this.#seen = { version, atMs: performance.now() };
    const seconds = numberAt(lease, "spec", "leaseDurationSeconds");
    return performance.now() - this.#seen.atMs > (seconds ? seconds * 1000 : this.#defaultDurationMs);
  }
}
