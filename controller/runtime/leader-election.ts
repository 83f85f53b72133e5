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
/** A leader gives up this early, so that it has stopped before another may start. */
const RENEW_WITHIN = 2 / 3;
const RELEASE_WITHIN_MS = 3000;

/** Elects one of several replicas through a Lease. */
export class LeaderElector {
  readonly elected: Promise<void>;
  /** A leader that has lost must not write again, and never stands again. */
  readonly lost: Promise<Failure>;
  readonly #identity = `${hostname()}_${randomUUID()}`;
  readonly #api: KubeApi;
  readonly #name: string;
  readonly #observer: LeaseObserver;
  readonly #settings: ElectionSettings;
  readonly #log: Log;
  readonly #end = new AbortController();
  #win = (): void => undefined;
  #lose: (why: string) => void = () => undefined;
  #deadline: NodeJS.Timeout | undefined;

  constructor(api: KubeApi, name: string, settings: ElectionSettings, log: Log) {
    this.#name = name;
    this.#observer = new LeaseObserver(settings.leaseMs);
    this.#api = api;
    this.#settings = settings;
    this.#log = log;
    this.elected = new Promise((resolve) => (this.#win = resolve));
    this.lost = new Promise((resolve) => {
      this.#lose = (why) => {
        this.#halt();
        resolve(
          new Failure("LeadershipLost", `this replica is no longer the leader: ${why}; start it again`),
        );
      };
    });
  }

  get isLeading(): boolean {
    return this.#deadline !== undefined;
  }

  /** Runs until `resign`, and never rejects. */
  async run(): Promise<void> {
    const { signal } = this.#end;
    const gapMs = this.#settings.leaseMs / TRIES_PER_LEASE;
    while (!signal.aborted) {
      // A request that hangs must leave time for another.
      const attempt = new AbortController();
      const timer = setTimeout(() => attempt.abort(), 3 * gapMs);
      await this.#try(this.#api.with({ signal: attempt.signal })).catch((error: unknown) => {
        if (!hasStatus(error, 409))
          this.#log.warn({ error: messageOf(error) }, "cannot take or renew the leader's Lease");
      });
      clearTimeout(timer);
      await sleep(gapMs, signal).catch(() => undefined);
    }
  }

  /** Call it once all writing has stopped. If the Lease cannot be freed, it runs out. */
  async stepDown(): Promise<void> {
    const wasLeading = this.isLeading;
    this.#halt();
    if (!wasLeading) return;
    await this.#api
      .with({ signal: AbortSignal.timeout(RELEASE_WITHIN_MS) })
      .patch(LEASE, { namespace: this.#settings.namespace, name: this.#name }, [
        { op: "test", path: "/spec/holderIdentity", value: this.#identity },
        { op: "replace", path: "/spec/holderIdentity", value: "" },
      ])
      .catch((error: unknown) =>
        this.#log.warn({ error: messageOf(error) }, "cannot free the leader's Lease"),
      );
  }

  #halt(): void {
    this.#end.abort();
    clearTimeout(this.#deadline);
    this.#deadline = undefined;
  }

  async #try(api: KubeApi): Promise<void> {
    const { namespace, leaseMs } = this.#settings;
    const lease = await api.get(LEASE, { namespace, name: this.#name });
    const holder = textAt(lease, "spec", "holderIdentity");
    if (holder && holder !== this.#identity && this.isLeading) {
      this.#lose(`${holder} holds the Lease`);
      return;
    }
    const isOurs = holder === this.#identity;
    const isFree =
      this.isLeading || isOurs || (!lease && !this.#observer.hasWaited) || this.#observer.isOver(lease);
    if (!isFree || this.#end.signal.aborted) return;

    const [startMs, now] = [performance.now(), microTimestamp(Date.now())];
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
    this.#lead(leaseMs * RENEW_WITHIN - (performance.now() - startMs));
  }

  #lead(forMs: number): void {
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
