import type { PatchTarget } from "../../schemas/api/patch.ts";
import { idOf, type KubeObject } from "../../schemas/external/object.ts";
import { compilePattern } from "../base/regexp.ts";
import { parseSelector } from "./selector.ts";

/** Selects objects as the target of a kustomization's patch does. */
export function matcherFor({
  labelSelector = "",
  annotationSelector = "",
  ...patterns
}: PatchTarget): (object: KubeObject) => boolean {
  const [hasLabels, hasAnnotations] = [parseSelector(labelSelector), parseSelector(annotationSelector)];
  const tests = Object.entries(patterns)
    .filter(([, pattern]) => pattern)
    .map(([field, pattern]) => ({
      field: field as keyof typeof patterns,
      fits: compilePattern(`^(?:${pattern})$`, `a target's ${field}`),
    }));
  return (object) => {
    const facts = { ...idOf(object), version: object.apiVersion.replace(/.*\//, "") };
    return (
      tests.every(({ field, fits }) => fits(facts[field])) &&
      hasLabels(object.metadata.labels) &&
      hasAnnotations(object.metadata.annotations)
    );
  };
}
