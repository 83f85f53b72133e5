import { randomUUID } from "node:crypto";
import { compareText } from "../../schemas/file-tree.ts";
import { isJsonObject, type Json, type JsonObject } from "../../schemas/json.ts";

const UTF8 = new TextDecoder();

/** `JSON.stringify` that writes bigints as plain numbers. */
export function toJson(value: unknown, indent?: number): string {
  try {
    return JSON.stringify(value, undefined, indent);
  } catch {
    const marker = randomUUID();
    return JSON.stringify(
      value,
      (_key, item: unknown) => (typeof item === "bigint" ? `${marker}${item.toString()}` : item),
      indent,
    ).replaceAll(new RegExp(`"${marker}(-?\\d+)"`, "g"), "$1");
  }
}

/** Serializes with sorted keys, so that equal values produce the same text. */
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

/** Reports whether both values serialize to the same JSON, ignoring the order of keys. */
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

/** Returns the parsed value, or undefined if the text is not JSON. */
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

/** Returns the timestamp at a path, in milliseconds since 1970. */
export function timeAt(root: unknown, ...path: string[]): number | undefined {
  const timeMs = Date.parse(textAt(root, ...path) ?? "");
  return Number.isNaN(timeMs) ? undefined : timeMs;
}

export function objectsAt(root: unknown, ...path: string[]): JsonObject[] {
  const value = valueAt(root, ...path);
  return Array.isArray(value) ? value.filter(isJsonObject) : [];
}

/** Escapes the characters that are valid in a JSON string but that Kubernetes' YAML parser rejects or folds. */
export function escapeForYaml(text: string): string {
  return text.replaceAll(
    /[\u007F-\u009F\u2028\u2029\uFEFF\uFFFE\uFFFF]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** Merges values as Helm does. Maps are merged key by key. Any other value, including null, replaces the old value. */
export function mergeValues(base: JsonObject, change: JsonObject): JsonObject {
  const merged = Object.entries(change).map(([key, value]) => {
    const current = valueAt(base, key);
    return [key, isJsonObject(current) && isJsonObject(value) ? mergeValues(current, value) : value];
  });
  return { ...base, ...(Object.fromEntries(merged) as JsonObject) };
}
