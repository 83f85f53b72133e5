import type { BundleDeployment } from "../../../schemas/api/bundle-deployment.ts";
import type { ReconcileContext, ReconcileResult } from "../../runtime/reconciler.ts";

/** Gets a deployment's revision into its cluster, and out again. */
export interface Provisioner {
  apply(
    deployment: BundleDeployment,
    revision: string | undefined,
    ctx: ReconcileContext<BundleDeployment>,
  ): Promise<ReconcileResult>;
  /** Runs in place of `provide` while the deployment is suspended or paused. */
  suspend?(deployment: BundleDeployment, ctx: ReconcileContext<BundleDeployment>): Promise<void>;
  /** `untouched` must not reach the cluster at all, and `orphan` leaves the objects. */
  remove(
    deployment: BundleDeployment,
    how: "untouched" | "orphan" | "uninstall",
    ctx: ReconcileContext<BundleDeployment>,
  ): Promise<ReconcileResult>;
}

export const UNTOUCHED: ReconcileResult = { kind: "ready", message: "left the cluster untouched" };
export const ORPHAN_HINT =
  "to delete the deployment and leave its objects, set spec.deletionPolicy to Orphan";
