import type { KubeObject, ObjectHeader } from "../../schemas/external/object.ts";
import type { Failure } from "../../src/base/failure.ts";
import type { KubeApi, ObjectKey } from "../../src/kube/client.ts";
import { listAndWatch, type ListOptions } from "../../src/kube/watch.ts";
import type { Log } from "./log.ts";

export function keyOf({ namespace = "", name }: ObjectKey): string {
  return `${namespace}/${name}`;
}

/** `after` is undefined for a deletion, and `before` for a creation. */
export type ChangeListener<T> = (key: string, before: T | undefined, after: T | undefined) => void;

/** Returns the value under which an object is indexed, if any. */
export type IndexFunction<T> = (object: T) => string | undefined;

/** Holds the latest known state of a set of objects. Callers must not modify the objects that it returns. */
export class Cache<T extends ObjectHeader> {
  readonly #objects = new Map<string, T>();
  readonly #indexes = new Map<IndexFunction<T>, Map<string, Set<string>>>();
  readonly #listeners: ChangeListener<T>[] = [];

  get(key: string): T | undefined {
    return this.#objects.get(key);
  }

  values(): IterableIterator<T> {
    return this.#objects.values();
  }

  /** The index is built on first use and then kept current, so pass the same function every time. */
  byIndex(indexOf: IndexFunction<T>, value: string): T[] {
    let index = this.#indexes.get(indexOf);
    if (!index) {
      index = new Map();
      this.#indexes.set(indexOf, index);
      for (const [key, object] of this.#objects) reindex(index, key, undefined, indexOf(object));
    }
    return [...(index.get(value) ?? [])].flatMap((key) => this.#objects.get(key) ?? []);
  }

  /** Calls the listener with the old and the new index value of each object that changes. */
  onIndexChange(indexOf: IndexFunction<T>, listener: (value: string) => void): void {
    this.onChange((_key, before, after) => {
      for (const value of new Set([before && indexOf(before), after && indexOf(after)]))
        if (value) listener(value);
    });
  }

  /** Calls the listener for every object that is already cached, and then for each change. */
  onChange(listener: ChangeListener<T>): void {
    this.#listeners.push(listener);
    for (const [key, object] of this.#objects) listener(key, undefined, object);
  }

  /**
   * Ignores an object that is older than the cached one, because the response to our own write arrives before its watch
   * event.
   */
  update(object: T): void {
    const key = keyOf(object.metadata);
    const before = this.#objects.get(key);
    if (!before || before.metadata.uid !== object.metadata.uid || !isOlder(object, before))
      this.#set(key, object);
  }

  /** Stores the response to a write, unless the watch has reported since then that the object was deleted. */
  updateIfPresent(object: T): void {
    if (this.#objects.get(keyOf(object.metadata))?.metadata.uid === object.metadata.uid) this.update(object);
  }

  remove(key: string): void {
    this.#set(key, undefined);
  }

  replaceAll(objects: T[]): void {
    const listed = new Map(objects.map((object) => [keyOf(object.metadata), object]));
    for (const key of [...this.#objects.keys()]) if (!listed.has(key)) this.remove(key);
    for (const [key, object] of listed) this.#set(key, object);
  }

  #set(key: string, after: T | undefined): void {
    const before = this.#objects.get(key);
    if (after) this.#objects.set(key, after);
    else this.#objects.delete(key);
    for (const [indexOf, index] of this.#indexes)
      reindex(index, key, before && indexOf(before), after && indexOf(after));
    const version = after?.metadata.resourceVersion;
    if (version !== undefined && version === before?.metadata.resourceVersion) return;
    if (before ?? after) for (const listener of this.#listeners) listener(key, before, after);
  }
}

function reindex(
  index: Map<string, Set<string>>,
  key: string,
  from: string | undefined,
  to: string | undefined,
): void {
  if (from === to) return;
  if (from !== undefined) {
    index.get(from)?.delete(key);
    if (index.get(from)?.size === 0) index.delete(from);
  }
  if (to !== undefined) index.set(to, (index.get(to) ?? new Set<string>()).add(key));
}

export function namespaceOf({ metadata }: ObjectHeader): string | undefined {
  return metadata.namespace;
}

function isOlder(object: ObjectHeader, than: ObjectHeader): boolean {
  return Number(object.metadata.resourceVersion) < Number(than.metadata.resourceVersion);
}

/**
 * Keeps a cache filled until the API's signal aborts, and resolves after the first list. A metadata-only cache also
 * drops annotations, because kubectl copies a Secret's values into one.
 */
export function startInformer<T extends ObjectHeader>(
  cache: Cache<T>,
  api: KubeApi,
  options: ListOptions & { trim?: ((object: KubeObject) => KubeObject) | undefined },
  log: Log,
  /** Is called with each watch error, and with undefined whenever the cache is current again. */
  onWatchError?: (error: Failure | undefined) => void,
): Promise<void> {
  const trim = (object: KubeObject): T => {
    const { name, namespace, uid, resourceVersion } = object.metadata;
    return (options.metadataOnly
      ? { ...object, metadata: { name, namespace, uid, resourceVersion } }
      : (options.trim ?? withoutManagedFields)(object)) as unknown as T;
  };
  return new Promise((resolve) => {
    void listAndWatch(api, options, {
      onList(objects) {
        cache.replaceAll(objects.map(trim));
        onWatchError?.(undefined);
        resolve();
      },
      onChange: (object, deleted) =>
        deleted ? cache.remove(keyOf(object.metadata)) : cache.update(trim(object)),
      onError(error) {
        log.warn({ kind: options.type.kind, error: error.message }, "watch failed; trying again");
        onWatchError?.(error);
      },
    }).then(resolve);
  });
}

/** Drops managedFields, because they are most of an object's size and no reconciler reads them. */
export function withoutManagedFields(object: KubeObject): KubeObject {
  const { managedFields, ...metadata } = object.metadata;
  return { ...object, metadata };
}
