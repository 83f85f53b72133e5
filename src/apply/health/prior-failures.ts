import { groupKind, idKey, idOf, type KubeObject, type ObjectId } from "../../../schemas/external/object.ts";
import { shortHash } from "../../base/digest.ts";
import { Failure } from "../../base/failure.ts";
import { numberAt, textAt, toJson } from "../../base/json.ts";
import { abortsReconcile } from "../../kube/api-error.ts";
import type { LiveObjects } from "../object/live-objects.ts";
import { isOtherKind } from "../order.ts";
import type { DesiredObject } from "../resolve.ts";
import type { HealthRules } from "./cel-rules.ts";
import { conditionOf, healthOf } from "./rules.ts";

const DEPLOYMENT = "Deployment.apps";
const BUILT_IN_KINDS_THAT_FAIL = [DEPLOYMENT, "Job.batch", "Pod", "PersistentVolumeClaim"];

/**
 * Returns IDs for an object's current failure, so that the same failure is recognised after new content is applied.
 * Times are not compared with our clock, because the target's clock may differ.
 *
 * The IDs are stored in the inventory and include the message of a failed health result. Rewording such a message
 * changes them.
 */
export function failureIdsOf(live: KubeObject, rules: HealthRules): string[] {
  const kind = groupKind(idOf(live));
  const health = healthOf(live, rules.get(kind));
  if (health.state === "current") return [];
  const idFor = (...facts: unknown[]): string => shortHash(toJson([live.metadata.uid, ...facts]));
  if (kind !== DEPLOYMENT || rules.has(kind)) {
    const since = textAt(conditionOf(live, "Stalled"), "lastTransitionTime");
    const observed = numberAt(live, "status", "observedGeneration");
    return health.state === "failed" ? [idFor(health.message, since, observed)] : [];
  }
  // Two IDs are needed. The Progressing condition stays after the template changes, and a rollout that was already
  // stuck may exceed its deadline only later.
  const progress = conditionOf(live, "Progressing");
  const rollout = live.metadata.annotations?.["deployment.kubernetes.io/revision"];
  return [
    ...(progress?.reason === "ProgressDeadlineExceeded"
      ? [idFor(progress.lastUpdateTime, progress.message)]
      : []),
    ...(rollout ? [idFor(rollout)] : []),
  ];
}

/** Stands for any failure of an object whose read timed out. Such a failure waits for `spec.timeout` before it counts. */
export function unknownFailureId(id: ObjectId): string {
  return shortHash(idKey(id));
}

/** Returns the failures that exist before new content is applied, so that they are not attributed to that content. */
export function findPriorFailures(
  objects: DesiredObject[],
  live: LiveObjects,
  rules: HealthRules,
): string[] | undefined {
  const ids = objects.flatMap(({ id }) => {
    const found = live.get(idKey(id));
    const mayFail =
      BUILT_IN_KINDS_THAT_FAIL.includes(groupKind(id)) || isOtherKind(id) || rules.has(groupKind(id));
    if (!mayFail || !found) return [];
    if (found instanceof Failure) return abortsReconcile(found) ? [unknownFailureId(id)] : [];
    return failureIdsOf(found, rules);
  });
  return ids.length > 0 ? ids : undefined;
}
