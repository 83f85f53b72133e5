import { describeId, idOf, type KubeObject } from "../../../schemas/external/object.ts";
import type { InventoryEntry } from "../../../schemas/stored/inventory.ts";
import { Failure, listSome } from "../../base/failure.ts";
import { type ApplyContext, combineFailures } from "../context.ts";
import { hasPods, withPodCause } from "../pods/diagnosis.ts";
import { replaceStuckPod } from "../pods/stuck-pods.ts";
import type { HealthChecker } from "./checker.ts";
import { failureIdsOf, unknownFailureId } from "./prior-failures.ts";
import { findResourceConflicts } from "./resource-conflicts.ts";
import { GENERATION_NOT_OBSERVED, type Health } from "./rules.ts";

/** A message names at most five objects, so the pods of the other objects are not read. */
const MAX_EXPLAINED = 5;

export interface HealthReport {
  unhealthy: KubeObject[];
  /** One line for each unhealthy object. */
  pending: string[];
  notes: string[];
}

/**
 * Reports which applied objects are unhealthy and why. Throws if an object has failed since this content was applied.
 */
export async function reportHealth(
  context: ApplyContext,
  applied: KubeObject[],
  stale: InventoryEntry[],
  checker: HealthChecker,
): Promise<HealthReport> {
  const priorFailures = new Set(context.inventory.state.priorFailures);
  const checked = await Promise.all(applied.map(async (live) => ({ live, health: await checker.of(live) })));
  const findings = checked
    .flatMap(({ live, health }) => (health.state === "current" ? [] : [{ live, health }]))
    .sort((left, right) => rankOf(left) - rankOf(right));
  const unhealthy = findings.map(({ live }) => live);
  const explained = await Promise.all(
    findings.map(async ({ live, health }, index) => {
      const isExplained = index < MAX_EXPLAINED && health !== GENERATION_NOT_OBSERVED;
      const message = isExplained ? await withPodCause(health.message, checker.pods, live) : health.message;
      const hasFailed = health.state === "failed";
      const failureIds = hasFailed
        ? [...failureIdsOf(live, checker.rules), unknownFailureId(idOf(live))]
        : [];
      return failureIds.some((id) => priorFailures.has(id))
        ? { live, message: `since before this revision: ${message}`, hasFailed: false }
        : { live, message, hasFailed };
    }),
  );
  const stuck = await Promise.all(
    unhealthy
      .filter(({ apiVersion, kind }) => apiVersion === "apps/v1" && kind === "StatefulSet")
      .map((statefulSet) => replaceStuckPod(context, checker.pods, statefulSet)),
  );
  const obstacles = [
    ...stuck.filter((note) => note !== undefined),
    ...(unhealthy.length > 0 ? await findResourceConflicts(context, unhealthy, stale) : []),
  ];

  const failures = explained
    .filter(({ hasFailed }) => hasFailed)
    .map(({ live, message }) => ({
      id: idOf(live),
      failure: new Failure("HealthCheckFailed", message),
    }));
  if (failures.length > 0) {
    const { message } = combineFailures(failures, "HealthCheckFailed");
    throw new Failure("HealthCheckFailed", listSome([message, ...obstacles], 3, "; "));
  }
  return {
    unhealthy,
    pending: explained.map(({ live, message }) => `${describeId(idOf(live))} (${message})`),
    notes: [...obstacles, ...checker.notes],
  };
}

/** Ranks the objects so that the most likely root cause comes first. */
function rankOf({ live, health }: { live: KubeObject; health: Health }): number {
  if (health.state === "failed") return 0;
  return hasPods(live) && health !== GENERATION_NOT_OBSERVED ? 1 : 2;
}
