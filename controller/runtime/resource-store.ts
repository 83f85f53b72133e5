import type { Resource } from "../../schemas/api/resource.ts";
import { groupOf, type ResourceType } from "../../schemas/external/object.ts";
import type { Json, JsonObject } from "../../schemas/json.ts";
import { valueAt } from "../../src/base/json.ts";
import { hasStatus } from "../../src/kube/api-error.ts";
import { type JsonPatch, type KubeApi, metadataOnly, type ObjectKey } from "../../src/kube/client.ts";
import { CRD } from "../../src/kube/resource-types.ts";
import { Cache, keyOf, withoutManagedFields } from "./cache.ts";
import { Events, type ResourceEvent } from "./events.ts";
import type { Log } from "./log.ts";

/** A reconcile worked from an outdated copy of a resource. It is repeated soon, and the status does not mention it. */
export class StaleRead extends Error {}

/**
 * Throws unless the API server has the same generation, and the same value at `path`, as the cached object. Each cache
 * has a watch of its own. So one cache can lag when a commit changes two resources, and one can be ahead after a restore.
 */
export async function assertCacheIsCurrent(
  api: KubeApi,
  type: ResourceType,
  key: ObjectKey,
  cached: Resource | undefined,
  path: string[],
): Promise<void> {
  const live = await api.get(type, key);
  if (
    live?.metadata.generation !== cached?.metadata.generation ||
    valueAt(live, ...path) !== valueAt(cached, ...path)
  )
    throw new StaleRead(`the ${type.kind} ${key.name} has just changed`);
}

/** Connects the controllers to the leader election and the metrics of a long-running process. */
export interface Leadership {
  /** Resolves when this replica becomes the leader. Nothing is reconciled before that. */
  elected: Promise<void>;
  onReconcile(kind: string, seconds: number): void;
}

/** Stores one kind of resource: in a cluster, or in memory if the resources were read from a file. */
export interface ResourceStore<T extends Resource> {
  readonly cache: Cache<T>;
  readonly leadership?: Leadership;
  writeStatus(resource: T, status: T["status"]): Promise<void>;
  /** Fails if the resource has changed since it was read. */
  writeFinalizers(resource: T, finalizers: string[], annotations?: Record<string, string>): Promise<void>;
  /** Returns true if the kind's CRD is being deleted, which deletes all of its resources too. */
  isCrdTerminating?(): Promise<boolean>;
  /** Records an Event in the background. The Event may be lost. */
  recordEvent(resource: T, event: ResourceEvent): void;
}

export class ApiResourceStore<T extends Resource> implements ResourceStore<T> {
  readonly cache = new Cache<T>();
  readonly leadership: Leadership;
  readonly #api: KubeApi;
  readonly #type: ResourceType;
  readonly #events: Events;

  constructor(api: KubeApi, type: ResourceType, leadership: Leadership, log: Log) {
    this.leadership = leadership;
    this.#api = api;
    this.#type = type;
    this.#events = new Events(api, log);
  }

  writeStatus(resource: T, status: T["status"]): Promise<void> {
    const patch: JsonPatch = [
      { op: "test", path: "/metadata/uid", value: resource.metadata.uid },
      { op: "add", path: "/status", value: status },
    ];
    return this.#patch(resource, patch, "status");
  }

  writeFinalizers(resource: T, finalizers: string[], annotations?: Record<string, string>): Promise<void> {
    return this.#patch(resource, {
      metadata: { resourceVersion: resource.metadata.resourceVersion, finalizers, annotations },
    });
  }

  async isCrdTerminating(): Promise<boolean> {
    const name = `${this.#type.plural}.${groupOf(this.#type.apiVersion)}`;
    try {
      const crd = await this.#api.get(CRD, { name }, metadataOnly("PartialObjectMetadata"));
      return !crd || crd.metadata.deletionTimestamp !== undefined;
    } catch (error) {
      // RBAC may forbid a single-namespace controller to read CRDs.
      if (!hasStatus(error, 403)) throw error;
      return false;
    }
  }

  /** Writes one field of a status that otherwise belongs to another controller. */
  writeStatusField(resource: T, field: string, value: Json | undefined): Promise<void> {
    return this.#patch(
      resource,
      [{ op: value === undefined ? "remove" : "add", path: `/status/${field}`, value }],
      "status",
    );
  }

  /** Fails if the resource has changed since it was read. */
  writeAnnotations(resource: T, annotations: Record<string, string | null>): Promise<void> {
    return this.#patch(resource, {
      metadata: { resourceVersion: resource.metadata.resourceVersion, annotations },
    });
  }

  recordEvent(resource: T, event: ResourceEvent): void {
    this.#events.record(resource, event);
  }

  async #patch(resource: T, patch: JsonPatch | JsonObject, subresource?: string): Promise<void> {
    const written = await this.#api.patch(this.#type, resource.metadata, patch, { subresource });
    this.cache.updateIfPresent(withoutManagedFields(written) as unknown as T);
  }
}

export class MemoryResourceStore<T extends Resource> implements ResourceStore<T> {
  readonly cache = new Cache<T>();

  constructor(resources: T[]) {
    this.cache.replaceAll(resources);
  }

  writeStatus(resource: T, status: T["status"]): Promise<void> {
    return this.#change(resource, (current) => ({ ...current, status }));
  }

  writeFinalizers(resource: T, finalizers: string[]): Promise<void> {
    return this.#change(resource, (current) => ({
      ...current,
      metadata: { ...current.metadata, finalizers },
    }));
  }

  recordEvent(): void {
    // Without a cluster there is nowhere to record an Event. The controller has already logged it.
  }

  #change(resource: T, change: (current: T) => T): Promise<void> {
    const current = this.cache.get(keyOf(resource.metadata));
    if (current) this.cache.update(change(current));
    return Promise.resolve();
  }
}
