import { ANNOTATIONS } from "../../../schemas/api/annotations.ts";
import type { BundleDeployment } from "../../../schemas/api/bundle-deployment.ts";
import { durationMs } from "../../../schemas/api/duration.ts";
import { type Condition, findCondition } from "../../../schemas/api/resource.ts";
import type { KubeObject } from "../../../schemas/external/object.ts";
import { ProgressDeadline } from "../../../src/apply/health/progress-deadline.ts";
import { PodReader } from "../../../src/apply/pods/reader.ts";
import { lastRecoveryMs, nextSoak, readSoakPods, type SoakResult } from "../../../src/apply/pods/soak.ts";
import { type ApplyResult, describeWait } from "../../../src/apply/result.ts";
import { Failure } from "../../../src/base/failure.ts";
import type { KubeApi } from "../../../src/kube/client.ts";
import { keyOf } from "../../runtime/cache.ts";
import type { ReconcileOutcome } from "../../runtime/reconciler.ts";
import type { StatusFields } from "../status.ts";

/** Health is polled, because the cause of a pod's failure can change without a watch event for its workload. */
export const HEALTH_RECHECK_MS = 5000;
/** A soak is polled too, because a quick restart may not show in the workload's status. */
export const SOAK_RECHECK_MS = 30_000;

export interface ReadinessInput {
  /** A hash that identifies the applied content. */
  input: string;
  /** The Ready condition, if it is true and refers to this same input. */
  ready: Condition | undefined;
  result: ApplyResult;
  api: KubeApi;
  /** The live state of the applied objects. Undefined if they are not known. */
  objects: KubeObject[] | undefined;
}

export interface Evaluation {
  status: StatusFields;
  /** Undefined if every object is healthy and nothing is pending. */
  outcome: ReconcileOutcome | undefined;
  /** What the Ready message should say about a soak. */
  notes: string[];
}

export function isSoaking({ metadata }: BundleDeployment): boolean {
  return ANNOTATIONS.soak.key in (metadata.annotations ?? {});
}

/** Derives Ready from health readings over time. It handles the grace period, the timeout and the soak status. */
export class Readiness {
  readonly #deadlines = new Map<string, ProgressDeadline>();

  async evaluate(deployment: BundleDeployment, reading: ReadinessInput): Promise<Evaluation> {
    const { metadata, spec, status } = deployment;
    const { input, ready, result } = reading;
    const known = this.#deadlines.get(keyOf(metadata));
    const { soak, hasFailed } = await readSoak(deployment, reading, known === undefined);
    const notes = soak?.message ? [soak.message] : [];
    const conclude = (fields: StatusFields, outcome?: ReconcileOutcome): Evaluation => ({
      status: { ...(soak && { soak }), ...fields },
      outcome,
      notes,
    });
    if (hasFailed)
      return conclude({}, { kind: "failed", error: new Failure("HealthCheckFailed", notes.join()) });
    const deadline = known ?? new ProgressDeadline(status?.progress);
    this.#deadlines.set(keyOf(metadata), deadline);
    if (result.pending.length === 0) {
      deadline.onHealthy(Date.now());
      return conclude({ progress: undefined });
    }

    const wasReady = ready !== undefined && result.awaitsOnlyHealth === true;
    const wait = { ...result, input, wasReady };
    const { hasTimedOut, graceLeftMs } = deadline.onWaiting(wait, durationMs(spec.timeout), Date.now());
    if (ready && graceLeftMs > 0) {
      const pollMs = Math.min(graceLeftMs, HEALTH_RECHECK_MS) + 100;
      return conclude({}, { kind: "ready", message: ready.message, pollMs });
    }
    const message = `waiting for ${describeWait({ ...result, notes: [...notes, ...result.notes] })}`;
    return conclude(
      { progress: deadline.toStatus() },
      hasTimedOut
        ? {
            kind: "failed",
            error: new Failure("TimedOut", `no progress for ${spec.timeout} (spec.timeout), ${message}`),
          }
        : { kind: "waiting", reason: "Progressing", message, pollMs: HEALTH_RECHECK_MS },
    );
  }

  /**
   * Resets the timeout. Also call it during a pause or a wait for something else, because these do not count towards
   * the timeout.
   */
  forget(key: string): void {
    this.#deadlines.delete(key);
  }
}

/**
 * Returns the soak status. Restarts count only after the release is first healthy, because a starting pod may crash
 * while it waits for another.
 */
async function readSoak(
  { metadata, status }: BundleDeployment,
  { result, api, objects }: ReadinessInput,
  wasUnwatched: boolean,
): Promise<Partial<SoakResult>> {
  const [id, until] = metadata.annotations?.[ANNOTATIONS.soak.key]?.split("@") ?? [];
  const previous = status?.soak?.id === id ? status?.soak : undefined;
  const isHealthy = result.pending.length === 0;
  if (!id || (!previous && !isHealthy)) return {};

  const observed = await readSoakPods(new PodReader(api), objects);
  const nowMs = Date.now();
  const hasRecovered = previous && isHealthy && findCondition(status, "Ready")?.status !== "True";
  // Condition times are used only after a period without a watch. Some controllers renew their condition on every run,
  // and a watch shows that this is harmless.
  const recoveredAtMs = hasRecovered ? nowMs : wasUnwatched ? lastRecoveryMs(objects ?? []) : undefined;
  const start = { id, startTime: new Date(nowMs).toISOString() };
  const { soak, hasFailed } = nextSoak(previous ?? start, {
    ...observed,
    recoveredAtMs,
    wasUnwatched,
    nowMs,
  });
  return { soak: { ...soak, checkedUntil: isHealthy && !hasFailed ? until : undefined }, hasFailed };
}
