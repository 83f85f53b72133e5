import { setMaxListeners } from "node:events";
import { idKey, type KubeObject } from "../../schemas/object.ts";
import { hasStatus } from "../kube/api-error.ts";
import type { KubeApi } from "../kube/api.ts";
import { listAndWatch } from "../kube/watch.ts";
import { successorOf } from "./hand-over.ts";
import { fingerprintOf, type Owner } from "./owner.ts";
import type { Wanted } from "./place.ts";

export type Watched = Pick<Wanted, "id" | "type" | "handOverTo">;

interface Observed extends Omit<Watched, "type"> {
  /** Its mark as last heard. */
  seen?: string;
  expected?: string | undefined;
}

interface Subscriber {
  owner: Owner;
  onDrift: (id: Watched["id"]) => void;
  /** By watch, then by name. */
  objects: Map<string, Map<string, Observed>>;
}

/** Every quiet watch is opened again this often, and a fleet has thousands. */
const TIMING = { quietMs: 5 * 60_000, openMs: 10_000 };

/** Notices when applied objects of one cluster are edited or deleted, with one metadata watch for each kind and namespace. */
export class DriftWatches {
  readonly #api: KubeApi;
  readonly #watches = new Map<string, AbortController>();
  readonly #subscribers = new Map<string, Subscriber>();

  constructor(api: KubeApi) {
    this.#api = api;
  }

  /** Call it before applying, so that no change is missed in between. Nothing is reported until `expect`. */
  observe(user: string, owner: Owner, watched: Watched[], onDrift: Subscriber["onDrift"]): void {
    const objects: Subscriber["objects"] = new Map();
    for (const { id, type, handOverTo } of watched) {
      const key = `${type.apiVersion}/${type.plural}/${id.namespace}`;
      objects.set(key, (objects.get(key) ?? new Map<string, Observed>()).set(id.name, { id, handOverTo }));
      if (!this.#watches.has(key)) this.#start(key, type, id.namespace);
    }
    this.#subscribers.set(user, { owner, onDrift, objects });
    this.#stopUnused();
  }

  /** Says how the objects were left. One that is not among them was not in order anyway, and is not reported. */
  expect(user: string, inOrder: ReadonlyMap<string, KubeObject>): void {
    const subscriber = this.#subscribers.get(user);
    if (!subscriber) return;
    const all = [...subscriber.objects.values()].flatMap((named) => [...named.values()]);
    for (const observed of all) {
      const live = inOrder.get(idKey(observed.id));
      observed.expected = live && markOf(live, subscriber.owner, observed);
    }
    for (const { id } of all.filter(hasDrifted)) subscriber.onDrift(id);
  }

  release(user: string): void {
    if (this.#subscribers.delete(user)) this.#stopUnused();
  }

  #start(key: string, type: Watched["type"], namespace: string): void {
    const end = new AbortController();
    setMaxListeners(0, end.signal);
    this.#watches.set(key, end);
    const handler = {
      onList: (objects: KubeObject[]) => {
        const listed = new Map(objects.map((object) => [object.metadata.name, object]));
        this.#hear(key, (named) => [...named.keys()].map((name) => [name, listed.get(name)]));
      },
      onChange: (object: KubeObject, deleted: boolean) =>
        this.#hear(key, () => [[object.metadata.name, deleted ? undefined : object]]),
      onError: (error: unknown) => {
        // The interval takes over, and the next pass tries again.
        if (hasStatus(error, 401, 403, 405)) this.#stop(key);
      },
    };
    void listAndWatch(
      this.#api.with({ signal: end.signal }),
      { type, namespace, metadataOnly: true },
      handler,
      TIMING,
    );
  }

  #hear(
    key: string,
    newsFor: (named: Map<string, Observed>) => [name: string, live: KubeObject | undefined][],
  ): void {
    for (const { owner, onDrift, objects } of this.#subscribers.values()) {
      const named = objects.get(key);
      for (const [name, live] of named ? newsFor(named) : []) {
        const observed = named?.get(name);
        if (!observed) continue;
        observed.seen = markOf(live, owner, observed);
        if (hasDrifted(observed)) onDrift(observed.id);
      }
    }
  }

  #stopUnused(): void {
    const used = new Set([...this.#subscribers.values()].flatMap(({ objects }) => [...objects.keys()]));
    for (const key of this.#watches.keys()) if (!used.has(key)) this.#stop(key);
  }

  #stop(key: string): void {
    this.#watches.get(key)?.abort();
    this.#watches.delete(key);
  }
}

function hasDrifted({ seen, expected }: Observed): boolean {
  return seen !== undefined && expected !== undefined && seen !== expected;
}

/** Changes with whatever calls for another pass. */
function markOf(live: KubeObject | undefined, owner: Owner, { handOverTo }: Observed): string {
  if (!live) return "gone";
  return live.metadata.deletionTimestamp
    ? "going"
    : fingerprintOf(live, owner) + (successorOf(live, handOverTo) ?? "");
}
