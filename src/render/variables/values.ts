import { isJsonObject, type Json } from "../../../schemas/json.ts";
import { DEFAULT_LIMITS } from "../../../schemas/limits.ts";
import type { VariableType } from "../../../schemas/stored/bundlefile.ts";
import { toJson } from "../../base/json.ts";
import { newParseContext, readDocuments } from "../../manifest/yaml/documents.ts";
import { resolvePlainScalar } from "../../manifest/yaml/scalar.ts";

/** What stands for a value inside a longer string. */
export function toText(value: Json): string {
  return typeof value === "string" ? value : toJson(value);
}

export function typeOf(value: Json): VariableType {
  if (typeof value === "number") return Number.isInteger(value) ? "integer" : "number";
  if (typeof value === "bigint") return "integer";
  if (typeof value === "boolean") return "boolean";
  return Array.isArray(value) ? "array" : isJsonObject(value) ? "object" : "string";
}

/** What the text would mean if it stood unquoted after a key. It is always one value, never more keys. */
export function readAsYaml(text: string): Json {
  if (/^\s*[[{"']/.test(text)) {
    const reading = newParseContext(DEFAULT_LIMITS);
    const documents = readDocuments("a value", Buffer.from(`- ${text}`), reading);
    const [items] = documents.map(({ value }) => value);
    const isOne = documents.length === 1 && Array.isArray(items) && items.length === 1;
    // A quoted word with a colon after it would read as a mapping.
    return isOne && (typeof items[0] === "string" || /^\s*[[{]/.test(text)) ? (items[0] ?? null) : text;
  }
  const value = resolvePlainScalar(text);
  return typeof value === "number" && !Number.isFinite(value) ? text : value;
}

/** The value as that type, or undefined if it is not one. Text is read as YAML, so `--set` can give any type. */
export function convert(value: Json, type: VariableType): Json | undefined {
  if (type === "string") return typeof value === "object" ? undefined : toText(value);
  const typed = typeof value === "string" ? readAsYaml(value.trim()) : value;
  return typeOf(typed) === type || (type === "number" && typeOf(typed) === "integer") ? typed : undefined;
}
