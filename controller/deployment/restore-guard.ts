import { ANNOTATIONS, FINALIZER } from "../../schemas/api/annotations.ts";
import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import type { PendingApproval } from "../../schemas/api/resource.ts";
import type { InventoryState, InventoryWriter } from "../../src/apply/inventory.ts";
import { shortHash } from "../../src/base/digest.ts";
import { timeAt } from "../../src/base/json.ts";
import type { ReconcileContext } from "../runtime/reconciler.ts";
import type { AnnotationWriter } from "./annotation-writer.ts";

/**
 * Detects a deployment that was restored from a backup. Each reconcile has its own instance.
 *
 * Before new content goes to a target, a timestamp is written to the deployment and then to the inventory. So the inventory
 * has the later timestamp only if the deployment is a copy from before that write. The deployment keeps it in an
 * annotation, because a move or a restore keeps annotations and drops the status and the UID.
 */
export class RestoreGuard {
  /** True if the target was changed by a newer state of this deployment. */
  readonly isOlder: boolean;
  readonly #deployment: BundleDeployment;
  readonly #inventory: InventoryState;
  readonly #annotations: AnnotationWriter | undefined;
  readonly #time: string;
  #isTimeWritten = false;

  /** A command has no `annotations`, and no state that could be restored. */
  constructor(
    deployment: BundleDeployment,
    inventory: InventoryState,
    annotations: AnnotationWriter | undefined,
  ) {
    this.#deployment = deployment;
    this.#inventory = inventory;
    this.#annotations = annotations;
    const rememberedMs = timeAt(deployment.metadata.annotations, ANNOTATIONS.lastWrite.key);
    const writtenMs = inventory.writtenAt ? Date.parse(inventory.writtenAt) : 0;
    // A deployment without a timestamp is either new, as when it comes from Git, or a copy from before kubebundle wrote
    // timestamps.
    const knownMs = rememberedMs ?? (hasFinalizer(deployment) ? 0 : Infinity);
    this.isOlder = annotations !== undefined && writtenMs > knownMs;
    // The new timestamp is later than both stored ones, even if the local clock is behind.
    this.#time = new Date(Math.max(Date.now(), writtenMs + 1, (rememberedMs ?? 0) + 1)).toISOString();
  }

  /** Adds the finalizer. On a first install the timestamp is written with it, which saves a request. */
  async ensureFinalizer(ctx: ReconcileContext): Promise<void> {
    this.#isTimeWritten = !this.isOlder && !hasFinalizer(this.#deployment);
    await ctx.ensureFinalizer(this.#isTimeWritten ? { [ANNOTATIONS.lastWrite.key]: this.#time } : undefined);
  }

  /** Returns the approval that is needed if the deployment is older than its target and would undo a change there. */
  approvalToApply(revision: string, digest: string): PendingApproval | undefined {
    const { input, finished, keepsStale } = this.#inventory;
    const wouldUndo =
      input !== digest || finished !== undefined || (keepsStale && this.#deployment.spec.prune !== "Never");
    return wouldUndo ? this.approvalTo(`apply revision ${revision} and prune what that lacks`) : undefined;
  }

  /**
   * The id includes the target's timestamp, so that an approval that is restored from a backup does not cover a newer
   * state. `action` is hashed into the id too, so its wording must not change.
   */
  approvalTo(action: string): PendingApproval | undefined {
    if (!this.isOlder) return undefined;
    return {
      id: `${shortHash(`older state: ${action}`)}-${shortHash(this.#inventory.writtenAt ?? "")}`,
      message: `the cluster was changed at ${this.#inventory.writtenAt ?? ""} by a newer state of this deployment, which may have been restored from a backup, so nothing is applied or deleted; accepting the older state would ${action}`,
    };
  }

  /**
   * Call it once the deployment may proceed. It returns the writer to record in the inventory. The deployment becomes
   * the holder only here; otherwise deleting a deployment that was always blocked would uninstall objects that it never
   * applied.
   */
  async proceed({ changesTarget }: { changesTarget: boolean }): Promise<InventoryWriter> {
    const { metadata, spec } = this.#deployment;
    const holder = metadata.name;
    if (!this.#annotations || !(changesTarget || this.isOlder)) return { holder };
    if (!this.#isTimeWritten)
      await this.#annotations.write(this.#deployment, { [ANNOTATIONS.lastWrite.key]: this.#time });
    this.#isTimeWritten = true;
    if (!changesTarget) return { holder };
    return { holder, writtenAt: this.#time, keepsStale: spec.prune === "Never" || undefined };
  }
}

function hasFinalizer({ metadata }: BundleDeployment): boolean {
  return metadata.finalizers?.includes(FINALIZER) ?? false;
}
