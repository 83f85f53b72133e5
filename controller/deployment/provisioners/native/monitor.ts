import type { BundleDeployment } from "../../../../schemas/api/bundle-deployment.ts";
import type { ApplyContext } from "../../../../src/apply/context.ts";
import { UNHEALTHY_GRACE_MS } from "../../../../src/apply/health/progress-deadline.ts";
import type { LiveCache, WatchListener } from "../../../../src/apply/live-cache.ts";
import { listSome } from "../../../../src/base/failure.ts";
import { keyOf } from "../../../runtime/cache.ts";
import type { ResourceEvent } from "../../../runtime/events.ts";
import { DriftBackoff } from "./drift-backoff.ts";
import { eventsFor } from "./events.ts";
import { HealthMonitor } from "./health-monitor.ts";

/** Watches the objects of one deployment between reconciles, and asks for a reconcile when one drifts or changes its health. */
export class DeploymentMonitor {
  readonly health: HealthMonitor;
  readonly #key: string;
  readonly #backoff = new DriftBackoff();
  /**
   * The listener outlives a reconcile, so it is created in the constructor, where it cannot keep a reconcile's objects
   * in memory.
   */
  readonly #listener: WatchListener;

  constructor(key: string, requeue: (key: string, delayMs: number) => void) {
    this.#key = key;
    this.health = new HealthMonitor(() => requeue(key, 0));
    this.#listener = {
      onDrift: (id) => requeue(key, this.#backoff.pauseMs(id, Date.now())),
      onUpdate: (watched) => this.health.onUpdate(watched),
      onUnreachable: () => requeue(key, UNHEALTHY_GRACE_MS),
    };
  }

  /** Call it when a reconcile starts, so that our own writes do not count as drift. */
  pause(cache: LiveCache): void {
    cache.expect(this.#key, new Map());
    this.health.pause();
  }

  watcher(
    cache: LiveCache,
    { metadata, spec }: BundleDeployment,
    { owner }: ApplyContext,
  ): ApplyContext["watch"] {
    return (objects) =>
      cache.observe(
        keyOf(metadata),
        owner,
        spec.driftDetection === "Interval" ? [] : objects,
        this.#listener,
      );
  }

  /** Call it when the reconcile has ended. It returns the Events for what the reconcile has changed. */
  resume(cache: LiveCache, { live, changes }: ApplyContext): ResourceEvent[] {
    const events = eventsFor(changes);
    const warnings = this.#backoff.note(changes, Date.now());
    if (warnings.length > 0)
      events.push({ type: "Warning", reason: "DriftFight", message: listSome(warnings, 3, "\n") });
    cache.expect(this.#key, live);
    return events;
  }
}
