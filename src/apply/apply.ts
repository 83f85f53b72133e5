import type { HandOver } from "../../schemas/api/bundle-deployment.ts";
import { idKey, type KubeObject } from "../../schemas/external/object.ts";
import { Failure, listSome, plural } from "../base/failure.ts";
import { abortsReconcile, hasStatus } from "../kube/api-error.ts";
import { applyInStages } from "./apply-stages.ts";
import { type ApplyContext, combineFailures } from "./context.ts";
import { type CheckOptions, HealthChecker } from "./health/checker.ts";
import { readPriorFailures } from "./health/prior-failures.ts";
import type { Remaining } from "./health/progress-deadline.ts";
import { availablePodsOf, remainingFor, remainingInInventory } from "./health/remaining.ts";
import { reportHealth } from "./health/report.ts";
import { findUnscheduledReplacements, withAddressHolders } from "./health/resource-conflicts.ts";
import { beginHelmHooks, dueHooks, eventFor, runHooks } from "./helm-hooks.ts";
import { OwnAdmission, updatableUnrecorded } from "./object/own-admission.ts";
import { stageOf } from "./order.ts";
import { ensureNamespace, kubernetesServiceExists } from "./preconditions.ts";
import { keptForOldNodes } from "./prune/keep-while-nodes.ts";
import { pruneExclusionsFor, staleEntries } from "./prune/policy.ts";
import { type FindClaimant, prune } from "./prune/prune.ts";
import type { DesiredObject, DesiredState } from "./resolve.ts";

export interface ApplyOptions extends CheckOptions {
  defaultNamespace?: string | undefined;
  createNamespace?: boolean | undefined;
  /** The default is AfterHealthy. Under Never, stale objects stay listed, and go on uninstall. */
  prune?: "AfterHealthy" | "BeforeApply" | "Never" | undefined;
  handOver?: HandOver | undefined;
  findClaimant?: FindClaimant | undefined;
  /** The revision or the spec has changed, even if the objects have not. */
  isNewRelease?: boolean | undefined;
  /** Present for a chart, whose hooks are then run. */
  releaseName?: string | undefined;
  /** The content that was applied before. An object that cannot have the new one yet is repaired from it. */
  running?: () => Promise<DesiredObject[]>;
  /** Called once every object has been accepted, before any is known to be healthy. */
  onApplied?: () => void;
}

export interface ApplyResult {
  /** Empty once all is done. */
  awaited: string[];
  /** What a person should know besides: why an object was let pass, or what blocks one. */
  notes: string[];
  remaining: Remaining;
  availablePods?: number;
  /** Every object is applied and in place, and some are not healthy. */
  awaitsOnlyHealth?: boolean;
  /** A DaemonSet counts as healthy only for as long as some nodes are new. */
  hasJoiningNodes?: boolean;
  /** Old objects are kept for old nodes or for another deployment, and a later pass will prune them. */
  hasRetainedObjects?: boolean;
}

export function describeWait({ awaited, notes }: Pick<ApplyResult, "awaited" | "notes">): string {
  return [listSome(awaited), ...notes.slice(0, 3)].join("; ");
}

/**
 * One pass towards the wanted objects: record, apply, check health, prune. It never waits for long: it gives
 * what is awaited, and is called again. It can be cut off anywhere, as the inventory is written first.
 */
export async function applyAll(
  context: ApplyContext,
  placed: DesiredState,
  options: ApplyOptions = {},
): Promise<ApplyResult> {
  const { inventory } = context;
  const { objects: wanted, unknownKinds } = placed;
  const scope = { managers: options.handOver?.managers, findClaimant: options.findClaimant };
  let keeping: string[] = [];
  const pruneStale = async (isGuarded: boolean): Promise<string[]> => {
    const { due: stale, notes } = await keptForOldNodes(context, staleEntries(context, wanted));
    keeping = notes;
    const idle = isGuarded ? await findUnscheduledReplacements(context, stale) : [];
    if (stale.length === 0 || idle.length > 0) return idle;
    const { awaited, claimed } = await prune(context, stale, {
      ...(await pruneExclusionsFor(context, wanted, stale)),
      ...scope,
    });
    keeping = [...notes, ...claimed];
    return awaited;
  };
  const remaining = (unapplied: number, unhealthy: KubeObject[] = []): Remaining => [
    ...remainingInInventory(inventory, staleEntries(context, wanted)),
    unapplied,
    ...remainingFor(unhealthy),
  ];
  if (inventory.input === undefined && !(await kubernetesServiceExists(context.api)))
    return {
      awaited: ["Service default/kubernetes, so that no other Service takes its address"],
      notes: [],
      remaining: remaining(wanted.length + 1),
    };
  const checker = new HealthChecker(context, wanted, options);
  if (options.isNewRelease || inventory.input !== placed.digest)
    inventory.priorFailures = await readPriorFailures(context, wanted, checker.rules);
  if (options.createNamespace) await ensureNamespace(context.api, options.defaultNamespace ?? "default");
  await beginHelmHooks(context, placed, options.releaseName);
  const unlisted = wanted.filter(({ id }) => !inventory.get(id));
  for (const item of wanted) recordIntent(context, item);
  inventory.input = placed.digest;
  const mayPrune = options.prune !== "Never" && unknownKinds.length === 0;
  const admission = new OwnAdmission(
    context,
    wanted,
    mayPrune ? { uids: new Set(), requiredParents: new Set(), ...scope } : undefined,
  );
  const refusal = await admission.saveInventory();
  if (refusal) {
    if (dueHooks(inventory.hooks, placed.hooks, "pre").length === 0)
      await applyInStages(context, updatableUnrecorded(wanted, unlisted), checker);
    throw new Failure(
      "ApplyDelayed",
      `${refusal.message}; until that webhook works, only objects that are already listed are updated`,
    );
  }

  const first = await whileRepairing(context, wanted, options, async () => {
    const hooks = await runFirstHooks(context, placed);
    // With an object of an unknown kind, what is wanted is not fully known.
    return hooks.length === 0 && options.prune === "BeforeApply" && unknownKinds.length === 0
      ? pruneStale(false)
      : hooks;
  });
  if (first.length > 0) return { awaited: first, notes: [], remaining: remaining(wanted.length) };

  const { done, failures } = await admission.retrying(
    () => applyInStages(context, wanted, checker),
    (applied) => applied.failures.map(({ failure }) => failure),
  );
  // What we were never allowed to touch could not be seen to be gone either, and would block every later prune.
  const doubtful = new Set(
    failures.filter(({ failure }) => !hasStatus(failure, 403)).map(({ id }) => idKey(id)),
  );
  if (doubtful.size < failures.length) {
    for (const { id } of unlisted) if (!done.has(idKey(id)) && !doubtful.has(idKey(id))) inventory.drop(id);
  }
  await inventory.save();
  await repairHeld(
    context,
    wanted.filter(({ id }) => !done.has(idKey(id))),
    options,
  );
  const isRefused = failures.some(
    ({ failure }) =>
      hasStatus(failure, 400, 403, 404, 413, 422) || failure.message.includes("failed to create typed patch"),
  );
  if (failures.length + unknownKinds.length > 0) {
    const explained = await withAddressHolders(context, failures, wanted, staleEntries(context, wanted));
    throw combineFailures([...explained, ...unknownKinds], isRefused ? "ApplyFailed" : "ApplyDelayed");
  }
  const held = wanted.length - done.size;
  if (held === 0) {
    inventory.machineJobs = placed.machineJobs.length > 0 ? placed.machineJobs : undefined;
    await inventory.save();
    options.onApplied?.();
  }

  const applied = wanted.flatMap(({ id }) => (done.has(idKey(id)) && context.live.get(idKey(id))) || []);
  const { unhealthy, awaited, notes } = await reportHealth(context, wanted, applied, checker);
  if (held > 0 || awaited.length > 0)
    return {
      awaited: held > 0 ? [...awaited, `${plural(held, "object")} of later waves`] : awaited,
      notes,
      remaining: remaining(held, unhealthy),
      availablePods: availablePodsOf(applied),
      awaitsOnlyHealth: held === 0 && unhealthy.every(({ metadata }) => !metadata.deletionTimestamp),
    };
  inventory.priorFailures = undefined;
  await inventory.save();
  const going = options.prune === "Never" ? [] : await pruneStale(true);
  return {
    awaited: going.length > 0 ? going : await runHooks(context, placed.hooks, "post"),
    notes: [...notes, ...keeping],
    remaining: remaining(0),
    hasRetainedObjects: keeping.length > 0,
    hasJoiningNodes: checker.hasJoiningNodes,
  };
}

/** As with Helm, a hook finds the chart's new Namespaces and CRDs in place. */
async function runFirstHooks(
  context: ApplyContext,
  { objects: wanted, hooks, unknownKinds }: DesiredState,
): Promise<string[]> {
  const record = context.inventory.hooks;
  const unknown = unknownKinds.filter(
    ({ hook }) => hook && record && !record.done.includes("pre") && eventFor(record, hook, "pre"),
  );
  if (unknown.length > 0) throw combineFailures(unknown, "ApplyDelayed");
  if (dueHooks(context.inventory.hooks, hooks, "pre").length > 0) {
    const definitions = wanted.filter(({ id }) => stageOf(id) === 0 && !context.inventory.get(id)?.uid);
    const { failures } = await applyInStages(context, definitions, new HealthChecker(context, definitions));
    await context.inventory.save();
    if (failures.length > 0) throw combineFailures(failures, "ApplyFailed");
  }
  return runHooks(context, hooks, "pre");
}

/** Runs what must be over before any object gets new content. Until it is, those that run are looked after. */
async function whileRepairing(
  context: ApplyContext,
  wanted: DesiredObject[],
  options: ApplyOptions,
  step: () => Promise<string[]>,
): Promise<string[]> {
  const repairAll = async (): Promise<void> => {
    await repair(context, wanted);
    await repairHeld(context, wanted, options);
  };
  const awaited = await step().catch(async (error: unknown) => {
    if (!abortsReconcile(error)) await repairAll();
    throw error;
  });
  if (awaited.length > 0) await repairAll();
  return awaited;
}

/** Those of these objects that were applied with this very content. */
export function alreadyApplied({ inventory }: ApplyContext, candidates: DesiredObject[]): DesiredObject[] {
  const applied = candidates.filter(({ id, hash }) => inventory.get(id)?.hash === hash);
  return [...new Map(applied.map((item) => [idKey(item.id), item])).values()];
}

/** Puts back what was already applied, while new input has to wait. It adds nothing and prunes nothing. */
export async function repair(context: ApplyContext, candidates: DesiredObject[]): Promise<void> {
  const applied = alreadyApplied(context, candidates);
  if (applied.length === 0) return;
  await applyInStages(context, applied, new HealthChecker(context, applied));
  await context.inventory.save();
}

/** An object that has left the bundle is not put back: someone may have deleted it to make room for its replacement. */
async function repairHeld(
  context: ApplyContext,
  held: DesiredObject[],
  { running }: ApplyOptions,
): Promise<void> {
  const keys = new Set(
    held
      .filter(({ id, hash }) => (context.inventory.get(id)?.hash ?? hash) !== hash)
      .map(({ id }) => idKey(id)),
  );
  if (running && keys.size > 0)
    await repair(
      context,
      (await running()).filter(({ id }) => keys.has(idKey(id))),
    );
}

/** A change is noted before it is made, or a crash and then a revert would take the object for unchanged. */
function recordIntent({ inventory }: ApplyContext, { id, type, hash, handOverTo }: DesiredObject): void {
  const entry = inventory.get(id);
  if (entry?.handedOver && handOverTo.length > 0) return;
  if (entry?.hash === hash) {
    if (entry.next) inventory.set({ ...entry, next: undefined, fingerprint: undefined });
    return;
  }
  const { apiVersion, kind } = type;
  inventory.set({
    ...entry,
    apiVersion,
    kind,
    namespace: id.namespace,
    name: id.name,
    handedOver: undefined,
    hook: undefined,
    next: hash,
  });
}
