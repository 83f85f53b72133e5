import { randomUUID } from "node:crypto";
import { compareText } from "../../schemas/file-tree.ts";
import { isJsonObject, type Json, type JsonObject } from "../../schemas/json.ts";

const UTF8 = new TextDecoder();

/** `JSON.stringify` that writes bigints as plain numbers. */
export function toJson(value: unknown, indent?: number): string {
  try {
    return JSON.stringify(value, undefined, indent);
  } catch {
    const mark = randomUUID();
    return JSON.stringify(
      value,
      (_key, item: unknown) => (typeof item === "bigint" ? `${mark}${item.toString()}` : item),
      indent,
    ).replaceAll(new RegExp(`"${mark}(-?\\d+)"`, "g"), "$1");
  }
}

/** The same text for equal values, whatever the order of their keys. */
export function toCanonicalJson(value: unknown): string {
  return toJson(withSortedKeys(value));
}

function withSortedKeys(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withSortedKeys);
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(
    Object.keys(value)
      .sort(compareText)
      .map((key) => [key, withSortedKeys(value[key])]),
  );
}

/** Whether both would be sent as the same JSON, whatever the order of their keys. */
export function isSameJson(left: unknown, right: unknown): boolean {
  if (left === right) return true;
  if (Array.isArray(left) && Array.isArray(right))
    return (
      left.length === right.length &&
      left.every((item, index) => isSameJson(item ?? null, right[index] ?? null))
    );
  if (isJsonObject(left) && isJsonObject(right))
    return (
      Object.keys(left).every((key) => isSameJson(left[key], ownValue(right, key))) &&
      Object.keys(right).every((key) => Object.hasOwn(left, key) || right[key] === undefined)
    );
  return typeof left !== "object" && typeof right !== "object" && toJson(left) === toJson(right);
}

function ownValue(object: JsonObject, key: string): Json | undefined {
  return Object.hasOwn(object, key) ? object[key] : undefined;
}

/** The parsed value, or undefined if the text is not JSON. */
export function tryParseJson(text: Uint8Array | string): unknown {
  try {
    return JSON.parse(typeof text === "string" ? text : UTF8.decode(text));
  } catch {
    return undefined;
  }
}

export function valueAt(root: unknown, ...path: string[]): Json | undefined {
  let value = root as Json | undefined;
  for (const key of path) value = isJsonObject(value) ? ownValue(value, key) : undefined;
  return value;
}

export function textAt(root: unknown, ...path: string[]): string | undefined {
  const value = valueAt(root, ...path);
  return typeof value === "string" ? value : undefined;
}

export function numberAt(root: unknown, ...path: string[]): number | undefined {
  const value = valueAt(root, ...path);
  return typeof value === "number" ? value : undefined;
}

/** A timestamp, in milliseconds. */
export function timeAt(root: unknown, ...path: string[]): number | undefined {
  const timeMs = Date.parse(textAt(root, ...path) ?? "");
  return Number.isNaN(timeMs) ? undefined : timeMs;
}

export function objectsAt(root: unknown, ...path: string[]): JsonObject[] {
  const value = valueAt(root, ...path);
  return Array.isArray(value) ? value.filter(isJsonObject) : [];
}

/** Escapes the characters that JSON allows in a double-quoted string and Kubernetes' YAML parser refuses or folds. */
export function escapeForYaml(text: string): string {
  return text.replaceAll(
    /[\u007F-\u009F\u2028\u2029\uFEFF\uFFFE\uFFFF]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** As Helm merges values: mappings key by key, and anything else, a null too, replaces what was there. */
export function mergeValues(base: JsonObject, change: JsonObject): JsonObject {
  const merged = Object.entries(change).map(([key, value]) => {
    const present = valueAt(base, key);
    return [key, isJsonObject(present) && isJsonObject(value) ? mergeValues(present, value) : value];
  });
  return { ...base, ...(Object.fromEntries(merged) as JsonObject) };
}
