import { isJsonObject, type Json } from "../../../schemas/json.ts";
import { DEFAULT_LIMITS } from "../../../schemas/limits.ts";
import type { VariableType } from "../../../schemas/stored/bundlefile.ts";
import { toJson } from "../../base/json.ts";
import { newParseContext, readDocuments } from "../../manifest/yaml/documents.ts";
import { resolvePlainScalar } from "../../manifest/yaml/scalar.ts";

/** Returns the text that replaces a placeholder inside a longer string. */
export function toText(value: Json): string {
  return typeof value === "string" ? value : toJson(value);
}

export function typeOf(value: Json): VariableType {
  if (typeof value === "number") return Number.isInteger(value) ? "integer" : "number";
  if (typeof value === "bigint") return "integer";
  if (typeof value === "boolean") return "boolean";
  return Array.isArray(value) ? "array" : isJsonObject(value) ? "object" : "string";
}

/**
 * Parses the text as if it were an unquoted YAML value. The result is always a single value, so it cannot add keys.
 */
export function readAsYaml(text: string): Json {
  if (/^\s*[[{"']/.test(text)) {
    const context = newParseContext(DEFAULT_LIMITS);
    const documents = readDocuments("a value", Buffer.from(`- ${text}`), context);
    const [items] = documents.map(({ value }) => value);
    const isSingleValue = documents.length === 1 && Array.isArray(items) && items.length === 1;
    // Quoted text that is followed by a colon would be parsed as a mapping, so it stays text.
    return isSingleValue && (typeof items[0] === "string" || /^\s*[[{]/.test(text))
      ? (items[0] ?? null)
      : text;
  }
  const value = resolvePlainScalar(text);
  return typeof value === "number" && !Number.isFinite(value) ? text : value;
}

/**
 * Converts a value to the type, or returns undefined if it cannot. Text is parsed as YAML, so `--set` supports
 * every type.
 */
export function convert(value: Json, type: VariableType): Json | undefined {
  if (type === "string") return typeof value === "object" ? undefined : toText(value);
  const typed = typeof value === "string" ? readAsYaml(value.trim()) : value;
  return typeOf(typed) === type || (type === "number" && typeOf(typed) === "integer") ? typed : undefined;
}
