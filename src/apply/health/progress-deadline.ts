import type { ProgressStatus } from "../../../schemas/api/deployment-status.ts";

/** A Ready deployment stays Ready this long while an object is unhealthy, which is enough time to replace one pod. */
export const UNHEALTHY_GRACE_MS = 30_000;
/** A healthy period that is shorter than this only interrupts a wait, and does not end it. */
const STABLE_MS = 60_000;

/** Counts of the remaining work, most significant first. Lower counts mean progress. */
export type RemainingWork = number[];

export interface ProgressSample {
  input: string;
  remaining: RemainingWork;
  /**
   * While nodes join, `remaining` does not fall although pods start. So a new maximum of available pods is also
   * progress.
   */
  availablePods?: number | undefined;
  wasReady: boolean;
}

export interface WaitState {
  hasTimedOut: boolean;
  /** How much longer a Ready deployment may stay Ready. It is 0 if the deployment was not Ready. */
  graceLeftMs: number;
}

interface Wait {
  input: string;
  /** The lowest `remaining` so far. */
  least: RemainingWork;
  mostPods: number;
  progressAtMs: number;
  /** Set if this input was healthy before the wait began. */
  unhealthySinceMs?: number | undefined;
  healthySinceMs?: number | undefined;
}

/**
 * Measures the time since a wait last made progress. A DaemonSet may therefore roll out for hours, but a changing
 * message or a pod that is only sometimes ready does not prevent the timeout.
 */
export class ProgressDeadline {
  #wait: Wait | undefined;

  /** `saved` is the progress from the status, so that a restart does not reset the timeout. */
  constructor(saved?: ProgressStatus) {
    if (saved)
      this.#wait = {
        input: saved.input,
        least: saved.remaining,
        mostPods: saved.availablePods,
        progressAtMs: Date.parse(saved.lastProgressTime),
      };
  }

  onWaiting(
    { input, remaining, availablePods = 0, wasReady }: ProgressSample,
    timeoutMs: number,
    nowMs: number,
  ): WaitState {
    const wait = resumed(this.#wait, input, timeoutMs, nowMs) ?? {
      input,
      least: remaining,
      mostPods: availablePods,
      progressAtMs: nowMs,
      unhealthySinceMs: wasReady ? nowMs : undefined,
    };
    if (isLess(remaining, wait.least)) Object.assign(wait, { least: remaining, progressAtMs: nowMs });
    if (availablePods > wait.mostPods) Object.assign(wait, { mostPods: availablePods, progressAtMs: nowMs });
    this.#wait = wait;
    const graceEndMs = (wait.unhealthySinceMs ?? -Infinity) + Math.min(UNHEALTHY_GRACE_MS, timeoutMs / 2);
    return {
      hasTimedOut: nowMs - wait.progressAtMs >= timeoutMs,
      graceLeftMs: wasReady ? Math.max(0, graceEndMs - nowMs) : 0,
    };
  }

  /** Becoming healthy for the first time ends the wait. A later recovery ends it only if it lasts. */
  onHealthy(nowMs: number): void {
    if (this.#wait?.unhealthySinceMs === undefined) this.#wait = undefined;
    else this.#wait.healthySinceMs ??= nowMs;
  }

  toStatus(): ProgressStatus | undefined {
    if (!this.#wait) return undefined;
    const { input, least, mostPods, progressAtMs } = this.#wait;
    return {
      input,
      remaining: least,
      availablePods: mostPods,
      lastProgressTime: new Date(progressAtMs).toISOString(),
    };
  }
}

/**
 * Returns the current wait with its times shifted past a short healthy period, or undefined if a new wait must begin.
 */
function resumed(wait: Wait | undefined, input: string, timeoutMs: number, nowMs: number): Wait | undefined {
  if (wait?.input !== input) return undefined;
  const { healthySinceMs, unhealthySinceMs, progressAtMs } = wait;
  if (healthySinceMs === undefined || unhealthySinceMs === undefined) return wait;
  const healthyMs = nowMs - healthySinceMs;
  if (healthyMs >= Math.min(STABLE_MS, timeoutMs)) return undefined;
  return {
    ...wait,
    progressAtMs: progressAtMs + healthyMs,
    unhealthySinceMs: unhealthySinceMs + healthyMs,
    healthySinceMs: undefined,
  };
}

function isLess(left: RemainingWork, right: RemainingWork): boolean {
  const index = left.findIndex((count, at) => count !== right[at]);
  return index >= 0 && (left[index] ?? 0) < (right[index] ?? 0);
}
