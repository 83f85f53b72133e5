import { idKey, type KubeObject, type ObjectId } from "../../../schemas/external/object.ts";
import { Failure } from "../../base/failure.ts";
import { hasStatus } from "../../kube/api-error.ts";
import type { ApplyContext } from "../context.ts";
import type { DesiredObject } from "../resolve.ts";

/** The result of reading one object: the object, undefined if it does not exist, or the reason why the read failed. */
export type LiveObject = KubeObject | undefined | Failure;

/** The keys come from `idKey`. */
export type LiveObjects = Map<string, LiveObject>;

export async function readLive(
  { api }: ApplyContext,
  { id, type, definedBy }: DesiredObject,
): Promise<KubeObject | undefined> {
  try {
    return await api.get(type, id);
  } catch (error) {
    // The object's CRD, or this version of it, comes with the bundle and is not installed yet.
    if (definedBy && hasStatus(error, 404)) return undefined;
    throw error;
  }
}

/** Returns the live object, and throws if it could not be read. Use this for decisions that must not be a guess. */
export function requireLive(live: LiveObjects, id: ObjectId): KubeObject | undefined {
  const found = live.get(idKey(id));
  if (found instanceof Failure) throw found;
  return found;
}
