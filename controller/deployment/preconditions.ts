import { BUNDLE_DEPLOYMENT, type BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import type { PendingApproval } from "../../schemas/api/resource.ts";
import type { ApplyContext } from "../../src/apply/context.ts";
import { assertNoDroppedVersions, describeFullPrune, findFullPrune } from "../../src/apply/preconditions.ts";
import { shortHash } from "../../src/base/digest.ts";
import { Failure } from "../../src/base/failure.ts";
import { approvalsOf, approveCommand } from "../../src/status/approvals.ts";
import { keyOf } from "../runtime/cache.ts";
import type { ReconcileContext } from "../runtime/reconciler.ts";
import { ownerFor } from "../targets/config.ts";
import type { AnnotationWriter } from "./annotation-writer.ts";
import type { ClaimSources } from "./claims.ts";
import { awaitDependencies } from "./depends-on.ts";
import type { LoadedRevision } from "./desired-state.ts";
import type { RestoreGuard } from "./restore-guard.ts";

/** What the person who runs `bundle apply -f` has allowed. */
export interface CliOverrides {
  force?: boolean | undefined;
  approve?: boolean | undefined;
}

export interface PreconditionDeps extends ClaimSources {
  /** Absent in a controller. */
  command?: CliOverrides | undefined;
  /** Absent for a command. */
  annotations?: AnnotationWriter | undefined;
}

/** Fails if another deployment holds this instance. One that is gone, or has another instance now, does not count. */
export function assertInstanceFree(
  { metadata }: BundleDeployment,
  { inventory, owner }: ApplyContext,
  { deployments, command }: PreconditionDeps,
  ctx: ReconcileContext<BundleDeployment>,
): void {
  if (command && !command.force && inventory.wasControlled) {
    const message = `a controller has taken over ${owner.name} in this cluster; change its BundleDeployment instead, or, if it no longer runs, add --force`;
    throw new Failure("InstanceConflict", message, { permanent: true });
  }
  if (!inventory.holder || inventory.holder === metadata.name) return;
  ctx.track(BUNDLE_DEPLOYMENT.kind, inventory.holder);
  const holder = deployments.get(keyOf({ namespace: metadata.namespace, name: inventory.holder }));
  if (!holder || ownerFor(holder).name !== owner.name) return;
  const message = `the deployment ${inventory.holder} already uses the instance ${owner.name} in this cluster; give this one another spec.instance`;
  throw new Failure("InstanceConflict", message, { permanent: true });
}

/** Fails if this content may not go to the cluster yet. */
export async function checkPreconditions(
  deployment: BundleDeployment,
  { revision, kubernetesVersion, placed }: LoadedRevision,
  context: ApplyContext,
  guard: RestoreGuard,
  deps: PreconditionDeps,
  ctx: ReconcileContext<BundleDeployment>,
): Promise<void> {
  const { spec } = deployment;
  if (ctx.unknownFields) throw ctx.unknownFields;
  if (context.inventory.input !== placed.digest)
    await awaitDependencies(deployment, kubernetesVersion, deps, ctx);

  const doomed = spec.prune === "Never" ? [] : findFullPrune(context.inventory.entries, placed);
  // It holds no UID, so that one approval serves every cluster in which the same would happen.
  const names = doomed.map(({ kind, name }) => `${kind}/${name}`).sort();
  const id = shortHash([revision, spec.path, spec.parts, ...names].join());
  const wipeOut = { id, message: `revision ${revision} ${describeFullPrune(doomed)}` };
  const steps = [
    guard.approvalToApply(revision, placed.digest) ?? [],
    doomed.length > 0 ? wipeOut : [],
  ].flat();
  await requireApprovals(deployment, steps, deps, ctx);
  await assertNoDroppedVersions(context, placed);
}

/** Fails unless each of these steps is approved. Any other approval is withdrawn, so that none is used twice. */
export async function requireApprovals(
  deployment: BundleDeployment,
  steps: PendingApproval[],
  { command, annotations }: PreconditionDeps,
  ctx: ReconcileContext<BundleDeployment>,
): Promise<void> {
  const given = approvalsOf(deployment);
  const used = given.filter((id) => steps.some((step) => step.id === id));
  if (used.length < given.length) await annotations?.keepApprovals(deployment, used);
  const pending = command?.approve ? [] : steps.filter(({ id }) => !used.includes(id));
  if (pending.length === 0) return;
  ctx.setStatus({ pendingApprovals: pending });
  const remedy = command ? "add --approve" : `run: ${approveCommand(deployment)}`;
  throw new Failure(
    "ApprovalRequired",
    `${pending.map(({ message }) => message).join("; ")}; if that is meant, ${remedy}`,
  );
}
