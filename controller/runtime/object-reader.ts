import type { KubeObject, ObjectHeader, ResourceType } from "../../schemas/external/object.ts";
import { SingleFlight } from "../../src/base/concurrency.ts";
import { Failure } from "../../src/base/failure.ts";
import type { KubeApi, ObjectKey } from "../../src/kube/client.ts";
import { SECRET } from "../../src/kube/resource-types.ts";
import { Cache, keyOf, startInformer } from "./cache.ts";
import type { Log } from "./log.ts";
import type { ReconcileContext } from "./reconciler.ts";

/** Reads objects of one kind that resources refer to by name, such as Secrets. */
export interface ObjectReader {
  readonly type: ResourceType;
  /** Notifies about changes. It may contain only the name and the resourceVersion of each object. */
  readonly changes: Cache<ObjectHeader>;
  get(key: ObjectKey): Promise<KubeObject | undefined>;
  /** Makes the next `get` read from the API server, in case the watch has missed a change. */
  invalidate?(key: ObjectKey): void;
}

/** Watches the metadata of every object of a kind, and caches the content only of the objects that were requested. */
export class CachedObjectReader implements ObjectReader {
  readonly type: ResourceType;
  readonly changes = new Cache<ObjectHeader>();
  readonly #api: KubeApi;
  readonly #objects = new Map<string, KubeObject>();
  readonly #reads = new SingleFlight<KubeObject | undefined>();

  constructor(api: KubeApi, type: ResourceType) {
    this.type = type;
    this.#api = api;
    this.changes.onChange((key) => this.#objects.delete(key));
  }

  fill(namespace: string | undefined, log: Log, signal = this.#api.signal): Promise<void> {
    return startInformer(
      this.changes,
      this.#api.with({ signal }),
      { type: this.type, namespace, metadataOnly: true },
      log,
    );
  }

  invalidate(key: ObjectKey): void {
    this.#objects.delete(keyOf(key));
  }

  async get(objectKey: ObjectKey): Promise<KubeObject | undefined> {
    const key = keyOf(objectKey);
    const version = this.changes.get(key)?.metadata.resourceVersion;
    const cached = this.#objects.get(key);
    if (cached && cached.metadata.resourceVersion === version) return cached;
    const object = await this.#reads.run(`${key}@${version ?? ""}`, () =>
      this.#api.get(this.type, objectKey),
    );
    if (object) this.#objects.set(key, object);
    return object;
  }
}

/** Reads an object in the resource's own namespace, and reconciles again when it changes or appears. */
export function readReferenced(
  from: ObjectReader,
  namespace: string,
  name: string,
  ctx: Pick<ReconcileContext, "track">,
): Promise<KubeObject | undefined> {
  ctx.track(from.type.kind, { namespace, name });
  return from.get({ namespace, name });
}

export async function requireReferenced(
  from: ObjectReader,
  namespace: string,
  name: string,
  ctx: Pick<ReconcileContext, "track">,
): Promise<KubeObject> {
  const object = await readReferenced(from, namespace, name, ctx);
  if (object) return object;
  const { kind } = from.type;
  throw new Failure(
    kind === SECRET.kind ? "SecretUnavailable" : "InvalidSpec",
    `the ${kind} ${namespace}/${name} does not exist; create it`,
  );
}

/** Returns a reader for objects that come from a file, and so never change. */
export function fixedObjectReader(type: ResourceType, objects: KubeObject[]): ObjectReader {
  const byKey = new Map(objects.map((object) => [keyOf(object.metadata), object]));
  return { type, changes: new Cache(), get: (key) => Promise.resolve(byKey.get(keyOf(key))) };
}

/** Returns a reader for a command, which reads each object once. It tries `preferred` before the API server. */
export function readOnceReader(
  api: KubeApi,
  type: ResourceType,
  preferred: ObjectReader | undefined,
): ObjectReader {
  const reads = new Map<string, Promise<KubeObject | undefined>>();
  const read = async (key: ObjectKey): Promise<KubeObject | undefined> =>
    (await preferred?.get(key)) ?? api.get(type, key);
  const get = (key: ObjectKey): Promise<KubeObject | undefined> => {
    const reading = reads.get(keyOf(key)) ?? read(key);
    reads.set(keyOf(key), reading);
    return reading;
  };
  return { type, changes: new Cache(), get };
}
