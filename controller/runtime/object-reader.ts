import type { KubeObject, ObjectHeader, ResourceType } from "../../schemas/external/object.ts";
import { SingleFlight } from "../../src/base/concurrency.ts";
import { Failure } from "../../src/base/failure.ts";
import type { KubeApi, ObjectKey } from "../../src/kube/client.ts";
import { SECRET } from "../../src/kube/resource-types.ts";
import { Cache, keyOf, startInformer } from "./cache.ts";
import type { Log } from "./log.ts";
import type { ReconcileContext } from "./reconciler.ts";

/** Objects of one kind that resources refer to by name, such as Secrets. */
export interface ObjectReader {
  readonly type: ResourceType;
  /** Tells of changes. It may hold no more than each object's name and version. */
  readonly changes: Cache<ObjectHeader>;
  get(named: ObjectKey): Promise<KubeObject | undefined>;
  /** Makes the next `get` ask again, in case the watch has missed a change. */
  invalidate?(named: ObjectKey): void;
}

/** Watches the metadata of every object of a kind, and holds the content only of those that were asked for. */
export class CachedObjectReader implements ObjectReader {
  readonly type: ResourceType;
  readonly changes = new Cache<ObjectHeader>();
  readonly #api: KubeApi;
  readonly #held = new Map<string, KubeObject>();
  readonly #reads = new SingleFlight<KubeObject | undefined>();

  constructor(api: KubeApi, type: ResourceType) {
    this.type = type;
    this.#api = api;
    this.changes.onChange((key) => this.#held.delete(key));
  }

  fill(namespace: string | undefined, log: Log, signal = this.#api.signal): Promise<void> {
    return startInformer(
      this.changes,
      this.#api.with({ signal }),
      { type: this.type, namespace, metadataOnly: true },
      log,
    );
  }

  invalidate(named: ObjectKey): void {
    this.#held.delete(keyOf(named));
  }

  async get(named: ObjectKey): Promise<KubeObject | undefined> {
    const key = keyOf(named);
    const version = this.changes.get(key)?.metadata.resourceVersion;
    const held = this.#held.get(key);
    if (held && held.metadata.resourceVersion === version) return held;
    const object = await this.#reads.run(`${key}@${version ?? ""}`, () => this.#api.get(this.type, named));
    if (object) this.#held.set(key, object);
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

/** Objects that were read from a file, and so never change. */
export function fixedObjectReader(type: ResourceType, objects: KubeObject[]): ObjectReader {
  const byKey = new Map(objects.map((object) => [keyOf(object.metadata), object]));
  return { type, changes: new Cache(), get: (named) => Promise.resolve(byKey.get(keyOf(named))) };
}

/** For a command, which reads each object once. One that `preferred` has is not asked for. */
export function readOnceReader(
  api: KubeApi,
  type: ResourceType,
  preferred: ObjectReader | undefined,
): ObjectReader {
  const reads = new Map<string, Promise<KubeObject | undefined>>();
  const read = async (named: ObjectKey): Promise<KubeObject | undefined> =>
    (await preferred?.get(named)) ?? api.get(type, named);
  const get = (named: ObjectKey): Promise<KubeObject | undefined> => {
    const reading = reads.get(keyOf(named)) ?? read(named);
    reads.set(keyOf(named), reading);
    return reading;
  };
  return { type, changes: new Cache(), get };
}
