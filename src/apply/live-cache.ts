import { setMaxListeners } from "node:events";
import { idKey, type KubeObject } from "../../schemas/external/object.ts";
import { abortsReconcile, hasStatus } from "../kube/api-error.ts";
import type { KubeApi } from "../kube/client.ts";
import { listAndWatch } from "../kube/watch.ts";
import { findTakeoverManager } from "./ownership/hand-over.ts";
import { fingerprintOf, type Owner } from "./ownership/owner.ts";
import type { DesiredObject } from "./resolve.ts";

export type Watched = Pick<DesiredObject, "id" | "type" | "handOverTo">;

export interface WatchListener {
  onDrift: (id: Watched["id"]) => void;
  /** An object has changed without drift, for example because its controller wrote its status. */
  onUpdate: (watched: Watched) => void;
  /** The cluster does not answer. */
  onUnreachable: () => void;
}

interface Snapshot {
  driftKey: string;
  version: number;
}

interface Observed extends Watched {
  watchKey: string;
  owner: Owner;
  listener: WatchListener;
  /** The state that the watch last delivered. */
  seen?: Snapshot;
  /** The state at the end of the last reconcile. */
  expected?: Snapshot | undefined;
}

interface Watch {
  end: AbortController;
  /** Each name has a set, because several deployments may share an object. */
  byName: Map<string, Set<Observed>>;
}

/** A watch with no events is reopened after `quietMs`. The time is long because a fleet has thousands of watches. */
const TIMING = { quietMs: 5 * 60_000, openMs: 10_000 };

/**
 * Detects when applied objects in one cluster are edited, deleted or get a new status. It uses one metadata watch for
 * each kind and namespace.
 */
export class LiveCache {
  readonly #api: KubeApi;
  readonly #watches = new Map<string, Watch>();
  readonly #byUser = new Map<string, Observed[]>();

  constructor(api: KubeApi) {
    this.#api = api;
  }

  /**
   * Starts watching. Call this before applying, so that no change is missed. Nothing is reported until `expect` is
   * called.
   */
  observe(user: string, owner: Owner, watched: Watched[], listener: WatchListener): void {
    const all = watched.map(({ id, type, handOverTo }) => {
      const watchKey = `${type.apiVersion}/${type.plural}/${id.namespace}`;
      const observed = { id, type, handOverTo, watchKey, owner, listener };
      const watch = this.#watches.get(watchKey) ?? {
        end: new AbortController(),
        byName: new Map<string, Set<Observed>>(),
      };
      if (watch.byName.size === 0 || watch.end.signal.aborted) this.#start(watch, type, id.namespace);
      this.#watches.set(watchKey, watch);
      watch.byName.set(id.name, (watch.byName.get(id.name) ?? new Set<Observed>()).add(observed));
      return observed;
    });
    this.release(user);
    this.#byUser.set(user, all);
  }

  /**
   * Records the state in which a reconcile left the objects. Changes to an object that is not in `applied` are not
   * reported, because that object is already known to need a write.
   */
  expect(user: string, applied: ReadonlyMap<string, KubeObject>): void {
    for (const observed of this.#byUser.get(user) ?? []) {
      const live = applied.get(idKey(observed.id));
      observed.expected = live && snapshotOf(live, observed);
      notify(observed);
    }
  }

  release(user: string): void {
    for (const observed of this.#byUser.get(user) ?? []) {
      const watch = this.#watches.get(observed.watchKey);
      const sharers = watch?.byName.get(observed.id.name);
      if (sharers?.delete(observed) && sharers.size === 0) watch?.byName.delete(observed.id.name);
      if (watch?.byName.size !== 0) continue;
      watch.end.abort();
      this.#watches.delete(observed.watchKey);
    }
    this.#byUser.delete(user);
  }

  #start(watch: Watch, type: Watched["type"], namespace: string): void {
    const end = new AbortController();
    watch.end = end;
    setMaxListeners(0, end.signal);
    const onEvent = (name: string, live: KubeObject | undefined): void => {
      for (const observed of watch.byName.get(name) ?? []) {
        observed.seen = snapshotOf(live, observed);
        notify(observed);
      }
    };
    const handler = {
      onList: (objects: KubeObject[]) => {
        const listed = new Map(objects.map((object) => [object.metadata.name, object]));
        for (const name of watch.byName.keys()) onEvent(name, listed.get(name));
      },
      onChange: (object: KubeObject, deleted: boolean) =>
        onEvent(object.metadata.name, deleted ? undefined : object),
      onError: (error: unknown) => {
        // Stop a watch that is not allowed. Drift is then found at the interval, and the next reconcile restarts the
        // watch.
        if (hasStatus(error, 401, 403, 405)) end.abort();
        if (!abortsReconcile(error)) return;
        for (const sharers of watch.byName.values())
          for (const { expected, listener } of sharers) if (expected) listener.onUnreachable();
      },
    };
    void listAndWatch(
      this.#api.with({ signal: end.signal }),
      { type, namespace, metadataOnly: true },
      handler,
      TIMING,
    );
  }
}

function notify({ id, type, handOverTo, seen, expected, listener }: Observed): void {
  if (!seen || !expected) return;
  if (seen.driftKey !== expected.driftKey) listener.onDrift(id);
  else if (seen.version > expected.version) listener.onUpdate({ id, type, handOverTo });
}

function snapshotOf(live: KubeObject | undefined, observed: Observed): Snapshot {
  return { driftKey: driftKey(live, observed), version: Number(live?.metadata.resourceVersion) };
}

/** Returns a value that changes whenever the object needs another reconcile. */
function driftKey(live: KubeObject | undefined, { owner, handOverTo }: Observed): string {
  if (!live) return "gone";
  return live.metadata.deletionTimestamp
    ? "terminating"
    : fingerprintOf(live, owner) + (findTakeoverManager(live, handOverTo) ?? "");
}
