import type { BundleDeployment } from "../../../schemas/api/bundle-deployment.ts";
import type { Pass, Progress } from "../../runtime/reconciler.ts";

/** Gets a deployment's revision into its cluster, and out again. */
export interface Provisioner {
  provide(
    deployment: BundleDeployment,
    revision: string | undefined,
    pass: Pass<BundleDeployment>,
  ): Promise<Progress>;
  /** Runs in place of `provide` while the deployment is suspended or paused. */
  rest?(deployment: BundleDeployment, pass: Pass<BundleDeployment>): Promise<void>;
  /** `untouched` must not reach the cluster at all, and `orphan` leaves the objects. */
  withdraw(
    deployment: BundleDeployment,
    how: "untouched" | "orphan" | "uninstall",
    pass: Pass<BundleDeployment>,
  ): Promise<Progress>;
}

export const UNTOUCHED: Progress = { kind: "ready", message: "left the cluster untouched" };
export const WAY_OUT = "to delete the deployment and leave its objects, set spec.deletionPolicy to Orphan";
