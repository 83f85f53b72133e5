import type { PatchTarget } from "../../schemas/api/patch.ts";
import { idOf, type KubeObject } from "../../schemas/external/object.ts";
import { compilePattern } from "../base/regexp.ts";
import { parseSelector } from "./selector.ts";

/** Returns a function that matches objects in the same way as the `target` of a Kustomize patch. */
export function matcherFor({
  labelSelector = "",
  annotationSelector = "",
  ...patterns
}: PatchTarget): (object: KubeObject) => boolean {
  const hasLabels = parseSelector(labelSelector);
  const hasAnnotations = parseSelector(annotationSelector);
  const tests = Object.entries(patterns)
    .filter(([, pattern]) => pattern)
    .map(([field, pattern]) => ({
      field: field as keyof typeof patterns,
      matches: compilePattern(`^(?:${pattern})$`, `a target's ${field}`),
    }));
  return (object) => {
    const identity = { ...idOf(object), version: object.apiVersion.replace(/.*\//, "") };
    return (
      tests.every(({ field, matches }) => matches(identity[field])) &&
      hasLabels(object.metadata.labels) &&
      hasAnnotations(object.metadata.annotations)
    );
  };
}
