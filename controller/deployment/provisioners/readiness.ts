import { ANNOTATIONS } from "../../../schemas/api/annotations.ts";
import type { BundleDeployment } from "../../../schemas/api/bundle-deployment.ts";
import { durationMs } from "../../../schemas/api/duration.ts";
import { type Condition, findCondition } from "../../../schemas/api/resource.ts";
import type { KubeObject } from "../../../schemas/external/object.ts";
import { type ApplyResult, describeWait } from "../../../src/apply/apply.ts";
import { ProgressDeadline } from "../../../src/apply/health/progress-deadline.ts";
import { PodReader } from "../../../src/apply/pods/reader.ts";
import { lastRecoveryMs, nextSoak, readSoakPods } from "../../../src/apply/pods/soak.ts";
import { Failure } from "../../../src/base/failure.ts";
import type { KubeApi } from "../../../src/kube/client.ts";
import { keyOf } from "../../runtime/cache.ts";
import type { ReconcileContext, ReconcileResult } from "../../runtime/reconciler.ts";

/** A pod's cause changes with no change to its workload, so no watch tells of it. */
export const HEALTH_RECHECK_MS = 5000;
/** Likewise for a restart that is too quick to show in the workload's status. */
export const SOAK_RECHECK_MS = 30_000;

export interface Reading {
  /** Equal for equal content. */
  input: string;
  /** The Ready condition, if it is true and speaks of this same input. */
  ready: Condition | undefined;
  result: ApplyResult;
  api: KubeApi;
  /** The objects that are applied, as they are now. Undefined if they are not known. */
  objects: KubeObject[] | undefined;
}

export function isSoaking({ metadata }: BundleDeployment): boolean {
  return ANNOTATIONS.soak.key in (metadata.annotations ?? {});
}

/** Turns single readings of health into Ready over time: the grace period, the timeout and the record of a soak. */
export class Readiness {
  readonly #deadlines = new Map<string, ProgressDeadline>();

  /** Returns the outcome while something is awaited, and otherwise the notes for the Ready message. */
  async evaluate(
    deployment: BundleDeployment,
    reading: Reading,
    ctx: ReconcileContext<BundleDeployment>,
  ): Promise<ReconcileResult | string[]> {
    const { metadata, spec, status } = deployment;
    const { input, ready, result } = reading;
    const known = this.#deadlines.get(keyOf(metadata));
    const soakNotes = await recordSoak(deployment, reading, known === undefined, ctx);
    const deadline = known ?? new ProgressDeadline(status?.progress);
    this.#deadlines.set(keyOf(metadata), deadline);
    if (result.awaited.length === 0) {
      deadline.onHealthy(Date.now());
      ctx.setStatus({ progress: undefined });
      return soakNotes;
    }

    const wasReady = ready !== undefined && result.awaitsOnlyHealth === true;
    const wait = { ...result, input, wasReady };
    const { hasTimedOut, graceLeftMs } = deadline.onWaiting(wait, durationMs(spec.timeout), Date.now());
    if (ready && graceLeftMs > 0)
      return {
        kind: "ready",
        message: ready.message,
        recheckMs: Math.min(graceLeftMs, HEALTH_RECHECK_MS) + 100,
      };
    ctx.setStatus({ progress: deadline.toStatus() });
    const message = `waiting for ${describeWait({ ...result, notes: [...soakNotes, ...result.notes] })}`;
    if (hasTimedOut)
      throw new Failure("TimedOut", `no progress for ${spec.timeout} (spec.timeout), ${message}`);
    return { kind: "waiting", reason: "Progressing", message, recheckMs: HEALTH_RECHECK_MS };
  }

  /** A pause, or a wait for something else, uses none of the timeout. */
  stopClock({ metadata }: BundleDeployment, ctx: ReconcileContext<BundleDeployment>): void {
    this.forget(keyOf(metadata));
    ctx.setStatus({ progress: undefined });
  }

  forget(key: string): void {
    this.#deadlines.delete(key);
  }
}

/** Counting starts when the release is first healthy, since a pod may crash at its start while it waits for another. */
async function recordSoak(
  { metadata, status }: BundleDeployment,
  { result, api, objects }: Reading,
  wasUnwatched: boolean,
  ctx: ReconcileContext<BundleDeployment>,
): Promise<string[]> {
  const [id, until] = metadata.annotations?.[ANNOTATIONS.soak.key]?.split("@") ?? [];
  const previous = status?.soak?.id === id ? status?.soak : undefined;
  const isHealthy = result.awaited.length === 0;
  if (!id || (!previous && !isHealthy)) return [];

  const deps = await readSoakPods(new PodReader(api), objects);
  const nowMs = Date.now();
  const hasRecovered = previous && isHealthy && findCondition(status, "Ready")?.status !== "True";
  // Only after a gap: some controllers renew their condition on every run, which a watch shows to be harmless.
  const recoveredAtMs = hasRecovered ? nowMs : wasUnwatched ? lastRecoveryMs(objects ?? []) : undefined;
  const start = { id, startTime: new Date(nowMs).toISOString() };
  const { soak, hasFailed } = nextSoak(previous ?? start, { ...deps, recoveredAtMs, wasUnwatched, nowMs });
  ctx.setStatus({ soak: { ...soak, checkedUntil: isHealthy && !hasFailed ? until : undefined } });
  if (hasFailed) throw new Failure("HealthCheckFailed", soak.message ?? "");
  return soak.message ? [soak.message] : [];
}
