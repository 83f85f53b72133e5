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

/** Applies patches in order. Each gets a warning if its target selects nothing, and any other fault is thrown as a ProblemError. */
export function applyPatches(
  objects: ParsedObject[],
  patches: ReadPatch[],
  warn: (place: SourceLocation, message: string) => void,
): ParsedObject[] {
  return patches.reduce((present, { value, place, target }) => {
    const refuse = (message: string): ProblemError => new ProblemError("incomplete-object", place, message);
    if (!isJsonObject(value) && !(Array.isArray(value) && target))
      throw refuse("a patch is an object, or else a list of operations with a target");
    const selects = target ? matcherFor(target) : namedBy(value);
    if (!present.some(({ object }) => selects(object))) {
      if (!target)
        throw refuse(
          "the bundle has no object of this patch's apiVersion, kind and name; mend them, or give a target",
        );
      warn(place, "this patch's target selects no object");
    }
    return present.flatMap((placed) => {
      if (!selects(placed.object)) return [placed];
      const patched = Array.isArray(value)
        ? jsonPatch(placed.object, value, refuse)
        : mergePatch(placed.object, value);
      return patched ? [{ ...placed, object: toObject(patched, place) }] : [];
    });
  }, objects);
}

function namedBy(patch: Json): (object: KubeObject) => boolean {
  const [name, namespace] = [textAt(patch, "metadata", "name"), textAt(patch, "metadata", "namespace")];
  return ({ apiVersion, kind, metadata }) =>
    apiVersion === textAt(patch, "apiVersion") &&
    kind === textAt(patch, "kind") &&
    metadata.name === name &&
    (namespace === undefined || namespace === metadata.namespace);
}

/** The patch's own type and name only say what it is for, and do not rename what a target selects. */
function mergePatch(
  object: KubeObject,
  { apiVersion, kind, metadata, ...body }: JsonObject,
): JsonObject | undefined {
  const { name, namespace, ...marks } = isJsonObject(metadata) ? metadata : ({} as JsonObject);
  const group = groupOf(object.apiVersion);
  const isBuiltIn = !group.includes(".") || group === "admissionregistration.k8s.io";
  return strategicMerge(object, { ...body, metadata: marks }, isBuiltIn ? object.kind : undefined);
}

function jsonPatch(
  object: KubeObject,
  operations: Json[],
  refuse: (message: string) => ProblemError,
): JsonObject {
  const patched = structuredClone(object);
  for (const [index, operation] of operations.entries()) {
    const [op = "", path = "", from = ""] = ["op", "path", "from"].map((field) => textAt(operation, field));
    const isWhole =
      path.startsWith("/") &&
      (["move", "copy"].includes(op)
        ? from.startsWith("/")
        : op === "remove" || (isJsonObject(operation) && "value" in operation));
    // The library's own messages hold values, which may be secret.
    if (!isWhole || applyPatch(patched, [operation as unknown as Operation])[0]) {
      throw refuse(
        `operation ${index + 1} (${op} ${path}) does not apply to ${describeId(idOf(object))}; check its op, path and value`,
      );
    }
  }
  return patched;
}
