import { describeId, groupKind, type KubeObject } from "../../../../schemas/external/object.ts";
import { PARALLEL_REQUESTS } from "../../../../src/apply/context.ts";
import { remainingHealthWork } from "../../../../src/apply/health/remaining.ts";
import { conditionOf, healthOf } from "../../../../src/apply/health/rules.ts";
import { withPodCause } from "../../../../src/apply/pods/diagnosis.ts";
import { LONG_RUNNING, PodReader } from "../../../../src/apply/pods/reader.ts";
import type { ApplyResult } from "../../../../src/apply/result.ts";
import { mapConcurrently } from "../../../../src/base/concurrency.ts";
import { Failure, listSome } from "../../../../src/base/failure.ts";
import { objectsAt, textAt, valueAt } from "../../../../src/base/json.ts";
import { optionalRequest } from "../../../../src/kube/api-error.ts";
import type { Target } from "../../../targets/pool.ts";
import { HEALTH_RECHECK_MS } from "../readiness.ts";
import type { FluxResult } from "./status.ts";

/**
 * Reads the workloads in the inventory of a Kustomization or HelmRelease, and their health. Flux checks only on its
 * interval, which is not often enough for a soak. `objects` is undefined if the Flux object has no inventory.
 */
export async function readWorkloads(
  { api, discovery }: Target,
  fluxObject: KubeObject,
): Promise<{ objects: KubeObject[] | undefined; result: ApplyResult }> {
  const inventory = valueAt(fluxObject, "status", "inventory");
  const found = await mapConcurrently(objectsAt(inventory, "entries"), PARALLEL_REQUESTS, async (entry) => {
    const [namespace = "", name = "", group = "", kind = ""] = textAt(entry, "id")?.split("_") ?? [];
    if (!LONG_RUNNING.includes(groupKind({ group, kind }))) return [];
    const type = await discovery.find(group ? `${group}/v1` : "v1", kind);
    return [
      { id: { namespace, name, group, kind }, live: type && (await api.get(type, { namespace, name })) },
    ];
  });
  const reader = new PodReader(api);
  const unhealthy = await mapConcurrently(found.flat(), PARALLEL_REQUESTS, async ({ id, live }) => {
    if (!live) return [{ live, line: `${describeId(id)} (it is missing)` }];
    const health = healthOf(live);
    if (health.state === "current") return [];
    return [{ live, line: `${describeId(id)} (${await withPodCause(health.message, reader, live)})` }];
  });
  return {
    objects: inventory ? found.flat().flatMap(({ live }) => live ?? []) : undefined,
    result: {
      pending: unhealthy.flat().map(({ line }) => line),
      notes: [],
      remaining: remainingHealthWork(unhealthy.flat().flatMap(({ live }) => live ?? [])),
      awaitsOnlyHealth: true,
    },
  };
}

/** Adds the cause of each unhealthy workload to the message, because Flux names only the object that it waits for. */
export async function withPodCauses(
  fluxResult: FluxResult,
  target: Target,
  fluxObject: KubeObject,
): Promise<FluxResult> {
  const isAboutHealth =
    fluxResult instanceof Failure
      ? fluxResult.reason === "HealthCheckFailed"
      : fluxResult.kind === "waiting" && conditionOf(fluxObject, "Ready")?.status === "Unknown";
  if (!isAboutHealth) return fluxResult;
  const pending = (await optionalRequest(readWorkloads(target, fluxObject)))?.result.pending ?? [];
  const message = [fluxResult.message, ...(pending.length > 0 ? [listSome(pending)] : [])].join("; ");
  return fluxResult instanceof Failure
    ? new Failure(fluxResult.reason, message, fluxResult)
    : { ...fluxResult, message, pollMs: HEALTH_RECHECK_MS };
}
