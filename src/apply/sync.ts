import type { HandOver } from "../../schemas/bundle-deployment.ts";
import { describeId, idKey, idOf } from "../../schemas/object.ts";
import { Failure, listSome, plural } from "../failure.ts";
import { hasStatus } from "../kube/api-error.ts";
import type { KubeApi } from "../kube/api.ts";
import { NAMESPACE, SERVICE } from "../kube/types.ts";
import { findBlockers, findIdleReplacements } from "./blockers.ts";
import type { HealthRules } from "./health-checks.ts";
import { Judge } from "./judge.ts";
import type { Placed, Wanted } from "./place.ts";
import { prune } from "./prune.ts";
import { combineFailures, type ObjectFailure, type Session } from "./session.ts";
import { applyInStages } from "./stages.ts";
import { sparedFor, staleEntries } from "./stale.ts";

export interface SyncOptions {
  defaultNamespace?: string | undefined;
  createNamespace?: boolean | undefined;
  /** The default is AfterHealthy. Under Never, stale objects stay listed, and go on uninstall. */
  prune?: "AfterHealthy" | "BeforeApply" | "Never" | undefined;
  handOver?: HandOver | undefined;
  healthRules?: HealthRules | undefined;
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
}

export function describeWait({ awaited, notes }: Synced): string {
  return [listSome(awaited), ...notes.slice(0, 3)].join("; ");
}

/**
 * One pass towards the wanted objects: record, apply, check health, prune. It never waits for long: it gives
 * what is awaited, and is called again. It can be cut off anywhere, as the inventory is written first.
 */
export async function sync(session: Session, placed: Placed, options: SyncOptions = {}): Promise<Synced> {
  const { inventory } = session;
  const { wanted, unplaced } = placed;
  const pruneStale = async (): Promise<string[]> => {
    const stale = staleEntries(session, wanted);
    if (stale.length === 0) return [];
    return prune(session, stale, {
      ...(await sparedFor(session, wanted, stale)),
      managers: options.handOver?.managers,
    });
  };
  if (inventory.input === undefined && !(await hasOwnService(session.api)))
    return { awaited: ["Service default/kubernetes, so that no other Service takes its address"], notes: [] };
  if (options.createNamespace) await ensureNamespace(session.api, options.defaultNamespace ?? "default");
  const unlisted = wanted.filter(({ id }) => !inventory.get(id));
  for (const item of wanted) recordIntent(session, item);
  inventory.input = placed.digest;
  await inventory.save();

  // With an object of an unknown kind, what is wanted is not fully known.
  const going = options.prune === "BeforeApply" && unplaced.length === 0 ? await pruneStale() : [];
  if (going.length > 0) {
    await repair(session, wanted);
    await repairHeld(session, wanted, options);
    return { awaited: going, notes: [] };
  }

  const judge = new Judge(session, wanted, options.healthRules);
  const { done, failures } = await applyInStages(session, wanted, judge);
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
  if (failures.length + unplaced.length > 0)
    throw combineFailures([...failures, ...unplaced], isRefused ? "ApplyFailed" : "ApplyDelayed");
  const held = wanted.length - done.size;
  if (held === 0) options.onApplied?.();

  const { awaited, notes } = await checkHealth(session, wanted, done, judge);
  if (held > 0) return { awaited: [...awaited, `${plural(held, "object")} of later waves`], notes };
  if (awaited.length > 0 || options.prune === "Never") return { awaited, notes };
  const idle = await findIdleReplacements(session, staleEntries(session, wanted));
  return { awaited: idle.length > 0 ? idle : await pruneStale(), notes };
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
  await applyInStages(session, applied, new Judge(session, applied));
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

export interface UninstallOptions {
  keepObjects?: boolean | undefined;
  handOver?: HandOver | undefined;
}

/** Removes, or lets go of, all that the inventory lists. Gives what is awaited. */
export function removeAll(session: Session, { keepObjects, handOver }: UninstallOptions): Promise<string[]> {
  const spared = {
    uids: new Set<string>(),
    containers: new Set<string>(),
    everything: keepObjects,
    managers: handOver?.managers,
  };
  return prune(session, session.inventory.entries, spared);
}

/** The same, and then the inventory goes too. */
export async function uninstall(session: Session, options: UninstallOptions = {}): Promise<string[]> {
  const awaited = await removeAll(session, options);
  if (awaited.length === 0) await session.inventory.remove();
  return awaited;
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
    next: hash,
  });
}

async function checkHealth(
  session: Session,
  wanted: Wanted[],
  done: Set<string>,
  judge: Judge,
): Promise<Synced> {
  const present = wanted
    .filter(({ id }) => done.has(idKey(id)))
    .flatMap(({ id }) => session.live.get(idKey(id)) ?? []);
  const verdicts = await Promise.all(present.map(async (live) => ({ live, health: await judge.of(live) })));
  const unhealthy = verdicts.flatMap(({ live, health }) =>
    health.state === "current" ? [] : [{ live, ...health }],
  );
  const blockers =
    unhealthy.length > 0
      ? await findBlockers(
          session,
          unhealthy.map(({ live }) => live),
          staleEntries(session, wanted),
        )
      : [];
  const failures = unhealthy
    .filter(({ state }) => state === "failed")
    .map(({ live, why }): ObjectFailure => ({
      id: idOf(live),
      failure: new Failure("HealthCheckFailed", why),
    }));
  if (failures.length > 0) {
    const { message } = combineFailures(failures, "HealthCheckFailed");
    throw new Failure("HealthCheckFailed", listSome([message, ...blockers], 3, "; "));
  }
  return {
    awaited: unhealthy.map(({ live, why }) => `${describeId(idOf(live))} (${why})`),
    notes: [...blockers, ...judge.notes],
  };
}

/** A new API server answers before it has made this Service. One who may not look goes on. */
function hasOwnService(api: KubeApi): Promise<boolean> {
  return api.get(SERVICE, { namespace: "default", name: "kubernetes" }).then(Boolean, (error: unknown) => {
    if (!hasStatus(error, 403)) throw error;
    return true;
  });
}

/** It is not made ours: adopting one that exists would strip its labels, such as its Pod Security level. */
export async function ensureNamespace(api: KubeApi, name: string): Promise<void> {
  if (await api.get(NAMESPACE, { name })) return;
  await api
    .create(NAMESPACE, { apiVersion: NAMESPACE.apiVersion, kind: NAMESPACE.kind, metadata: { name } })
    .catch((error: unknown) => {
      if (!hasStatus(error, 409)) throw error;
    });
}
