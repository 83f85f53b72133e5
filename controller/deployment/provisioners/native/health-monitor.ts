import { groupKind, idKey, idOf, type KubeObject } from "../../../../schemas/external/object.ts";
import type { HealthRules } from "../../../../src/apply/health/cel-rules.ts";
import { hasHealth, healthOf } from "../../../../src/apply/health/rules.ts";
import type { Watched } from "../../../../src/apply/live-cache.ts";
import { isLongRunning } from "../../../../src/apply/pods/reader.ts";
import type { KubeApi } from "../../../../src/kube/client.ts";

/** The minimum time between checks, because a status may change many times a second. */
const MIN_GAP_MS = 5000;

export interface HealthInterest {
  rules: HealthRules;
  /** During a soak every change of a workload matters, since a restart may be over before its status is read. */
  isSoaking: boolean;
}

/**
 * Keeps one deployment's health current between reconciles. The drift watches deliver only metadata, so an object that
 * was healthy is read when its version changes, and the deployment is reconciled only if it no longer is.
 */
export class HealthMonitor {
  readonly #reconcile: () => void;
  readonly #changed = new Map<string, Watched>();
  /**
   * Has an entry for each object that has a health status. If true, a change leads to a read first; if false, directly
   * to a reconcile.
   */
  #readsFirst = new Map<string, boolean>();
  #isHealthy: (watched: Watched) => Promise<boolean> = () => Promise.resolve(true);
  #timer: NodeJS.Timeout | undefined;
  #lastCheckMs = -Infinity;

  constructor(reconcile: () => void) {
    this.#reconcile = reconcile;
  }

  /** Records the state of the objects at the end of a reconcile. */
  expect(api: KubeApi, objects: Iterable<KubeObject>, { rules, isSoaking }: HealthInterest): void {
    const isCurrent = (live: KubeObject): boolean =>
      healthOf(live, rules.get(groupKind(idOf(live)))).state === "current";
    this.#readsFirst = new Map(
      [...objects]
        .filter((live) => hasHealth(live) || rules.has(groupKind(idOf(live))))
        .map((live) => [idKey(idOf(live)), isCurrent(live) && !(isSoaking && isLongRunning(live))]),
    );
    this.#isHealthy = async ({ type, id }) => {
      const live = await api.get(type, id);
      return live !== undefined && isCurrent(live);
    };
  }

  onUpdate(watched: Watched): void {
    if (!this.#readsFirst.has(idKey(watched.id))) return;
    this.#changed.set(idKey(watched.id), watched);
    const delayMs = Math.max(0, this.#lastCheckMs + MIN_GAP_MS - performance.now());
    this.#timer ??= setTimeout(() => void this.#check(), delayMs).unref();
  }

  /** Call it when a reconcile starts, which reads every object anyway, and when the deployment is gone. */
  pause(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#changed.clear();
    this.#readsFirst = new Map();
  }

  async #check(): Promise<void> {
    const changed = [...this.#changed];
    this.#changed.clear();
    this.#timer = undefined;
    this.#lastCheckMs = performance.now();
    for (const [key, watched] of changed) {
      // A read that fails is repeated by the reconcile, which reports the error.
      if (!this.#readsFirst.get(key) || !(await this.#isHealthy(watched).catch(() => false))) {
        this.#reconcile();
        return;
      }
    }
  }
}
