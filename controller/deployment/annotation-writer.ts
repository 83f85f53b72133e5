import { ANNOTATIONS } from "../../schemas/annotations.ts";
import type { BundleDeployment } from "../../schemas/bundle-deployment.ts";
import { hasStatus } from "../../src/kube/api-error.ts";
import type { ClusterResources } from "../runtime/resources.ts";

/** What a deployment must remember through a move or a restore, which both drop its status. */
export class AnnotationWriter {
  readonly #resources: ClusterResources<BundleDeployment>;

  constructor(resources: ClusterResources<BundleDeployment>) {
    this.#resources = resources;
  }

  /** For annotations that only this reconciler writes, so that another's change to the deployment is no conflict. */
  async write(deployment: BundleDeployment, annotations: Record<string, string | null>): Promise<void> {
    const present = deployment.metadata.annotations ?? {};
    if (Object.entries(annotations).some(([key, value]) => (present[key] ?? null) !== value))
      await this.#resources.writeAnnotations(deployment, annotations, { precondition: "uid" });
  }

  /** A person may be approving another step at this moment. Then it is left for the next reconcile. */
  async keepApprovals(deployment: BundleDeployment, ids: string[]): Promise<void> {
    try {
      await this.#resources.writeAnnotations(deployment, { [ANNOTATIONS.approved.key]: ids.join() || null });
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
    }
  }
}
