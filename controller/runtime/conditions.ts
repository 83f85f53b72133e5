import type { Reason } from "../../schemas/api/reasons.ts";
import { type CommonStatus, type Condition, findCondition } from "../../schemas/api/resource.ts";

/** The state from which the conditions Ready, Reconciling and Stalled are derived. */
export type ReadyState =
  | { kind: "ready"; message: string }
  | { kind: "waiting" | "failed" | "stalled"; reason: Reason; message: string };

export interface ConditionState {
  status: Condition["status"];
  reason: Reason;
  message: string;
}

export interface ConditionUpdate extends ConditionState {
  type: string;
}

export const PAUSED = "Paused";
const MAX_MESSAGE_LENGTH = 4096;

/** Always returns Ready. Returns Reconciling and Stalled only while they are true, as kstatus expects. */
function conditionUpdatesFor(outcome: ReadyState): ConditionUpdate[] {
  if (outcome.kind === "ready")
    return [{ type: "Ready", status: "True", reason: "Succeeded", message: outcome.message }];
  const { reason, message } = outcome;
  const ready: ConditionUpdate = { type: "Ready", status: "False", reason, message };
  switch (outcome.kind) {
    case "waiting":
      return [ready, { type: "Reconciling", status: "True", reason: "Progressing", message }];
    case "failed":
      return [
        ready,
        {
          type: "Reconciling",
          status: "True",
          reason: "ProgressingWithRetry",
          message: "the reconcile failed and will be retried",
        },
      ];
    case "stalled":
      return [ready, { type: "Stalled", status: "True", reason, message }];
  }
}

/**
 * A condition keeps its transition time while its status stays the same. Reconciling also gets a new time when its
 * reason or generation changes, so that it shows how long this generation has been failing.
 */
export function toConditions(
  updates: ConditionUpdate[],
  previous: Condition[],
  observedGeneration: number | undefined,
  now: string,
): Condition[] {
  return updates.map((update) => ({
    ...update,
    message:
      update.message.length > MAX_MESSAGE_LENGTH
        ? `${update.message.slice(0, MAX_MESSAGE_LENGTH).replace(/[\uD800-\uDBFF]$/, "")}…`
        : update.message,
    observedGeneration,
    lastTransitionTime:
      previous.find(
        (condition) =>
          condition.type === update.type &&
          condition.status === update.status &&
          (update.type !== "Reconciling" ||
            (condition.reason === update.reason && condition.observedGeneration === observedGeneration)),
      )?.lastTransitionTime ?? now,
  }));
}

/** Sets or removes a reconciler's own conditions. */
export function withConditions(
  conditions: Condition[],
  states: Record<string, ConditionState | undefined>,
  generation: number | undefined,
  now: string,
): Condition[] {
  const updates = Object.entries(states).flatMap(([type, state]) => (state ? [{ type, ...state }] : []));
  return [
    ...conditions.filter(({ type }) => !(type in states)),
    ...toConditions(updates, conditions, generation, now),
  ];
}

/** Returns the conditions after a reconcile: those that sum up its outcome, and then the reconciler's own. */
export function withOutcome(
  outcome: ReadyState,
  conditions: Condition[],
  generation: number | undefined,
  now: string,
): Condition[] {
  const own = conditions.filter(({ type }) => !["Ready", "Reconciling", "Stalled"].includes(type));
  return [...toConditions(conditionUpdatesFor(outcome), conditions, generation, now), ...own];
}

/**
 * Returns the conditions of a suspended resource. The result of the last reconcile is kept, and its generation shows
 * how old it is. A failure that was being retried is replaced, because retries stop during a suspension.
 */
export function suspendedConditions(
  conditions: Condition[],
  generation: number | undefined,
  now: string,
): Condition[] {
  const kept = conditions.filter(({ type }) => type !== "Reconciling");
  const ready = kept.find(({ type }) => type === "Ready");
  const pause = kept.find(({ type }) => type === PAUSED);
  if (ready && conditions.every(({ reason }) => reason !== "ProgressingWithRetry")) return kept;
  const suspended: ConditionUpdate = {
    type: "Ready",
    status: "False",
    reason: pause ? "Paused" : "Suspended",
    message: pause?.message ?? "spec.suspend is true",
  };
  return [
    ...toConditions([suspended], conditions, generation, now),
    ...kept.filter((condition) => condition !== ready),
  ];
}

/** Returns true if the resource is not Ready, unless it is progressing, suspended or paused. */
export function isFailing(status: CommonStatus | undefined): boolean {
  const ready = findCondition(status, "Ready");
  return (
    ready?.status === "False" &&
    findCondition(status, "Reconciling")?.reason !== "Progressing" &&
    !["Progressing", "Suspended", "Paused"].includes(ready.reason)
  );
}
