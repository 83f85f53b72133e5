import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import { BUNDLE_DEPLOYMENT, type BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import type { ObjectMeta } from "../../schemas/external/object.ts";
import { retryingConflicts } from "../../src/apply/context.ts";
import { timeAt } from "../../src/base/json.ts";
import { hasStatus } from "../../src/kube/api-error.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import { type ApiResourceStore, StaleRead } from "../runtime/resource-store.ts";

/** What a deployment must remember through a move or a restore, which both drop its status. */
export class AnnotationWriter {
  readonly #api: KubeApi;
  readonly #resources: ApiResourceStore<BundleDeployment>;

  constructor(api: KubeApi, resources: ApiResourceStore<BundleDeployment>) {
    this.#api = api;
    this.#resources = resources;
  }

  /**
   * For annotations that only this reconciler writes. Another's change to the status or the labels is no conflict. But the
   * deployment must still have the spec and the time that were read: it may have been restored from a backup since.
   */
  async write(deployment: BundleDeployment, annotations: Record<string, string | null>): Promise<void> {
    const present = deployment.metadata.annotations ?? {};
    if (Object.entries(annotations).every(([key, value]) => (present[key] ?? null) === value)) return;
    let known = deployment;
    await retryingConflicts(async () => {
      try {
        await this.#resources.writeAnnotations(known, annotations);
      } catch (error) {
        if (hasStatus(error, 409)) known = await this.#readAgain(deployment);
        throw error;
      }
    });
  }

  /** A person may be approving another step at this moment. Then it is left for the next reconcile. */
  async keepApprovals(deployment: BundleDeployment, ids: string[]): Promise<void> {
    try {
      await this.#resources.writeAnnotations(deployment, { [ANNOTATIONS.approved.key]: ids.join() || null });
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
    }
  }

  async #readAgain({ metadata }: BundleDeployment): Promise<BundleDeployment> {
    const live = (await this.#api.get(BUNDLE_DEPLOYMENT, metadata)) as BundleDeployment | undefined;
    const timeOf = ({ annotations }: ObjectMeta): number =>
      timeAt(annotations, ANNOTATIONS.lastWrite.key) ?? 0;
    // A later time is this reconcile's own.
    const isSame =
      live?.metadata.uid === metadata.uid &&
      live.metadata.generation === metadata.generation &&
      timeOf(live.metadata) >= timeOf(metadata);
    if (!isSame) throw new StaleRead("the deployment has just changed");
    return live;
  }
}
