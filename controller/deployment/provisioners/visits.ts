import type { BundleDeployment } from "../../../schemas/api/bundle-deployment.ts";
import type { KubeObject } from "../../../schemas/external/object.ts";
import type { ApplyContext, Change } from "../../../src/apply/context.ts";
import { UNHEALTHY_GRACE_MS } from "../../../src/apply/health/progress-deadline.ts";
import { Inventory } from "../../../src/apply/inventory.ts";
import type { Watched, WatchListener } from "../../../src/apply/live-cache.ts";
import { listSome } from "../../../src/base/failure.ts";
import { keyOf } from "../../runtime/cache.ts";
import type { ReconcileContext } from "../../runtime/reconciler.ts";
import { ownerFor } from "../../targets/config.ts";
import type { TargetPool } from "../../targets/pool.ts";
import { eventsFor } from "../events.ts";
import { DriftBackoff } from "./drift-backoff.ts";
import { type HealthInterest, HealthMonitor } from "./health-monitor.ts";

export interface Visit extends ApplyContext {
  /** Asks for a pass whenever one of these drifts, or with `health`, changes its health. Call it before applying them. */
  watch(objects: Watched[], health?: HealthInterest): void;
}

/** What surrounds each pass over a target: its connection and inventory before, and its events and watches after. */
export class Visits {
  readonly #targets: TargetPool;
  readonly #requeue: (key: string, delayMs: number) => void;
  readonly #driftBackoffs = new Map<string, DriftBackoff>();
  readonly #monitors = new Map<string, HealthMonitor>();

  constructor(targets: TargetPool, requeue: (key: string, delayMs: number) => void) {
    this.#targets = targets;
    this.#requeue = requeue;
  }

  async run<T>(
    deployment: BundleDeployment,
    ctx: ReconcileContext<BundleDeployment>,
    work: (visit: Visit) => Promise<T>,
  ): Promise<T> {
    const { api, discovery, drift } = await this.#targets.connect(deployment, ctx);
    const [key, owner] = [keyOf(deployment.metadata), ownerFor(deployment)];
    const [live, changes] = [new Map<string, KubeObject>(), [] as Change[]];
    // Our own writes are no drift, and those of an uninstall least of all.
    drift.expect(key, live);
    const monitor = this.#monitorOf(key);
    monitor.pause();
    const inventory = await Inventory.load(api, owner);
    const fights = this.#driftBackoffs.get(key) ?? new DriftBackoff();
    this.#driftBackoffs.set(key, fights);
    const listener = this.#listenerFor(key, fights, monitor);
    let interest: HealthInterest | undefined;
    const watch: Visit["watch"] = (objects, health) => {
      interest = health;
      drift.observe(key, owner, deployment.spec.driftDetection === "Interval" ? [] : objects, listener);
    };
    try {
      return await work({
        api,
        discovery,
        owner,
        inventory,
        live,
        watch,
        onChange: (change) => changes.push(change),
      });
    } finally {
      for (const event of eventsFor(changes)) ctx.event(event);
      const messages = fights.note(changes, Date.now());
      if (messages.length > 0)
        ctx.event({ type: "Warning", reason: "DriftFight", message: listSome(messages, 3, "\n") });
      if (interest) monitor.expect(api, live.values(), interest);
      drift.expect(key, live);
    }
  }

  forget(key: string): void {
    this.#targets.release(key);
    this.#driftBackoffs.delete(key);
    this.#monitors.get(key)?.pause();
    this.#monitors.delete(key);
  }

  // What these two make outlives the reconcile, so it is made where it cannot hold on to the reconcile's objects.

  #monitorOf(key: string): HealthMonitor {
    const monitor = this.#monitors.get(key) ?? new HealthMonitor(() => this.#requeue(key, 0));
    this.#monitors.set(key, monitor);
    return monitor;
  }

  #listenerFor(key: string, fights: DriftBackoff, monitor: HealthMonitor): WatchListener {
    return {
      onDrift: (id) => this.#requeue(key, fights.pauseMs(id, Date.now())),
      onUpdate: (watched) => monitor.onUpdate(watched),
      onUnreachable: () => this.#requeue(key, UNHEALTHY_GRACE_MS),
    };
  }
}
