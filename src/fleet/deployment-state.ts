import {
  type BundleDeployment,
  hasExternalProvisioner,
  isForOtherVersion,
} from "../../schemas/api/bundle-deployment.ts";
import type { SoakStatus } from "../../schemas/api/deployment-status.ts";
import { durationMs } from "../../schemas/api/duration.ts";
import { type Reason, REASON_CLASSES, type ReasonClass } from "../../schemas/api/reasons.ts";
import { findCondition } from "../../schemas/api/resource.ts";

/**
 * The state of a deployment with its current spec. `retrying` is a failure that may be temporary. `waiting` means that
 * it waits for another add-on. `unreachable` says nothing about the quality of the release.
 */
export type State = "unknown" | "healthy" | "progressing" | "waiting" | "retrying" | "failed" | "unreachable";

export interface DeploymentState {
  state: State;
  reason: string;
  message: string;
  /** The history in the status shows that the deployment was Ready before. */
  wasReady?: boolean | undefined;
  soak?: SoakStatus | undefined;
  /** The other controller that applies the deployment. Such a controller reports nothing about a soak. */
  externalProvisioner?: string | undefined;
}

const STATE_OF_CLASS: Partial<Record<ReasonClass, State>> = {
  waiting: "progressing",
  unreachable: "unreachable",
  failed: "failed",
};

/** The reasons that have no class, and those that a rollout must treat differently from the rest of their class. */
const STATE_OF_REASON: Partial<Record<Reason, State>> = {
  Succeeded: "healthy",
  ArtifactUnavailable: "progressing",
  DependencyNotReady: "waiting",
  Paused: "unknown",
  Suspended: "unknown",
  ClusterNotReady: "unreachable",
};

export function deploymentState(deployment: BundleDeployment, nowMs: number): DeploymentState {
  const { metadata, spec, status } = deployment;
  const ready = findCondition(status, "Ready");
  if (
    !ready ||
    ready.observedGeneration !== metadata.generation ||
    (ready.status === "True" && isForOtherVersion(deployment))
  )
    return {
      state: "unknown",
      reason: "Progressing",
      message: "its deployment has not reported a status yet",
    };
  // Prefer the time of Reconciling, because Ready may have been False since a long rollout began.
  const { lastTransitionTime } = findCondition(status, "Reconciling") ?? ready;
  const isLasting =
    findCondition(status, "Stalled") !== undefined ||
    nowMs - Date.parse(lastTransitionTime) > durationMs(spec.timeout) + 1000;
  const reason = ready.reason as Reason;
  const state = STATE_OF_REASON[reason] ?? STATE_OF_CLASS[REASON_CLASSES[reason] ?? "transient"];
  return {
    state: state ?? (isLasting ? "failed" : "retrying"),
    reason: ready.reason,
    message: ready.message,
    wasReady: status?.history?.some(({ healthy }) => healthy),
    soak: status?.soak,
    externalProvisioner: hasExternalProvisioner(deployment) ? spec.provisioner : undefined,
  };
}
