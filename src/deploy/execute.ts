import { groupKind, idKey, type KubeObject } from "../../schemas/external/object.ts";
import type { InventoryEntry } from "../../schemas/stored/inventory.ts";
import { applyInStages, repairInStages } from "../apply/apply-stages.ts";
import { type ApplyContext, combineFailures, type ObjectFailure } from "../apply/context.ts";
import { HealthChecker } from "../apply/health/checker.ts";
import { availablePodsOf, remainingHealthWork, remainingInventoryWork } from "../apply/health/remaining.ts";
import { reportHealth } from "../apply/health/report.ts";
import { findUnscheduledReplacements, withAddressHolders } from "../apply/health/resource-conflicts.ts";
import { hasHealth } from "../apply/health/rules.ts";
import { eventFor } from "../apply/hooks/record.ts";
import { runHooks } from "../apply/hooks/run.ts";
import { entryId, type InventoryWriter } from "../apply/inventory.ts";
import { OwnAdmission, updatableUnrecorded } from "../apply/object/own-admission.ts";
import type { ObjectStep } from "../apply/object/plan-object.ts";
import { ensureNamespace } from "../apply/preconditions.ts";
import { keptForOldNodes } from "../apply/prune/keep-while-nodes.ts";
import { pruneExclusionsFor } from "../apply/prune/policy.ts";
import { type FindClaimant, prune, type PruneScope } from "../apply/prune/prune.ts";
import type { DesiredObject } from "../apply/resolve.ts";
import type { ApplyResult } from "../apply/result.ts";
import { Failure, plural } from "../base/failure.ts";
import { abortsReconcile, hasStatus } from "../kube/api-error.ts";
import type { Plan } from "./plan.ts";

export interface ExecuteOptions {
  writer: InventoryWriter;
  findClaimant?: FindClaimant | undefined;
  /** If this same content is already Ready, the time at which it became Ready. */
  readySinceMs?: number | undefined;
}

/**
 * Executes one plan: saves the inventory, runs the pre hooks, applies the objects stage by stage, checks their health,
 * prunes, and runs the post hooks. Execution stops at the first phase that has to wait.
 */
export class Execution {
  isApplied = false;
  readonly #context: ApplyContext;
  readonly #plan: Plan;
  readonly #options: ExecuteOptions;
  readonly #checker: HealthChecker;
  readonly #admission: OwnAdmission;
  readonly #pruneScope: PruneScope;
  readonly #pruneMode: Plan["prune"];
  /** The keys of the objects that need no further write. */
  readonly #done = new Set<string>();
  #isInventorySaved = false;

  constructor(context: ApplyContext, plan: Plan, options: ExecuteOptions) {
    const { objects } = plan.desired;
    this.#context = context;
    this.#plan = plan;
    this.#options = options;
    this.#checker = new HealthChecker(context, objects, plan.healthRules, options.readySinceMs);
    this.#pruneScope = { managers: plan.takeoverManagers, findClaimant: options.findClaimant };
    // While an object has an unknown kind, it is not certain which listed objects are stale.
    this.#pruneMode = plan.desired.unknownKinds.length > 0 ? "Never" : plan.prune;
    this.#admission = new OwnAdmission(
      context,
      objects,
      this.#pruneMode === "Never" ? undefined : this.#pruneScope,
    );
  }

  async run(): Promise<ApplyResult> {
    const { blocker, waitsForKubernetesService, steps, preHooks, stale } = this.#plan;
    if (blocker) throw blocker;
    if (waitsForKubernetesService) {
      const pending = ["Service default/kubernetes, so that no other Service takes its address"];
      return this.#result(pending, steps.length + 1);
    }
    await this.#saveInventory();

    const pending = await this.#prepareTarget().catch(async (error: unknown) => {
      if (!abortsReconcile(error)) await repairInStages(this.#context, steps);
      throw error;
    });
    if (pending.length > 0) {
      await repairInStages(this.#context, steps);
      return this.#result(pending, steps.length);
    }
    // A hook or a deletion may have changed any object since it was read.
    const isOutdated = preHooks.length > 0 || (this.#pruneMode === "BeforeApply" && stale.length > 0);
    await this.#applyObjects(isOutdated ? steps.map(toReadStep) : steps);
    await this.#refreshHealth();
    return this.#finish();
  }

  /** Returns the objects that still have older content, because their new content was rejected or has to wait. */
  outdatedObjects(): DesiredObject[] {
    const isOutdated = ({ id, hash }: DesiredObject): boolean =>
      !this.#done.has(idKey(id)) && (this.#context.inventory.get(id)?.hash ?? hash) !== hash;
    return this.#isInventorySaved ? this.#plan.desired.objects.filter(isOutdated) : [];
  }

  async #saveInventory(): Promise<void> {
    const { api, inventory } = this.#context;
    const { namespaceToCreate, desired, unlisted, preHooks, steps } = this.#plan;
    if (namespaceToCreate) await ensureNamespace(api, namespaceToCreate);
    inventory.change(this.#plan.inventory);
    inventory.update(this.#options.writer);
    const rejection = await this.#admission.saveInventory();
    this.#isInventorySaved = !rejection;
    if (!rejection) return;
    const updatable = new Set(preHooks.length === 0 ? updatableUnrecorded(desired.objects, unlisted) : []);
    await this.#applyInStages(steps.filter((step) => updatable.has(step.desired)));
    throw new Failure(
      "ApplyDelayed",
      `${rejection.message}; until that webhook works, only objects that are already listed are updated`,
    );
  }

  /**
   * Runs the pre hooks and any early prune, which must finish before objects get new content. Returns what is pending.
   */
  async #prepareTarget(): Promise<string[]> {
    const { inventory } = this.#context;
    const { desired, preHooks, steps } = this.#plan;
    const record = inventory.state.hooks;
    const unknownHooks = desired.unknownKinds.filter(
      ({ hook }) => hook && record && !record.done.includes("pre") && eventFor(record, hook, "pre"),
    );
    if (unknownHooks.length > 0) throw combineFailures(unknownHooks, "ApplyDelayed");
    if (preHooks.length > 0) {
      // As with Helm, the chart's new Namespaces and CRDs are created before its hooks run.
      const definitions = steps.filter(
        ({ stage, desired: { id } }) => stage === 0 && !inventory.get(id)?.uid,
      );
      const failures = await applyInStages(this.#context, definitions, this.#checker);
      await inventory.save();
      if (failures.length > 0) throw combineFailures(failures, "ApplyFailed");
    }
    const pending = await runHooks(this.#context, desired.hooks, "pre");
    if (pending.length > 0 || this.#pruneMode !== "BeforeApply") return pending;
    return (await this.#prune({ needsScheduledReplacements: false })).pending;
  }

  async #applyObjects(steps: ObjectStep[]): Promise<void> {
    const { inventory } = this.#context;
    const { desired, unlisted } = this.#plan;
    const failures = await this.#admission.retrying(
      () => this.#applyInStages(steps),
      (refused) => refused.map(({ failure }) => failure),
    );
    // Drop the new entries of objects that RBAC forbids. Their deletion could never be confirmed, so they would block
    // every prune.
    const mayExist = new Set(
      failures.filter(({ failure }) => !hasStatus(failure, 403)).map(({ id }) => idKey(id)),
    );
    if (mayExist.size < failures.length)
      for (const { id } of unlisted)
        if (!this.#done.has(idKey(id)) && !mayExist.has(idKey(id))) inventory.drop(id);
    const isComplete = this.#done.size === steps.length && desired.unknownKinds.length === 0;
    if (isComplete)
      inventory.update({ machineJobs: desired.machineJobs.length > 0 ? desired.machineJobs : undefined });
    // If this write fails, another process may have changed the target, so nothing is repaired from what we know.
    this.#isInventorySaved = false;
    await inventory.save();
    this.#isInventorySaved = true;
    this.isApplied = isComplete;
    if (failures.length + desired.unknownKinds.length === 0) return;
    const explained = await withAddressHolders(this.#context, failures, desired.objects, this.#stale());
    const reason = failures.some(isRejected) ? "ApplyFailed" : "ApplyDelayed";
    throw combineFailures([...explained, ...desired.unknownKinds], reason);
  }

  /** The health that allows a prune must be newer than our own writes, so unchanged workloads are read again. */
  async #refreshHealth(): Promise<void> {
    const { steps, healthRules } = this.#plan;
    if (this.#context.changes.length === 0 || this.#pruneMode === "Never" || this.#stale().length === 0)
      return;
    const kept = steps.filter(
      ({ action, desired, live }) =>
        action === "keep" && live && (hasHealth(live) || healthRules.has(groupKind(desired.id))),
    );
    const failures = await applyInStages(this.#context, kept.map(toReadStep), this.#checker);
    if (failures.length > 0) throw combineFailures(failures, "ApplyDelayed");
  }

  /** Checks health, and prunes and runs the post hooks only if every object is healthy. */
  async #finish(): Promise<ApplyResult> {
    const { inventory, live } = this.#context;
    const { objects, hooks } = this.#plan.desired;
    const applied = objects.flatMap(({ id }) => (this.#done.has(idKey(id)) && live.get(idKey(id))) || []);
    const { unhealthy, pending, notes } = await reportHealth(
      this.#context,
      applied,
      this.#stale(),
      this.#checker,
    );
    const unapplied = objects.length - this.#done.size;
    if (unapplied > 0) pending.push(`${plural(unapplied, "object")} of later waves`);
    if (pending.length > 0)
      return {
        ...this.#result(pending, unapplied, unhealthy),
        notes,
        availablePods: availablePodsOf(applied),
        awaitsOnlyHealth: unapplied === 0 && unhealthy.every(({ metadata }) => !metadata.deletionTimestamp),
      };
    inventory.update({ priorFailures: undefined });
    await inventory.save();

    const pruned = await this.#prune({ needsScheduledReplacements: true });
    return {
      ...this.#result(
        pruned.pending.length > 0 ? pruned.pending : await runHooks(this.#context, hooks, "post"),
        0,
      ),
      notes: [...notes, ...pruned.retained],
      hasRetainedObjects: pruned.retained.length > 0,
      hasJoiningNodes: this.#checker.hasJoiningNodes,
    };
  }

  async #prune({
    needsScheduledReplacements,
  }: {
    needsScheduledReplacements: boolean;
  }): Promise<{ pending: string[]; retained: string[] }> {
    const context = this.#context;
    const { due, notes } = await keptForOldNodes(context, this.#pruneMode === "Never" ? [] : this.#stale());
    const unscheduled = needsScheduledReplacements ? await findUnscheduledReplacements(context, due) : [];
    if (due.length === 0 || unscheduled.length > 0) return { pending: unscheduled, retained: notes };
    const exclusions = await pruneExclusionsFor(context, this.#plan.desired.objects, due);
    const { pending, claimed } = await prune(context, due, { ...exclusions, ...this.#pruneScope });
    return { pending, retained: [...notes, ...claimed] };
  }

  #applyInStages(steps: ObjectStep[]): Promise<ObjectFailure[]> {
    return applyInStages(this.#context, steps, this.#checker, this.#done);
  }

  /** Returns the stale entries that the inventory still lists. */
  #stale(): InventoryEntry[] {
    return this.#plan.stale.flatMap((entry) => this.#context.inventory.get(entryId(entry)) ?? []);
  }

  #result(pending: string[], unapplied: number, unhealthy: KubeObject[] = []): ApplyResult {
    const inInventory = remainingInventoryWork(this.#context.inventory, this.#stale());
    return { pending, notes: [], remaining: [...inInventory, unapplied, ...remainingHealthWork(unhealthy)] };
  }
}

function toReadStep(step: ObjectStep): ObjectStep {
  return { ...step, action: "read" };
}

/** The API server has rejected the object itself, so the same content will be rejected again. */
function isRejected({ failure }: ObjectFailure): boolean {
  return (
    hasStatus(failure, 400, 403, 404, 413, 422) || failure.message.includes("failed to create typed patch")
  );
}
