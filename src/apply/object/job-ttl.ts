import { groupKind } from "../../../schemas/external/object.ts";
import { isJsonObject } from "../../../schemas/json.ts";
import { valueAt } from "../../base/json.ts";
import type { DesiredObject } from "../resolve.ts";

/** A Job that the cluster deletes once it has ended. */
export function isExpiringJob({ id, object }: DesiredObject): boolean {
  return groupKind(id) === "Job.batch" && valueAt(object, "spec", "ttlSecondsAfterFinished") !== undefined;
}

/** The TTL is held back until the Job is seen to be complete. With it, a Job could fail and vanish between two looks. */
export function withoutTtl(wanted: DesiredObject): DesiredObject {
  const { spec } = wanted.object;
  const kept = isJsonObject(spec) ? { ...spec, ttlSecondsAfterFinished: undefined } : spec;
  return { ...wanted, object: { ...wanted.object, spec: kept } };
}
