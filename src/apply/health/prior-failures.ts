import { groupKind, idKey, idOf, type KubeObject } from "../../../schemas/external/object.ts";
import { shortHash } from "../../base/digest.ts";
import { Failure } from "../../base/failure.ts";
import { numberAt, textAt, toJson } from "../../base/json.ts";
import type { LiveObjects } from "../object/live-objects.ts";
import { isOtherKind } from "../order.ts";
import type { DesiredObject } from "../resolve.ts";
import type { HealthRules } from "./cel-rules.ts";
import { conditionOf, healthOf } from "./rules.ts";

const DEPLOYMENT = "Deployment.apps";
const BUILT_IN_KINDS_THAT_FAIL = [DEPLOYMENT, "Job.batch", "Pod", "PersistentVolumeClaim"];

/**
 * Identifies what is wrong with an object, so that the same failure is recognised under later content. No clock is
 * compared, since the controller and the target may not agree on the time.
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
  // The condition outlives a change of the template. And a rollout that was already stuck may reach its deadline later.
  const progress = conditionOf(live, "Progressing");
  const rollout = live.metadata.annotations?.["deployment.kubernetes.io/revision"];
  return [
    ...(progress?.reason === "ProgressDeadlineExceeded"
      ? [idFor(progress.lastUpdateTime, progress.message)]
      : []),
    ...(rollout ? [idFor(rollout)] : []),
  ];
}

/** What is wrong in the cluster before new content is applied. The new content is not to blame for it. */
export function findPriorFailures(
  objects: DesiredObject[],
  live: LiveObjects,
  rules: HealthRules,
): string[] | undefined {
  const ids = objects.flatMap(({ id }) => {
    const found = live.get(idKey(id));
    const mayFail =
      BUILT_IN_KINDS_THAT_FAIL.includes(groupKind(id)) || isOtherKind(id) || rules.has(groupKind(id));
    return mayFail && found && !(found instanceof Failure) ? failureIdsOf(found, rules) : [];
  });
  return ids.length > 0 ? ids : undefined;
}
