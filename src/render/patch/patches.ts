// Applies a deployment's patches to the rendered objects, as Kustomize does. A list of operations is a JSON patch
// (RFC 6902), and an object is a strategic merge patch (`strategic-merge.ts`).

import { applyPatch, type Operation } from "rfc6902";
import type { PatchTarget } from "../../../schemas/api/patch.ts";
import { describeId, groupOf, idOf, type KubeObject } from "../../../schemas/external/object.ts";
import { isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import { textAt } from "../../base/json.ts";
import { type ParsedObject, toObject } from "../../manifest/objects.ts";
import { matcherFor } from "../../manifest/patch-target.ts";
import { ProblemError, type SourceLocation } from "../../manifest/problem.ts";
import type { Document } from "../../manifest/yaml/documents.ts";
import { strategicMerge } from "./strategic-merge.ts";

/** One document of a patch, with its variables replaced. */
export interface ReadPatch extends Document {
  target: PatchTarget | undefined;
}

/**
 * Applies patches in order. Calls `warn` if a target selects no object, and throws a ProblemError for any other
 * problem.
 */
export function applyPatches(
  objects: ParsedObject[],
  patches: ReadPatch[],
  warn: (place: SourceLocation, message: string) => void,
): ParsedObject[] {
  return patches.reduce((current, { value, place, target }) => {
    const invalid = (message: string): ProblemError => new ProblemError("incomplete-object", place, message);
    if (!isJsonObject(value) && !(Array.isArray(value) && target))
      throw invalid("a patch must be an object, or a list of operations with a target");
    const selects = target ? matcherFor(target) : matcherByName(value);
    if (!current.some(({ object }) => selects(object))) {
      if (!target)
        throw invalid(
          "the bundle has no object with this patch's apiVersion, kind and name; fix them, or add a target to the patch",
        );
      warn(place, "this patch's target selects no object");
    }
    return current.flatMap((parsed) => {
      if (!selects(parsed.object)) return [parsed];
      const patched = Array.isArray(value)
        ? jsonPatch(parsed.object, value, invalid)
        : mergePatch(parsed.object, value);
      return patched ? [{ ...parsed, object: toObject(patched, place) }] : [];
    });
  }, objects);
}

function matcherByName(patch: Json): (object: KubeObject) => boolean {
  const name = textAt(patch, "metadata", "name");
  const namespace = textAt(patch, "metadata", "namespace");
  return ({ apiVersion, kind, metadata }) =>
    apiVersion === textAt(patch, "apiVersion") &&
    kind === textAt(patch, "kind") &&
    metadata.name === name &&
    (namespace === undefined || namespace === metadata.namespace);
}

/** The patch's apiVersion, kind, name and namespace only identify an object. They never rename the patched object. */
function mergePatch(
  object: KubeObject,
  { apiVersion, kind, metadata, ...body }: JsonObject,
): JsonObject | undefined {
  const { name, namespace, ...otherMetadata } = isJsonObject(metadata) ? metadata : ({} as JsonObject);
  const group = groupOf(object.apiVersion);
  const isBuiltIn = !group.includes(".") || group === "admissionregistration.k8s.io";
  return strategicMerge(object, { ...body, metadata: otherMetadata }, isBuiltIn ? object.kind : undefined);
}

function jsonPatch(
  object: KubeObject,
  operations: Json[],
  invalid: (message: string) => ProblemError,
): JsonObject {
  const patched = structuredClone(object);
  for (const [index, operation] of operations.entries()) {
    const [op = "", path = "", from = ""] = ["op", "path", "from"].map((field) => textAt(operation, field));
    const isComplete =
      path.startsWith("/") &&
      (["move", "copy"].includes(op)
        ? from.startsWith("/")
        : op === "remove" || (isJsonObject(operation) && "value" in operation));
    // The error messages of rfc6902 are not shown, because they contain values that may be secret.
    if (!isComplete || applyPatch(patched, [operation as unknown as Operation])[0]) {
      throw invalid(
        `operation ${index + 1} (${op} ${path}) does not apply to ${describeId(idOf(object))}; check its op, path and value`,
      );
    }
  }
  return patched;
}
