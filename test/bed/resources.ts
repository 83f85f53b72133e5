import { findCondition, type Resource } from "../../schemas/api/resource.ts";
import type { KubeObject, ResourceType } from "../../schemas/external/object.ts";
import type { JsonObject } from "../../schemas/json.ts";
import { listAndWatch } from "../../src/kube/watch.ts";
import type { Cluster } from "./cluster.ts";

const TIMEOUT_MS = 600_000;

/** One of our resources, in the namespace default. */
export function putResource(
  management: Cluster,
  { apiVersion, kind }: ResourceType,
  name: string,
  spec: JsonObject,
): Promise<KubeObject> {
  return management.apply({ apiVersion, kind, metadata: { namespace: "default", name }, spec });
}

export function isReady(object: KubeObject): boolean {
  const ready = findCondition((object as unknown as Resource).status, "Ready");
  return ready?.status === "True" && ready.observedGeneration === object.metadata.generation;
}

/** Waits until so many objects of a type pass a test. It watches, since polling a large list would slow what is measured. */
export async function untilCount(
  cluster: Cluster,
  type: ResourceType,
  count: number,
  passes = isReady,
): Promise<void> {
  const passed = new Set<string | undefined>();
  const done = new AbortController();
  const timer = setTimeout(() => done.abort(), TIMEOUT_MS).unref();
  const onEvent = (object: KubeObject): void => {
    if (passes(object)) passed.add(object.metadata.uid);
    if (passed.size >= count) done.abort();
  };
  await listAndWatch(
    cluster.api.with({ signal: done.signal }),
    { type },
    { onList: (objects) => objects.forEach(onEvent), onChange: onEvent, onError: () => undefined },
  );
  clearTimeout(timer);
  if (passed.size < count) throw new Error(`only ${passed.size} of ${count} ${type.plural} got there`);
}
