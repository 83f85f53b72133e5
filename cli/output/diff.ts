import { structuredPatch } from "diff";
import { describeId } from "../../schemas/external/object.ts";
import type { Json } from "../../schemas/json.ts";
import { toJson } from "../../src/base/json.ts";
import type { ChangeKind, FieldChange, ObjectChange } from "../../src/manifest/diff.ts";

export const SIGNS: Record<ChangeKind, string> = { added: "+", removed: "-", changed: "~" };

/**
 * With more changed lines than this, a text is shown in full, because finding the shortest diff takes
 * quadratic time.
 */
const MAX_EDITS = 2000;

export function formatObjectChange(change: ObjectChange): string {
  return [
    `${SIGNS[change.change]} ${describeId(change)}`,
    ...[...formatAdoption(change), ...change.fields.flatMap(formatField)].map((line) => `    ${line}`),
  ].join("\n");
}

function formatAdoption({ adoption }: ObjectChange): string[] {
  if (!adoption) return [];
  const resets = adoption.resets.map((path) => `${path}: removed, or back to its default`);
  return ["adopted", ...resets];
}

function formatField({ path, before, after }: FieldChange): string[] {
  if (typeof before === "string" && typeof after === "string" && (before + after).includes("\n")) {
    const patch = structuredPatch("", "", before, after, "", "", { context: 2, maxEditLength: MAX_EDITS });
    if (patch)
      return [
        `${path}:`,
        ...patch.hunks.flatMap(({ newStart, lines }) => [
          `  @@ line ${newStart}`,
          ...lines.map((line) => `  ${line}`),
        ]),
      ];
  }
  const show = (value: Json | undefined): string => (value === undefined ? "(absent)" : toJson(value));
  return [`${path}: ${show(before)} -> ${show(after)}`];
}
