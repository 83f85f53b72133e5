import type { Reason } from "../../../../schemas/api/reasons.ts";
import type { Condition } from "../../../../schemas/api/resource.ts";
import type { KubeObject } from "../../../../schemas/external/object.ts";
import { conditionOf } from "../../../../src/apply/health/rules.ts";
import { Failure } from "../../../../src/base/failure.ts";
import { numberAt, textAt } from "../../../../src/base/json.ts";
import type { ReconcileOutcome } from "../../../runtime/reconciler.ts";

export type FluxResult = Exclude<ReconcileOutcome, { kind: "failed" }> | Failure;

/** The Flux reasons that a rollout must distinguish. Any other reason is treated as temporary. */
const REASONS: Record<string, Reason | undefined> = {
  Progressing: "Progressing",
  HealthCheckFailed: "HealthCheckFailed",
  BuildFailed: "ApplyFailed",
  InstallFailed: "ApplyFailed",
  UpgradeFailed: "ApplyFailed",
  PruneFailed: "PruneFailed",
};

/**
 * Converts the status of a Flux object into our result. Each revision has its own source object, so the generation
 * identifies the revision.
 */
export function resultFromFlux(live: KubeObject, revision: string): FluxResult {
  const name = `${live.kind} ${live.metadata.name}`;
  const ready = conditionOf(live, "Ready");
  const seen = numberAt(ready, "observedGeneration") ?? numberAt(live, "status", "observedGeneration");
  // Flux stamps a condition with the generation at the time of writing, which may be later than the one it worked on.
  const { generation } = live.metadata;
  const isOutdated =
    ready?.status === "True"
      ? numberAt(live, "status", "observedGeneration") !== generation
      : REASONS[textAt(ready, "reason") ?? ""] !== undefined &&
        (live.kind === "HelmRelease"
          ? numberAt(live, "status", "lastAttemptedGeneration") !== generation
          : textAt(live, "status", "lastAttemptedRevision") !== revision);
  if (!ready || seen !== generation || isOutdated)
    return { kind: "waiting", reason: "Progressing", message: `waiting for Flux to reconcile the ${name}` };
  const message = `${name}: ${textAt(ready, "message") ?? ""}`;
  if (ready.status === "True") return { kind: "ready", message };
  const isUnreachable =
    /dial tcp|i\/o timeout|TLS handshake timeout|no such host/.test(message) && !message.includes("webhook");
  const reason =
    ready.status === "Unknown"
      ? "Progressing"
      : isUnreachable
        ? "ClusterUnreachable"
        : (REASONS[textAt(ready, "reason") ?? ""] ?? "ProvisionerFailed");
  if (reason === "Progressing") return { kind: "waiting", reason, message };
  return new Failure(reason, message, { permanent: conditionOf(live, "Stalled")?.status === "True" });
}

/**
 * Flux sets Ready to Unknown at the start of every run, both on its interval and before each retry. Until that run
 * ends, this returns its previous result for the same input. Returns undefined if no run is in progress, or if there is
 * no previous result.
 */
export function resultDuringFluxRun(live: KubeObject, ours: Condition): FluxResult | undefined {
  if (conditionOf(live, "Ready")?.status !== "Unknown") return undefined;
  if (ours.status === "True")
    return numberAt(live, "status", "observedGeneration") === live.metadata.generation
      ? { kind: "ready", message: ours.message }
      : undefined;
  const isFluxFailure =
    ours.reason !== "Progressing" && ours.message.startsWith(`${live.kind} ${live.metadata.name}: `);
  // A retry that has reached its health checks has applied successfully, so the previous apply error is over.
  const isPastError =
    conditionOf(live, "Healthy")?.status === "Unknown" && ours.reason !== "HealthCheckFailed";
  return isFluxFailure && !isPastError ? new Failure(ours.reason as Reason, ours.message) : undefined;
}
