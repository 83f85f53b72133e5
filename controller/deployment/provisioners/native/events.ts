import { describeId } from "../../../../schemas/external/object.ts";
import type { Change } from "../../../../src/apply/context.ts";
import { listSome } from "../../../../src/base/failure.ts";
import type { ResourceEvent } from "../../../runtime/events.ts";

const EVENTS: [ResourceEvent["reason"], Change["action"][]][] = [
  ["Applied", ["created", "updated", "adopted"]],
  ["DriftRepaired", ["repaired"]],
  ["HandedOver", ["handed over"]],
  ["Pruned", ["deleted", "released"]],
];

/** Summarises the changes of one reconcile in a few Events, however many objects changed. */
export function eventsFor(changes: Change[]): ResourceEvent[] {
  return EVENTS.flatMap(([reason, actions]) => {
    const phrases = actions.flatMap((action) => {
      const names = changes
        .filter((change) => change.action === action)
        .map(
          ({ id, by }) =>
            describeId(id) + (by ? ` (${action === "repaired" ? "changed by" : "to"} ${by})` : ""),
        );
      return names.length > 0 ? [`${action} ${listSome(names.sort(), 8)}`] : [];
    });
    return phrases.length > 0 ? [{ type: "Normal" as const, reason, message: phrases.join("; ") }] : [];
  });
}
