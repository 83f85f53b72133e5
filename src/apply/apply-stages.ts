import { idKey } from "../../schemas/external/object.ts";
import { backoffMs, mapConcurrently, sleep } from "../base/concurrency.ts";
import { hasStatus, isAbsent } from "../kube/api-error.ts";
import type { KubeApi } from "../kube/client.ts";
import { CRD } from "../kube/resource-types.ts";
import { type ApplyContext, asObjectFailure, type ObjectFailure, PARALLEL_REQUESTS } from "./context.ts";
import type { HealthChecker } from "./health/checker.ts";
import { healthOf } from "./health/rules.ts";
import { applyObject } from "./object/apply-object.ts";
import { inGroups, stageOf, waveOf } from "./order.ts";
import { type DesiredObject, kindNotServed } from "./resolve.ts";

export interface Applied {
  /** The keys of the objects that are as they should be. Those that are still ours to look after are in `session.live`. */
  done: Set<string>;
  failures: ObjectFailure[];
}

/**
 * Applies wave by wave, and each stage by stage. While an earlier wave is not healthy or an object is refused, what
 * follows gets no new content: a DaemonSet must not roll without its ConfigMap. It is still repaired.
 */
export async function applyInStages(
  context: ApplyContext,
  wanted: DesiredObject[],
  checker: HealthChecker,
): Promise<Applied> {
  const { done, failures }: Applied = { done: new Set<string>(), failures: [] };
  const established = new Map<string, Promise<void>>();
  const isBehind = async (wave: number): Promise<boolean> => {
    for (const item of wanted.filter((other) => waveOf(other) < wave && waveOf(other) > -Infinity)) {
      const live = context.live.get(idKey(item.id));
      if (!done.has(idKey(item.id)) || (live && (await checker.of(live)).state !== "current")) return true;
    }
    return false;
  };
  for (const stage of inGroups(wanted, waveOf).flatMap((wave) => inGroups(wave, ({ id }) => stageOf(id)))) {
    const isHeld =
      failures.some((failure) => !isTransient(failure)) ||
      (await isBehind(waveOf(stage[0] as DesiredObject)));
    const due = stage.filter(({ id, hash }) => !isHeld || context.inventory.get(id)?.hash === hash);
    const results = await mapConcurrently(due, PARALLEL_REQUESTS, async (item) => {
      try {
        if (item.definedBy) {
          if (!established.has(item.definedBy))
            established.set(item.definedBy, untilEstablished(context.api, item.definedBy));
          await established.get(item.definedBy);
        }
        const live = await applyObject(context, item);
        if (live) context.live.set(idKey(item.id), live);
        done.add(idKey(item.id));
        return [];
      } catch (error) {
        if (!hasStatus(error, 404) || isAbsent(error)) return [asObjectFailure(item.id, error)];
        context.discovery.forget(item.type.apiVersion);
        return [{ id: item.id, failure: kindNotServed(item.type) }];
      }
    });
    failures.push(...results.flat());
  }
  return { done, failures };
}

/** The webhook's backend, or the operator that defines the kind, may be in a later stage of this very bundle. */
function isTransient({ failure }: ObjectFailure): boolean {
  return failure.reason === "KindNotServed" || failure.message.includes("failed calling webhook");
}

/** That takes milliseconds, or five seconds where there are several API servers; the retry covers the latter. */
async function untilEstablished(api: KubeApi, name: string): Promise<void> {
  for (let attempt = 1; attempt <= 6; attempt++) {
    const crd = await api.get(CRD, { name });
    if (!crd || healthOf(crd).state !== "progressing") return;
    await sleep(backoffMs(attempt, 25, 500), api.signal);
  }
}
