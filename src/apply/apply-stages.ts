import { idKey } from "../../schemas/external/object.ts";
import { backoffMs, mapConcurrently, sleep } from "../base/concurrency.ts";
import { hasStatus, isAbsent } from "../kube/api-error.ts";
import type { KubeApi } from "../kube/client.ts";
import { CRD } from "../kube/resource-types.ts";
import { type ApplyContext, asObjectFailure, type ObjectFailure, PARALLEL_REQUESTS } from "./context.ts";
import { HealthChecker } from "./health/checker.ts";
import { healthOf } from "./health/rules.ts";
import { applyObject } from "./object/apply-object.ts";
import type { ObjectStep } from "./object/plan-object.ts";
import { inGroups } from "./order.ts";
import { kindNotServed } from "./resolve.ts";

/**
 * Applies the waves in order, and each wave stage by stage. While an earlier wave is unhealthy or an object is
 * rejected, later objects get no new content: a DaemonSet must not roll out without its ConfigMap. Their drift is still
 * repaired.
 *
 * Objects whose key is in `done` are skipped. Each object that needs no further write is added to it.
 */
export async function applyInStages(
  context: ApplyContext,
  steps: ObjectStep[],
  checker: HealthChecker,
  done = new Set<string>(),
): Promise<ObjectFailure[]> {
  const failures: ObjectFailure[] = [];
  const established = new Map<string, Promise<void>>();
  const waitsForEarlierWave = async (current: number): Promise<boolean> => {
    for (const { desired } of steps.filter(({ wave }) => wave < current && wave > -Infinity)) {
      const live = context.live.get(idKey(desired.id));
      if (!done.has(idKey(desired.id)) || (live && (await checker.of(live)).state !== "current")) return true;
    }
    return false;
  };
  const apply = async (step: ObjectStep): Promise<ObjectFailure[]> => {
    const { id, type, definedBy } = step.desired;
    try {
      if (definedBy && !step.live) {
        if (!established.has(definedBy)) established.set(definedBy, untilEstablished(context.api, definedBy));
        await established.get(definedBy);
      }
      const live = await applyObject(context, step);
      if (live) context.live.set(idKey(id), live);
      done.add(idKey(id));
      return [];
    } catch (error) {
      if (!hasStatus(error, 404) || isAbsent(error)) return [asObjectFailure(id, error)];
      context.discovery.forget(type.apiVersion);
      return [{ id, failure: kindNotServed(type) }];
    }
  };
  for (const group of inGroups(steps, ({ wave }) => wave).flatMap((wave) =>
    inGroups(wave, ({ stage }) => stage),
  )) {
    const isBlocked = !failures.every(isTransient) || (await waitsForEarlierWave(group[0]?.wave ?? 0));
    const due = group.filter(
      ({ desired, isApplied }) => !done.has(idKey(desired.id)) && (isApplied || !isBlocked),
    );
    failures.push(...(await mapConcurrently(due, PARALLEL_REQUESTS, apply)).flat());
  }
  return failures;
}

/**
 * Runs only the steps whose content is already applied. An object that cannot be repaired is left for a later
 * reconcile.
 */
export async function repairInStages(context: ApplyContext, steps: ObjectStep[]): Promise<void> {
  const repairs = steps.filter(({ isApplied }) => isApplied);
  if (repairs.length === 0) return;
  await applyInStages(
    context,
    repairs,
    new HealthChecker(
      context,
      repairs.map(({ desired }) => desired),
    ),
  );
  await context.inventory.save();
}

/**
 * Whether a later stage of the same bundle may fix the failure, by installing the webhook's backend or the operator
 * that defines the kind. The text "failed calling webhook" comes from the API server.
 */
function isTransient({ failure }: ObjectFailure): boolean {
  return failure.reason === "KindNotServed" || failure.message.includes("failed calling webhook");
}

/**
 * Waits briefly for a CRD to be established, which usually takes milliseconds. With several API servers it takes five
 * seconds, and the next reconcile covers that case.
 */
async function untilEstablished(api: KubeApi, name: string): Promise<void> {
  for (let attempt = 1; attempt <= 6; attempt++) {
    const crd = await api.get(CRD, { name });
    if (!crd || healthOf(crd).state !== "progressing") return;
    await sleep(backoffMs(attempt, 25, 500), api.signal);
  }
}
