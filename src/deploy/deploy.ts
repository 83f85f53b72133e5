// Takes one instance in one target cluster from a rendering to a result. The controller, `bundle apply` and
// `bundle plan` all use this sequence:
//
//   loadDesiredState -> planDeployment (observe, then planApply) -> executePlan or dryRunPlan
//
// The plan goes back to the caller before anything is written, so that the caller can ask for approval.
// Nothing in this folder reads the management cluster.
import { idKey } from "../../schemas/external/object.ts";
import { repairInStages } from "../apply/apply-stages.ts";
import type { ApplyContext } from "../apply/context.ts";
import type { DesiredObject } from "../apply/resolve.ts";
import type { ApplyResult } from "../apply/result.ts";
import { asFailure, Failure } from "../base/failure.ts";
import { abortsReconcile } from "../kube/api-error.ts";
import { type ExecuteOptions, Execution } from "./execute.ts";
import { observe, observeObjects } from "./observe.ts";
import { type DesiredRevision, type Plan, planApply, type PlanOptions, planRepairs } from "./plan.ts";

/** Returns the objects of the revision that was applied last. It is called only if some of them may need a repair. */
export type PreviousObjects = () => Promise<DesiredObject[]>;

export interface DeployResult {
  /** The target has accepted every object. The objects may not be healthy yet. */
  isApplied: boolean;
  outcome: ApplyResult | Failure;
}

export async function planDeployment(
  context: ApplyContext,
  desired: DesiredRevision,
  options: Omit<PlanOptions, "owner">,
): Promise<Plan> {
  const live = await observe(context, desired.objects);
  return planApply(desired, live, context.inventory, { ...options, owner: context.owner });
}

/**
 * Executes a plan without long waits. The result lists what is still pending, and the caller runs the sequence again.
 */
export async function executePlan(
  context: ApplyContext,
  plan: Plan,
  options: ExecuteOptions & { previous?: PreviousObjects },
): Promise<DeployResult> {
  const execution = new Execution(context, plan, options);
  const outcome = await execution.run().catch(asFailure);
  // An object that could not get its new content is repaired from the previous revision. An object that was removed
  // from the bundle is not restored, because someone may have deleted it to make room for its replacement.
  const outdated = new Set(execution.outdatedObjects().map(({ id }) => idKey(id)));
  if (options.previous && outdated.size > 0 && !(outcome instanceof Failure && abortsReconcile(outcome))) {
    const previous = (await options.previous()).filter(({ id }) => outdated.has(idKey(id)));
    await repair(context, appliedAmong(context, previous));
  }
  return { isApplied: execution.isApplied, outcome };
}

/** Repairs what is already applied while new content is blocked. It adds nothing and prunes nothing. */
export async function repairWhileBlocked(
  context: ApplyContext,
  blocked: DesiredObject[],
  previous: PreviousObjects,
): Promise<void> {
  const objects = appliedAmong(context, [...blocked, ...(await previous())]);
  context.watch?.(objects);
  await repair(context, objects);
}

async function repair(context: ApplyContext, objects: DesiredObject[]): Promise<void> {
  const live = await observeObjects(context, objects);
  await repairInStages(context, planRepairs(objects, live, context.inventory, context.owner));
}

/** Returns the objects that were applied with exactly this content, each one once. */
function appliedAmong({ inventory }: ApplyContext, candidates: DesiredObject[]): DesiredObject[] {
  const applied = candidates.filter(({ id, hash }) => inventory.get(id)?.hash === hash);
  return [...new Map(applied.map((desired) => [idKey(desired.id), desired])).values()];
}
