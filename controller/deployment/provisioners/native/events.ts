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

/** A few events for all that one pass changed, however much that was. */
export function eventsFor(changes: Change[]): ResourceEvent[] {
  return EVENTS.flatMap(([reason, actions]) => {
    const parts = actions.flatMap((action) => {
      const names = changes
        .filter((change) => change.action === action)
        .map(
          ({ id, by }) =>
            describeId(id) + (by ? ` (${action === "repaired" ? "changed by" : "to"} ${by})` : ""),
        );
      return names.length > 0 ? [`${action} ${listSome(names.sort(), 8)}`] : [];
    });
    return parts.length > 0 ? [{ type: "Normal" as const, reason, message: parts.join("; ") }] : [];
  });
}
