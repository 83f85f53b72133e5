// A provisioner applies a deployment's content. `native/` applies it itself, `flux/` creates Flux resources, and
// `external.ts` publishes the artifact for another controller. `readiness.ts` computes Ready from the result.
import type { BundleDeployment } from "../../../schemas/api/bundle-deployment.ts";
import { REASON_CLASSES } from "../../../schemas/api/reasons.ts";
import { Failure } from "../../../src/base/failure.ts";
import {
  type ReconcileContext,
  type ReconcileOutcome,
  type ReconcileResult,
  waitingOn,
} from "../../runtime/reconciler.ts";

export type DeploymentResult = ReconcileResult<BundleDeployment>;

/** `untouched` must not contact the cluster at all, and `orphan` leaves the objects in it. */
export type Removal = "untouched" | "orphan" | "uninstall";

/** Installs a deployment's revision in its cluster, and removes it again. */
export interface Provisioner {
  apply(
    deployment: BundleDeployment,
    revision: string | undefined,
    ctx: ReconcileContext,
  ): Promise<DeploymentResult>;
  /** Runs in place of `apply` while the deployment is suspended or paused. */
  suspend?(deployment: BundleDeployment, ctx: ReconcileContext): Promise<void>;
  remove(deployment: BundleDeployment, how: Removal, ctx: ReconcileContext): Promise<DeploymentResult>;
}

export const UNTOUCHED: DeploymentResult = { kind: "ready", message: "left the cluster untouched" };
export const ORPHAN_HINT =
  "to delete the deployment and leave its objects, set spec.deletionPolicy to Orphan";

/** Returns "waiting" for an error that a watch event will resolve. Any other error is a failure, which is retried. */
export function outcomeOf(error: unknown): ReconcileOutcome {
  return error instanceof Failure && REASON_CLASSES[error.reason] === "waiting"
    ? waitingOn(error)
    : { kind: "failed", error };
}
