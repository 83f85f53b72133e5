import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import { BUNDLE_DEPLOYMENT, type BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import type { ObjectMeta } from "../../schemas/external/object.ts";
import { retryOnConflict } from "../../src/apply/context.ts";
import { timeAt } from "../../src/base/json.ts";
import { hasStatus } from "../../src/kube/api-error.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import { type ApiResourceStore, StaleRead } from "../runtime/resource-store.ts";

/** Writes the annotations that a deployment must keep through a move or a restore, which both drop its status. */
export class AnnotationWriter {
  readonly #api: KubeApi;
  readonly #resources: ApiResourceStore<BundleDeployment>;

  constructor(api: KubeApi, resources: ApiResourceStore<BundleDeployment>) {
    this.#api = api;
    this.#resources = resources;
  }

  /**
   * Writes annotations that only this reconciler owns. A conflict is retried if someone changed only the status or the
   * labels. The write fails if the spec has changed or the last-write time has gone back, because the deployment may
   * have been restored from a backup.
   */
  async write(deployment: BundleDeployment, annotations: Record<string, string | null>): Promise<void> {
    const existing = deployment.metadata.annotations ?? {};
    if (Object.entries(annotations).every(([key, value]) => (existing[key] ?? null) === value)) return;
    let known = deployment;
    await retryOnConflict(async () => {
      try {
        await this.#resources.writeAnnotations(known, annotations);
      } catch (error) {
        if (hasStatus(error, 409)) known = await this.#readAgain(deployment);
        throw error;
      }
    });
  }

  /**
   * Keeps only these approvals. On a conflict the next reconcile does it, because a user may be approving another step
   * right now.
   */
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
    // A later last-write time is accepted, because this reconcile wrote it.
    const isSame =
      live?.metadata.uid === metadata.uid &&
      live.metadata.generation === metadata.generation &&
      timeOf(live.metadata) >= timeOf(metadata);
    if (!isSame) throw new StaleRead("the deployment has just changed");
    return live;
  }
}
