import { groupKind, idOf, type KubeObject } from "../../../schemas/external/object.ts";
import { mapConcurrently } from "../../base/concurrency.ts";
import { shortHash } from "../../base/digest.ts";
import { numberAt, textAt, toJson } from "../../base/json.ts";
import { unlessRefused } from "../../kube/api-error.ts";
import { type ApplyContext, PARALLEL_REQUESTS } from "../context.ts";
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
export async function readPriorFailures(
  { api, inventory }: ApplyContext,
  wanted: DesiredObject[],
  rules: HealthRules,
): Promise<string[] | undefined> {
  const candidates = wanted.filter(
    ({ id, definedBy }) =>
      (BUILT_IN_KINDS_THAT_FAIL.includes(groupKind(id)) || isOtherKind(id) || rules.has(groupKind(id))) &&
      (!definedBy || inventory.get(id)?.uid),
  );
  const found = await mapConcurrently(candidates, PARALLEL_REQUESTS, async ({ type, id }) => {
    const live = await unlessRefused(api.get(type, id));
    return live ? failureIdsOf(live, rules) : [];
  });
  return found.some((ids) => ids.length > 0) ? found.flat() : undefined;
}
