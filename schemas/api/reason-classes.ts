import type { Reason } from "./reasons.ts";

/**
 * What the reason of a deployment that is not Ready says about its future.
 *
 * - `waiting`: an event ends it, so it is neither a failure nor retried.
 * - `transient`: it often ends by itself within seconds, for example when an operator has started.
 * - `unreachable`: the cluster cannot be used, which says nothing about the release.
 * - `failed`: the content itself does not work in this cluster.
 */
export type ReasonClass = "waiting" | "transient" | "unreachable" | "failed";

export const REASON_CLASSES: Partial<Record<Reason, ReasonClass>> = {
  Progressing: "waiting",
  ClusterNotReady: "waiting",
  BundleNotReady: "waiting",
  DependencyNotReady: "waiting",
  DependentsRemain: "waiting",
  ApprovalRequired: "waiting",
  UnknownField: "waiting",
  KindNotServed: "transient",
  ApplyDelayed: "transient",
  ClusterUnreachable: "unreachable",
  AuthenticationFailed: "unreachable",
  InvalidKubeconfig: "unreachable",
  ApplyFailed: "failed",
  HookFailed: "failed",
  HealthCheckFailed: "failed",
  StoredVersionDropped: "failed",
  TimedOut: "failed",
};
