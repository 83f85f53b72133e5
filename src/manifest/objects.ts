import { describeId, idKey, idOf, type KubeObject } from "../../schemas/external/object.ts";
import { isJsonObject, type Json, type JsonObject } from "../../schemas/json.ts";
import { textAt, valueAt } from "../base/json.ts";
import { collecting, formatLocation, type Problem, ProblemError, type SourceLocation } from "./problem.ts";
import { type ParseContext, readDocuments } from "./yaml/documents.ts";

export interface ParsedObject {
  object: KubeObject;
  place: SourceLocation;
}

/** The objects of one file, with lists flattened. What is wrong goes to `reading.problems`. */
export function readObjects(file: string, bytes: Uint8Array, reading: ParseContext): ParsedObject[] {
  return readDocuments(file, bytes, reading).flatMap(({ value, place }) =>
    flatten(value).flatMap((item) => {
      const object = collecting(reading.problems, () => toObject(item, place, reading.keepsPlaceholders));
      return object ? [{ object, place }] : [];
    }),
  );
}

function flatten(value: Json): Json[] {
  const kind = textAt(value, "kind") ?? "";
  const items = valueAt(value, "items");
  const isList = Array.isArray(items) || textAt(value, "metadata", "name") === undefined;
  if (!kind.endsWith("List") || !isList || !(Array.isArray(items) || items === null)) return [value];
  // The items of a typed list, as an API server returns it, leave their type to the list.
  const implied = kind === "List" ? {} : { apiVersion: textAt(value, "apiVersion"), kind: kind.slice(0, -4) };
  return (items ?? []).flatMap((item) => flatten(isJsonObject(item) ? { ...implied, ...item } : item));
}

export function toObject(value: Json, place: SourceLocation, keepsPlaceholders = false): KubeObject {
  const refuse = (message: string): ProblemError => new ProblemError("incomplete-object", place, message);
  if (!isJsonObject(value) || (value.apiVersion === undefined && value.kind === undefined)) {
    throw refuse(
      "this is not a Kubernetes object: it has no apiVersion and kind; add them, or list the file in .bundleignore",
    );
  }
  const kind = textAt(value, "kind") || "object";
  for (const path of [["apiVersion"], ["kind"], ["metadata", "name"]]) {
    if (textAt(value, ...path)) continue;
    const found = valueAt(value, ...path) ?? "";
    if (found !== "") throw refuse(`${path.join(".")} of this ${kind} is not a string; put it in quotes`);
    const generated = path.length > 1 && valueAt(value, "metadata", "generateName") !== undefined;
    throw refuse(
      `this ${kind} has no ${path.join(".")}; add one${generated ? ", as generateName cannot be applied" : ""}`,
    );
  }
  const isSettled = (field: Json | undefined): boolean =>
    !(keepsPlaceholders && typeof field === "string" && field.includes("${"));
  if (
    isSettled(value.apiVersion) &&
    !/^([a-z0-9][a-z0-9.-]*\/)?[a-zA-Z0-9][a-zA-Z0-9-]*$/.test(value.apiVersion as string)
  ) {
    throw refuse(`the apiVersion of this ${kind} must be a version or group/version, such as apps/v1`);
  }
  const problem = metadataProblem(
    Object.fromEntries(Object.entries(value.metadata as JsonObject).filter(([, field]) => isSettled(field))),
  );
  if (problem) throw refuse(`in this ${kind}, ${problem}`);
  return value as KubeObject;
}

function metadataProblem(metadata: JsonObject): string | undefined {
  for (const field of ["name", "namespace"]) {
    const value = metadata[field] ?? "";
    if (typeof value !== "string") return `metadata.${field} is not a string; put it in quotes`;
    if (/[/%]|^\.\.?$/.test(value)) return `metadata.${field} may not be "." or "..", or hold "/" or "%"`;
  }
  for (const field of ["labels", "annotations"]) {
    const entries = metadata[field] ?? {};
    if (!isJsonObject(entries)) return `metadata.${field} must be a mapping`;
    const untyped = Object.keys(entries).find((key) => typeof (entries[key] ?? "") !== "string");
    if (untyped) return `metadata.${field}["${untyped}"] is not a string; put it in quotes`;
  }
  return undefined;
}

/** Where `mayRepeat` allows it for two files, it is only a warning. */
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
