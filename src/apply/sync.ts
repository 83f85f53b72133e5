import { describeId, idKey, type KubeObject } from "../../schemas/object.ts";
import { Failure, plural } from "../failure.ts";
import { hasStatus } from "../kube/api-error.ts";
import type { KubeApi } from "../kube/api.ts";
import { CRD, NAMESPACE } from "../kube/types.ts";
import { healthOf } from "./health.ts";
import { entryId } from "./inventory.ts";
import { placeObjects, type Wanted } from "./place.ts";
import { prune } from "./prune.ts";
import { combineFailures, type ObjectFailure, type Session } from "./session.ts";
import { applyInStages } from "./stages.ts";

export interface SyncOptions {
  defaultNamespace?: string | undefined;
  createNamespace?: boolean | undefined;
  /** The default is AfterHealthy. Under Never, stale objects stay listed, and go on uninstall. */
  prune?: "AfterHealthy" | "BeforeApply" | "Never" | undefined;
  /** Called with every object of a known kind, before any is written. */
  onPlaced?: (wanted: Wanted[]) => void;
  /** Called once every object has been accepted, before any is known to be healthy. */
  onApplied?: () => void;
}

/**
 * One pass towards the wanted objects: record, apply, check health, prune. It never waits for long: it gives
 * what is awaited, and is called again. It can be cut off anywhere, as the inventory is written first.
 */
export async function sync(
  session: Session,
  objects: KubeObject[],
  options: SyncOptions = {},
): Promise<string[]> {
  const { inventory } = session;
  const { defaultNamespace = "default" } = options;
  const { wanted, failures: unplaced } = await placeObjects(objects, session.discovery, defaultNamespace);
  if (options.createNamespace) await ensureNamespace(session.api, defaultNamespace);
  options.onPlaced?.(wanted);
  const unlisted = new Set(wanted.filter(({ id }) => !inventory.get(id)).map(({ id }) => idKey(id)));
  for (const item of wanted) recordIntent(session, item);
  await inventory.save();

  // With an object of an unknown kind, what is wanted is not fully known.
  const isPrunedFirst = options.prune === "BeforeApply" && unplaced.length === 0;
  const going = isPrunedFirst ? await pruneStale(session, wanted) : [];
  if (going.length > 0) return going;

  const { live, failures } = await applyInStages(session, wanted);
  // What we were never allowed to touch could not be seen to be gone either, and would block every later prune.
  const doubtful = new Set(
    failures.filter(({ failure }) => !hasStatus(failure, 403)).map(({ id }) => idKey(id)),
  );
  if (doubtful.size < failures.length) {
    for (const { id } of wanted)
      if (unlisted.has(idKey(id)) && !live.has(idKey(id)) && !doubtful.has(idKey(id))) inventory.drop(id);
  }
  await inventory.save();
  if (failures.length + unplaced.length > 0) throw combineFailures([...failures, ...unplaced], "ApplyFailed");
  const isWhole = live.size === wanted.length;
  if (isWhole) options.onApplied?.();

  const awaited = checkHealth(wanted, live);
  if (!isWhole) return [...awaited, `${plural(wanted.length - live.size, "object")} of later waves`];
  return awaited.length > 0 || options.prune === "Never" ? awaited : pruneStale(session, wanted, live);
}

async function pruneStale(
  session: Session,
  wanted: Wanted[],
  live?: Map<string, KubeObject>,
): Promise<string[]> {
  const wantedKeys = new Set(wanted.map(({ id }) => idKey(id)));
  const stale = session.inventory.entries.filter((entry) => !wantedKeys.has(idKey(entryId(entry))));
  if (stale.length === 0) return [];
  // Only an object of the same kind and name can be a stale one under another API group.
  const staleNames = new Set(
    stale.map(({ kind, namespace, name }) => idKey({ group: "", kind, namespace, name })),
  );
  const namesakes = wanted.filter(({ id }) => staleNames.has(idKey({ ...id, group: "" })));
  const present = await Promise.all(
    namesakes.map(async ({ id, type }) => live?.get(idKey(id)) ?? session.api.get(type, id)),
  );
  return prune(session, stale, {
    uids: new Set(present.flatMap((object) => object?.metadata.uid ?? [])),
    containers: new Set(
      wanted.flatMap(({ id, type }) => [
        `Namespace/${id.namespace}`,
        `${CRD.kind}/${type.plural}.${id.group}`,
      ]),
    ),
  });
}

/** Removes, or lets go of, all that the inventory lists, and then the inventory. Gives what is awaited, as `sync` does. */
export async function uninstall(session: Session, { keepObjects = false } = {}): Promise<string[]> {
  const awaited = await prune(session, session.inventory.entries, {
    uids: new Set(),
    containers: new Set(),
    everything: keepObjects,
  });
  if (awaited.length === 0) await session.inventory.remove();
  return awaited;
}

/** An object that is about to change loses its hash, or a crash and then a revert would take it for unchanged. */
function recordIntent({ inventory }: Session, { id, type, hash }: Wanted): void {
  const entry = inventory.get(id);
  if (entry?.hash === hash) return;
  inventory.set({
    apiVersion: type.apiVersion,
    kind: type.kind,
    namespace: id.namespace,
    name: id.name,
    uid: entry?.uid,
  });
}

function checkHealth(wanted: Wanted[], live: Map<string, KubeObject>): string[] {
  const failures: ObjectFailure[] = [];
  const awaited: string[] = [];
  for (const { id } of wanted) {
    const applied = live.get(idKey(id));
    if (!applied) continue;
    const health = healthOf(applied);
    if (health.state === "failed")
      failures.push({ id, failure: new Failure("HealthCheckFailed", health.why) });
    if (health.state === "progressing") awaited.push(`${describeId(id)} (${health.why})`);
  }
  if (failures.length > 0) throw combineFailures(failures, "HealthCheckFailed");
  return awaited;
}

/** It is not made ours: adopting one that exists would strip its labels, such as its Pod Security level. */
async function ensureNamespace(api: KubeApi, name: string): Promise<void> {
  if (await api.get(NAMESPACE, { name })) return;
  await api
    .create(NAMESPACE, { apiVersion: NAMESPACE.apiVersion, kind: NAMESPACE.kind, metadata: { name } })
    .catch((error: unknown) => {
      if (!hasStatus(error, 409)) throw error;
    });
}
