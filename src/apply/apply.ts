import type { HandOver } from "../../schemas/api/bundle-deployment.ts";
import { idKey, type KubeObject } from "../../schemas/external/object.ts";
import { Failure, listSome, plural } from "../base/failure.ts";
import { hasStatus, isClusterWide } from "../kube/api-error.ts";
import { applyInStages } from "./apply-stages.ts";
import { combineFailures, type Session } from "./context.ts";
import { type CheckOptions, HealthChecker } from "./health/checker.ts";
import { readPriorFailures } from "./health/prior-failures.ts";
import type { Remaining } from "./health/progress-deadline.ts";
import { availablePodsOf, remainingFor, remainingInInventory } from "./health/remaining.ts";
import { reportHealth } from "./health/report.ts";
import { findIdleReplacements, withAddressHolders } from "./health/resource-conflicts.ts";
import { beginRelease, dueHooks, eventFor, runHooks } from "./helm-hooks.ts";
import { OwnAdmission, updatableUnrecorded } from "./object/own-admission.ts";
import { stageOf } from "./order.ts";
import { ensureNamespace, hasOwnService } from "./preconditions.ts";
import { keptForOldNodes } from "./prune/keep-while-nodes.ts";
import { sparedFor, staleEntries } from "./prune/policy.ts";
import { type FindClaimant, prune } from "./prune/prune.ts";
import type { Placed, Wanted } from "./resolve.ts";

export interface SyncOptions extends CheckOptions {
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
  running?: () => Promise<Wanted[]>;
  /** Called once every object has been accepted, before any is known to be healthy. */
  onApplied?: () => void;
}

export interface Synced {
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
  hasLeftovers?: boolean;
}

export function describeWait({ awaited, notes }: Pick<Synced, "awaited" | "notes">): string {
  return [listSome(awaited), ...notes.slice(0, 3)].join("; ");
}

/**
 * One pass towards the wanted objects: record, apply, check health, prune. It never waits for long: it gives
 * what is awaited, and is called again. It can be cut off anywhere, as the inventory is written first.
 */
export async function sync(session: Session, placed: Placed, options: SyncOptions = {}): Promise<Synced> {
  const { inventory } = session;
  const { wanted, unplaced } = placed;
  const scope = { managers: options.handOver?.managers, findClaimant: options.findClaimant };
  let keeping: string[] = [];
  const pruneStale = async (isGuarded: boolean): Promise<string[]> => {
    const { due: stale, notes } = await keptForOldNodes(session, staleEntries(session, wanted));
    keeping = notes;
    const idle = isGuarded ? await findIdleReplacements(session, stale) : [];
    if (stale.length === 0 || idle.length > 0) return idle;
    const { awaited, claimed } = await prune(session, stale, {
      ...(await sparedFor(session, wanted, stale)),
      ...scope,
    });
    keeping = [...notes, ...claimed];
    return awaited;
  };
  const remaining = (unapplied: number, unhealthy: KubeObject[] = []): Remaining => [
    ...remainingInInventory(inventory, staleEntries(session, wanted)),
    unapplied,
    ...remainingFor(unhealthy),
  ];
  if (inventory.input === undefined && !(await hasOwnService(session.api)))
    return {
      awaited: ["Service default/kubernetes, so that no other Service takes its address"],
      notes: [],
      remaining: remaining(wanted.length + 1),
    };
  const checker = new HealthChecker(session, wanted, options);
  if (options.isNewRelease || inventory.input !== placed.digest)
    inventory.priorFailures = await readPriorFailures(session, wanted, checker.rules);
  if (options.createNamespace) await ensureNamespace(session.api, options.defaultNamespace ?? "default");
  await beginRelease(session, placed, options.releaseName);
  const unlisted = wanted.filter(({ id }) => !inventory.get(id));
  for (const item of wanted) recordIntent(session, item);
  inventory.input = placed.digest;
  const mayPrune = options.prune !== "Never" && unplaced.length === 0;
  const admission = new OwnAdmission(
    session,
    wanted,
    mayPrune ? { uids: new Set(), containers: new Set(), ...scope } : undefined,
  );
  const refusal = await admission.saveInventory();
  if (refusal) {
    if (dueHooks(inventory.hooks, placed.hooks, "pre").length === 0)
      await applyInStages(session, updatableUnrecorded(wanted, unlisted), checker);
    throw new Failure(
      "ApplyDelayed",
      `${refusal.message}; until that webhook works, only objects that are already listed are updated`,
    );
  }

  const first = await whileRepairing(session, wanted, options, async () => {
    const hooks = await runFirstHooks(session, placed);
    // With an object of an unknown kind, what is wanted is not fully known.
    return hooks.length === 0 && options.prune === "BeforeApply" && unplaced.length === 0
      ? pruneStale(false)
      : hooks;
  });
  if (first.length > 0) return { awaited: first, notes: [], remaining: remaining(wanted.length) };

  const { done, failures } = await admission.retrying(
    () => applyInStages(session, wanted, checker),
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
    session,
    wanted.filter(({ id }) => !done.has(idKey(id))),
    options,
  );
  const isRefused = failures.some(
    ({ failure }) =>
      hasStatus(failure, 400, 403, 404, 413, 422) || failure.message.includes("failed to create typed patch"),
  );
  if (failures.length + unplaced.length > 0) {
    const explained = await withAddressHolders(session, failures, wanted, staleEntries(session, wanted));
    throw combineFailures([...explained, ...unplaced], isRefused ? "ApplyFailed" : "ApplyDelayed");
  }
  const held = wanted.length - done.size;
  if (held === 0) {
    inventory.machineJobs = placed.machineJobs.length > 0 ? placed.machineJobs : undefined;
    await inventory.save();
    options.onApplied?.();
  }

  const applied = wanted.flatMap(({ id }) => (done.has(idKey(id)) && session.live.get(idKey(id))) || []);
  const { unhealthy, awaited, notes } = await reportHealth(session, wanted, applied, checker);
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
    awaited: going.length > 0 ? going : await runHooks(session, placed.hooks, "post"),
    notes: [...notes, ...keeping],
    remaining: remaining(0),
    hasLeftovers: keeping.length > 0,
    hasJoiningNodes: checker.hasJoiningNodes,
  };
}

/** As with Helm, a hook finds the chart's new Namespaces and CRDs in place. */
async function runFirstHooks(session: Session, { wanted, hooks, unplaced }: Placed): Promise<string[]> {
  const record = session.inventory.hooks;
  const unknown = unplaced.filter(
    ({ hook }) => hook && record && !record.done.includes("pre") && eventFor(record, hook, "pre"),
  );
  if (unknown.length > 0) throw combineFailures(unknown, "ApplyDelayed");
  if (dueHooks(session.inventory.hooks, hooks, "pre").length > 0) {
    const definitions = wanted.filter(({ id }) => stageOf(id) === 0 && !session.inventory.get(id)?.uid);
    const { failures } = await applyInStages(session, definitions, new HealthChecker(session, definitions));
    await session.inventory.save();
    if (failures.length > 0) throw combineFailures(failures, "ApplyFailed");
  }
  return runHooks(session, hooks, "pre");
}

/** Runs what must be over before any object gets new content. Until it is, those that run are looked after. */
async function whileRepairing(
  session: Session,
  wanted: Wanted[],
  options: SyncOptions,
  step: () => Promise<string[]>,
): Promise<string[]> {
  const repairAll = async (): Promise<void> => {
    await repair(session, wanted);
    await repairHeld(session, wanted, options);
  };
  const awaited = await step().catch(async (error: unknown) => {
    if (!isClusterWide(error)) await repairAll();
    throw error;
  });
  if (awaited.length > 0) await repairAll();
  return awaited;
}

/** Those of these objects that were applied with this very content. */
export function alreadyApplied({ inventory }: Session, candidates: Wanted[]): Wanted[] {
  const applied = candidates.filter(({ id, hash }) => inventory.get(id)?.hash === hash);
  return [...new Map(applied.map((item) => [idKey(item.id), item])).values()];
}

/** Puts back what was already applied, while new input has to wait. It adds nothing and prunes nothing. */
export async function repair(session: Session, candidates: Wanted[]): Promise<void> {
  const applied = alreadyApplied(session, candidates);
  if (applied.length === 0) return;
  await applyInStages(session, applied, new HealthChecker(session, applied));
  await session.inventory.save();
}

/** An object that has left the bundle is not put back: someone may have deleted it to make room for its replacement. */
async function repairHeld(session: Session, held: Wanted[], { running }: SyncOptions): Promise<void> {
  const keys = new Set(
    held
      .filter(({ id, hash }) => (session.inventory.get(id)?.hash ?? hash) !== hash)
      .map(({ id }) => idKey(id)),
  );
  if (running && keys.size > 0)
    await repair(
      session,
      (await running()).filter(({ id }) => keys.has(idKey(id))),
    );
}

/** A change is noted before it is made, or a crash and then a revert would take the object for unchanged. */
function recordIntent({ inventory }: Session, { id, type, hash, handOverTo }: Wanted): void {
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
