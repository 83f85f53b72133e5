import { BUNDLE_DEPLOYMENT, type BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import type { PendingApproval } from "../../schemas/api/resource.ts";
import type { InventoryEntry } from "../../schemas/stored/inventory.ts";
import type { ApplyContext } from "../../src/apply/context.ts";
import { describeFullPrune } from "../../src/apply/preconditions.ts";
import { shortHash } from "../../src/base/digest.ts";
import { Failure } from "../../src/base/failure.ts";
import { approvalsOf, approveCommand } from "../../src/status/approvals.ts";
import { type Cache, keyOf } from "../runtime/cache.ts";
import type { ReconcileContext, ReconcileResult } from "../runtime/reconciler.ts";
import { ownerFor } from "../targets/config.ts";
import type { AnnotationWriter } from "./annotation-writer.ts";

/** The flags with which the user of `bundle apply -f` overrides checks. */
export interface CliOverrides {
  force?: boolean | undefined;
  approve?: boolean | undefined;
}

export interface PreconditionDeps {
  deployments: Cache<BundleDeployment>;
  /** Absent in a controller. */
  command?: CliOverrides | undefined;
  /** Absent for a command. */
  annotations?: AnnotationWriter | undefined;
}

/**
 * Fails if another deployment holds this instance. A holder that was deleted, or has changed its instance, does not
 * count.
 */
export function assertInstanceFree(
  { metadata }: BundleDeployment,
  { inventory, owner }: ApplyContext,
  { deployments, command }: PreconditionDeps,
  ctx: ReconcileContext,
): void {
  if (command && !command.force && inventory.wasControlled) {
    const message = `a controller has taken over ${owner.name} in this cluster; change its BundleDeployment instead, or add --force if that controller no longer runs`;
    throw new Failure("InstanceConflict", message, { permanent: true });
  }
  const name = inventory.state.holder;
  if (!name || name === metadata.name) return;
  const key = { namespace: metadata.namespace, name };
  ctx.track(BUNDLE_DEPLOYMENT.kind, key);
  const holder = deployments.get(keyOf(key));
  if (!holder || ownerFor(holder).name !== owner.name) return;
  const message = `the deployment ${name} already uses the instance ${owner.name} in this cluster; give this deployment another spec.instance`;
  throw new Failure("InstanceConflict", message, { permanent: true });
}

/**
 * Returns the approval that pruning every object needs. Its id contains no UID, so that one approval covers every
 * cluster with the same change.
 */
export function fullPruneApproval(
  { spec }: BundleDeployment,
  revision: string,
  toPrune: InventoryEntry[],
): PendingApproval | undefined {
  if (toPrune.length === 0) return undefined;
  const names = toPrune.map(({ kind, name }) => `${kind}/${name}`).sort();
  const id = shortHash([revision, spec.path, spec.parts, ...names].join());
  return { id, message: `revision ${revision} ${describeFullPrune(toPrune)}` };
}

/**
 * Returns a waiting result unless all of these steps are approved. Any other approval is removed, so that none is used
 * twice.
 */
export async function waitForApprovals(
  deployment: BundleDeployment,
  approvals: (PendingApproval | undefined)[],
  { command, annotations }: PreconditionDeps,
): Promise<ReconcileResult<BundleDeployment> | undefined> {
  const steps = approvals.filter((step) => step !== undefined);
  const given = approvalsOf(deployment);
  const used = given.filter((id) => steps.some((step) => step.id === id));
  if (used.length < given.length) await annotations?.keepApprovals(deployment, used);
  const pending = command?.approve ? [] : steps.filter(({ id }) => !used.includes(id));
  if (pending.length === 0) return undefined;
  const remedy = command ? "add --approve" : `run: ${approveCommand(deployment)}`;
  const message = `${pending.map((step) => step.message).join("; ")}; if that is intended, ${remedy}`;
  return { kind: "waiting", reason: "ApprovalRequired", message, status: { pendingApprovals: pending } };
}
