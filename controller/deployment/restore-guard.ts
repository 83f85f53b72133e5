import { ANNOTATIONS } from "../../schemas/annotations.ts";
import type { BundleDeployment } from "../../schemas/bundle-deployment.ts";
import type { PendingApproval } from "../../schemas/resource.ts";
import type { Inventory } from "../../src/apply/inventory.ts";
import { shortHash } from "../../src/digest.ts";
import { timeAt } from "../../src/json.ts";

// Before new content goes to a target, one time is written to the deployment and then to the inventory. So the inventory
// can hold the later time only if the deployment is a copy from before that write: the management cluster was restored.
// It is an annotation because a move or a restore keeps those, and drops the status and the UID.

function rememberedMs({ metadata }: BundleDeployment): number | undefined {
  return timeAt(metadata.annotations, ANNOTATIONS.lastWrite.key);
}

/** A deployment without the annotation is a new one, as from Git, and has forgotten nothing. */
export function isOlderThanTarget(deployment: BundleDeployment, { writtenAt }: Inventory): boolean {
  return writtenAt !== undefined && Date.parse(writtenAt) > (rememberedMs(deployment) ?? Infinity);
}

/** It is later than both earlier times, whatever this process's clock says. */
export function nextWriteTime(deployment: BundleDeployment, { writtenAt }: Inventory, nowMs: number): string {
  const latestMs = Math.max(rememberedMs(deployment) ?? 0, writtenAt ? Date.parse(writtenAt) : 0);
  return new Date(Math.max(nowMs, latestMs + 1)).toISOString();
}

/** `action` is what the older state would do. The id holds no time, so that one approval of a set serves all its clusters. */
export function olderStateApproval({ writtenAt = "" }: Inventory, action: string): PendingApproval {
  return {
    id: shortHash(`older state: ${action}`),
    message: `the cluster was changed at ${writtenAt} by a later state than this deployment remembers, as after a restore from a backup, so nothing is applied or deleted; accepting the older state would ${action}`,
  };
}
