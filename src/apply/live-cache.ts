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
  /** An object has changed in a way that is no drift, as when its controller writes its status. */
  onUpdate: (watched: Watched) => void;
  /** The cluster does not answer. */
  onUnreachable: () => void;
}

interface Snapshot {
  mark: string;
  version: number;
}

interface Observed extends Watched {
  watchKey: string;
  owner: Owner;
  listener: WatchListener;
  /** As the watch last delivered it. */
  seen?: Snapshot;
  /** As the last reconcile left it. */
  expected?: Snapshot | undefined;
}

interface Watch {
  end: AbortController;
  /** Deployments may share an object. */
  byName: Map<string, Set<Observed>>;
}

/** Every quiet watch is opened again this often, and a fleet has thousands. */
const TIMING = { quietMs: 5 * 60_000, openMs: 10_000 };

/** Notices when applied objects of one cluster are edited, deleted or get a new status, with one metadata watch for each kind and namespace. */
export class LiveCache {
  readonly #api: KubeApi;
  readonly #watches = new Map<string, Watch>();
  readonly #byUser = new Map<string, Observed[]>();

  constructor(api: KubeApi) {
    this.#api = api;
  }

  /** Call it before applying, so that no change is missed in between. Nothing is reported until `expect`. */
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

  /** Says how the objects were left. One that is not among them was not in order anyway, and is not reported. */
  expect(user: string, inOrder: ReadonlyMap<string, KubeObject>): void {
    for (const observed of this.#byUser.get(user) ?? []) {
      const live = inOrder.get(idKey(observed.id));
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
    const end = (watch.end = new AbortController());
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
        // The interval takes over, and the next pass tries again.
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
  if (seen.mark !== expected.mark) listener.onDrift(id);
  else if (seen.version > expected.version) listener.onUpdate({ id, type, handOverTo });
}

function snapshotOf(live: KubeObject | undefined, observed: Observed): Snapshot {
  return { mark: driftKey(live, observed), version: Number(live?.metadata.resourceVersion) };
}

/** Changes with whatever calls for another pass. */
function driftKey(live: KubeObject | undefined, { owner, handOverTo }: Observed): string {
  if (!live) return "gone";
  return live.metadata.deletionTimestamp
    ? "going"
    : fingerprintOf(live, owner) + (findTakeoverManager(live, handOverTo) ?? "");
}
