import type { KubeObject } from "../../schemas/external/object.ts";
import {
  type ApplyContext,
  asObjectFailure,
  combineFailures,
  type ObjectFailure,
  PARALLEL_REQUESTS,
} from "../apply/context.ts";
import { entryId } from "../apply/inventory.ts";
import { normalize } from "../apply/normalize.ts";
import { withCurrentStep } from "../apply/object/apply-object.ts";
import { isWriteAction, type ObjectStep } from "../apply/object/plan-object.ts";
import { assertMayRecreate } from "../apply/object/recreate.ts";
import { write } from "../apply/object/server-side-apply.ts";
import { fieldsLostInAdoption } from "../apply/ownership/adoption.ts";
import { isOwnedBy } from "../apply/ownership/owner.ts";
import { decidePrune, pruneExclusionsFor } from "../apply/prune/policy.ts";
import { findListed } from "../apply/prune/prune.ts";
import { mapConcurrently } from "../base/concurrency.ts";
import type { Failure } from "../base/failure.ts";
import { hasStatus } from "../kube/api-error.ts";
import { CRD } from "../kube/resource-types.ts";
import { diffObjects, type ObjectChange } from "../manifest/diff.ts";
import type { Plan } from "./plan.ts";

export interface DryRunResult {
  changes: ObjectChange[];
  /** Names the objects that the cluster would reject. */
  failure: Failure | undefined;
}

/** Sends the writes of a plan as server-side dry runs, and describes what would change. Hooks are not run. */
export async function dryRunPlan(target: ApplyContext, plan: Plan): Promise<DryRunResult> {
  if (plan.blocker) throw plan.blocker;
  const context = { ...target, dryRun: true };
  context.inventory.change(plan.inventory);
  const failures: ObjectFailure[] = [...plan.desired.unknownKinds];
  const changingCrds = new Set(
    plan.steps
      .filter(({ desired, isApplied }) => desired.id.kind === CRD.kind && !isApplied)
      .map(({ desired }) => desired.id.name),
  );
  const changes = await mapConcurrently(plan.steps, PARALLEL_REQUESTS, async (planned) => {
    const { id, definedBy = "" } = planned.desired;
    try {
      return await withCurrentStep(context, planned, (step) => dryRunStep(context, step));
    } catch (error) {
      // The object may be valid under the new CRD schema in the same bundle.
      if (changingCrds.has(definedBy) && hasStatus(error, 400, 422, 500))
        return [{ ...id, change: "changed" as const, fields: [] }];
      failures.push(asObjectFailure(id, error));
      return [];
    }
  });
  return {
    changes: [...changes.flat(), ...(await findDeletions(context, plan))],
    failure: failures.length > 0 ? combineFailures(failures, "ApplyFailed") : undefined,
  };
}

async function dryRunStep(
  context: ApplyContext,
  { action, desired, live }: ObjectStep,
): Promise<ObjectChange[]> {
  const added: ObjectChange = { ...desired.id, change: "added", fields: [] };
  // A new object gets no dry run, because its Namespace or its CRD may be new too.
  if (action === "create" || action === "wait") return [added];
  if (!live || !isWriteAction(action)) return [];
  let result: KubeObject;
  try {
    result = await write(context, desired, live, action);
  } catch (error) {
    await assertMayRecreate(context, desired, live, error);
    return [{ ...added, change: "removed" }, added];
  }
  const changes = diffObjects([contentOf(live)], [contentOf(result)]);
  if (isOwnedBy(live, context.owner)) return changes;
  const adoption = { resets: fieldsLostInAdoption(result, context.owner) };
  return [{ ...desired.id, change: "changed", fields: changes[0]?.fields ?? [], adoption }];
}

async function findDeletions(context: ApplyContext, plan: Plan): Promise<ObjectChange[]> {
  const stale = plan.prune === "Never" ? [] : plan.stale;
  const exclusions = await pruneExclusionsFor(context, plan.desired.objects, stale);
  const scope = { ...exclusions, managers: plan.takeoverManagers };
  const deletions = await mapConcurrently(
    stale,
    PARALLEL_REQUESTS,
    async (entry): Promise<ObjectChange[]> => {
      const found = await findListed(context, entry);
      const isDeleted = found && decidePrune(entry, found.live, context.owner, scope) === "delete";
      return isDeleted ? [{ ...entryId(entry), change: "removed", fields: [] }] : [];
    },
  );
  return deletions.flat();
}

function contentOf({ status, ...live }: KubeObject): KubeObject {
  const content = normalize(live, live.metadata.namespace);
  delete content.metadata.annotations?.["deprecated.daemonset.template.generation"];
  return content;
}
