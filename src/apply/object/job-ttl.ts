import { groupKind } from "../../../schemas/external/object.ts";
import { isJsonObject } from "../../../schemas/json.ts";
import { valueAt } from "../../base/json.ts";
import type { DesiredObject } from "../resolve.ts";

/** Whether the object is a Job that the cluster deletes after it has finished. */
export function isExpiringJob({ id, object }: DesiredObject): boolean {
  return groupKind(id) === "Job.batch" && valueAt(object, "spec", "ttlSecondsAfterFinished") !== undefined;
}

/**
 * Removes the TTL until the Job is seen to be complete. Otherwise it could fail and be deleted between two reconciles.
 */
export function withoutTtl(desired: DesiredObject): DesiredObject {
  const { spec } = desired.object;
  const kept = isJsonObject(spec) ? { ...spec, ttlSecondsAfterFinished: undefined } : spec;
  return { ...desired, object: { ...desired.object, spec: kept } };
}
