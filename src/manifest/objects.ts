// This folder reads a bundle's files without running any program. `classify.ts` sorts the files into plain
// manifests, charts and kustomizations, `bundlefile.ts` reads the Bundlefile, `yaml/` parses documents, and this
// file checks that each document is a Kubernetes object. Errors are collected as Problems (`problem.ts`), so that
// one run reports all of them.

import { describeId, idKey, idOf, type KubeObject } from "../../schemas/external/object.ts";
import { isJsonObject, type Json, type JsonObject } from "../../schemas/json.ts";
import { textAt, valueAt } from "../base/json.ts";
import { collecting, formatLocation, type Problem, ProblemError, type SourceLocation } from "./problem.ts";
import { type ParseContext, readDocuments } from "./yaml/documents.ts";

export interface ParsedObject {
  object: KubeObject;
  place: SourceLocation;
}

/** Returns the objects of one file, with Lists flattened. Errors and warnings are added to `context.problems`. */
export function readObjects(file: string, bytes: Uint8Array, context: ParseContext): ParsedObject[] {
  return readDocuments(file, bytes, context).flatMap(({ value, place }) =>
    flatten(value).flatMap((item) => {
      const object = collecting(context.problems, () => toObject(item, place, context.keepsPlaceholders));
      return object ? [{ object, place }] : [];
    }),
  );
}

function flatten(value: Json): Json[] {
  const kind = textAt(value, "kind") ?? "";
  const items = valueAt(value, "items");
  const isList = Array.isArray(items) || textAt(value, "metadata", "name") === undefined;
  if (!kind.endsWith("List") || !isList || !(Array.isArray(items) || items === null)) return [value];
  // In a typed list from an API server, such as a PodList, the items have no apiVersion and kind of their own.
  const implied = kind === "List" ? {} : { apiVersion: textAt(value, "apiVersion"), kind: kind.slice(0, -4) };
  return (items ?? []).flatMap((item) => flatten(isJsonObject(item) ? { ...implied, ...item } : item));
}

export function toObject(value: Json, place: SourceLocation, keepsPlaceholders = false): KubeObject {
  const invalid = (message: string): ProblemError => new ProblemError("incomplete-object", place, message);
  if (!isJsonObject(value) || (value.apiVersion === undefined && value.kind === undefined)) {
    throw invalid(
      "this is not a Kubernetes object: it has no apiVersion and kind; add them, or list the file in .bundleignore",
    );
  }
  const kind = textAt(value, "kind") || "object";
  for (const path of [["apiVersion"], ["kind"], ["metadata", "name"]]) {
    if (textAt(value, ...path)) continue;
    const found = valueAt(value, ...path) ?? "";
    if (found !== "") throw invalid(`${path.join(".")} of this ${kind} is not a string; put it in quotes`);
    const generated = path.length > 1 && valueAt(value, "metadata", "generateName") !== undefined;
    throw invalid(
      `this ${kind} has no ${path.join(".")}; add one${generated ? ", because an object with only generateName cannot be applied" : ""}`,
    );
  }
  const isResolved = (field: Json | undefined): boolean =>
    !(keepsPlaceholders && typeof field === "string" && field.includes("${"));
  if (
    isResolved(value.apiVersion) &&
    !/^([a-z0-9][a-z0-9.-]*\/)?[a-zA-Z0-9][a-zA-Z0-9-]*$/.test(value.apiVersion as string)
  ) {
    throw invalid(`the apiVersion of this ${kind} must be a version or group/version, such as apps/v1`);
  }
  const problem = metadataProblem(
    Object.fromEntries(Object.entries(value.metadata as JsonObject).filter(([, field]) => isResolved(field))),
  );
  if (problem) throw invalid(`in this ${kind}, ${problem}`);
  return value as KubeObject;
}

function metadataProblem(metadata: JsonObject): string | undefined {
  for (const field of ["name", "namespace"]) {
    const value = metadata[field] ?? "";
    if (typeof value !== "string") return `metadata.${field} is not a string; put it in quotes`;
    if (/[/%]|^\.\.?$/.test(value)) return `metadata.${field} may not be "." or "..", or contain "/" or "%"`;
  }
  for (const field of ["labels", "annotations"]) {
    const entries = metadata[field] ?? {};
    if (!isJsonObject(entries)) return `metadata.${field} must be a mapping`;
    const nonString = Object.keys(entries).find((key) => typeof (entries[key] ?? "") !== "string");
    if (nonString) return `metadata.${field}["${nonString}"] is not a string; put it in quotes`;
  }
  return undefined;
}

/** Reports objects that are defined twice. If `mayRepeat` returns true for the two files, this is only a warning. */
export function findRepeatedObjects(
  objects: ParsedObject[],
  mayRepeat: (one: string, other: string) => boolean = () => false,
): Problem[] {
  const places = new Map<string, SourceLocation>();
  return objects.flatMap(({ object, place }): Problem[] => {
    const id = idOf(object);
    const first = places.get(idKey(id));
    places.set(idKey(id), first ?? place);
    if (!first) return [];
    const message = `${describeId(id)} is also defined at ${formatLocation(first)}; remove or rename one of them`;
    return [
      {
        severity: mayRepeat(first.file, place.file) ? "warning" : "error",
        rule: "duplicate-object",
        ...place,
        message,
      },
    ];
  });
}
