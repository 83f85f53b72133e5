import { isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import type { Limits } from "../../../schemas/limits.ts";
import { checkLimit } from "../../base/limits.ts";
import { collecting, type Problem, ProblemError, type SourceLocation } from "../problem.ts";
import { decodeText } from "./encoding.ts";
import { parseSyntax, type Scalar, type Syntax, type SyntaxNode } from "./parse.ts";
import { resolvePlainScalar, type ScalarValue, toKey } from "./scalar.ts";

export interface ScalarUse {
  text: string;
  /** An unquoted value, which may take a variable's type. */
  mayBeTyped: boolean;
  /** The key that it stands under. */
  field: string;
  place: SourceLocation;
}

/** Shared by all the files of one bundle. */
export interface ParseContext {
  limits: Limits;
  problems: Problem[];
  /** What aliases have added so far. */
  aliasedValues: number;
  /** Gives the value of a key or scalar that holds a `$`, or undefined to leave it as it is. */
  substitute?: ((use: ScalarUse) => Json | undefined) | undefined;
  /** Placeholders that have no value stay in place, so checks must pass over them. */
  keepsPlaceholders?: boolean;
}

export function newParseContext(limits: Limits): ParseContext {
  return { limits, problems: [], aliasedValues: 0 };
}

export interface Document {
  value: Json;
  place: SourceLocation;
}

/** The documents of a file as kubectl reads them, less the empty ones. What is wrong goes to `reading.problems`. */
export function readDocuments(file: string, bytes: Uint8Array, reading: ParseContext): Document[] {
  const syntax = collecting(reading.problems, () =>
    parseSyntax(file, decodeText(file, bytes), reading.limits),
  );
  if (!syntax) return [];
  const composer = new Composer(file, syntax, reading);
  return syntax.documents.flatMap((node) => {
    const value = collecting(reading.problems, () => composer.compose(node, 0));
    return value === undefined || value === null ? [] : [{ value, place: composer.placeOf(node) }];
  });
}

const STANDARD_TAG = "tag:yaml.org,2002:";
const TYPE_OF_TAG: Record<string, string[] | undefined> = {
  [`${STANDARD_TAG}int`]: ["number", "bigint"],
  [`${STANDARD_TAG}float`]: ["number", "bigint"],
  [`${STANDARD_TAG}bool`]: ["boolean"],
  [`${STANDARD_TAG}null`]: ["object"],
};
/** A long string counts as several values, since each alias of it is written out in full. */
const BYTES_PER_VALUE = 64;

class Composer {
  readonly #file: string;
  readonly #scalars: Scalar[];
  readonly #reading: ParseContext;
  readonly #seenScalars: Uint8Array;
  readonly #seenCollections = new Set<object>();

  constructor(file: string, syntax: Syntax, reading: ParseContext) {
    this.#file = file;
    this.#scalars = syntax.scalars;
    this.#reading = reading;
    this.#seenScalars = new Uint8Array(syntax.scalars.length);
  }

  /** Where a node starts, as near as its first scalar tells. */
  placeOf(node: SyntaxNode): SourceLocation {
    const first = Array.isArray(node) ? node[0] : node;
    const index = isJsonObject(first) ? Number(Object.keys(first)[0]) : first;
    return { file: this.#file, line: typeof index === "number" ? this.#scalars[index]?.line : undefined };
  }

  compose(node: SyntaxNode, depth: number, field = ""): Json {
    if (node === null) return null;
    if (typeof node === "number") return this.#value(this.#visit(node), field);
    checkLimit(this.#reading.limits, "depth", depth + 1, this.#file);
    if (this.#seenCollections.has(node)) this.#countAliased(1 + Object.keys(node).length);
    this.#seenCollections.add(node);
    return Array.isArray(node)
      ? node.map((item) => this.compose(item, depth + 1, field))
      : this.#mapping(node, depth);
  }

  #mapping(node: Record<string, SyntaxNode>, depth: number): JsonObject {
    const result: JsonObject = {};
    const lines = new Map<string, number>();
    for (const index of Object.keys(node)) {
      const child = node[index] as SyntaxNode;
      if (!/^\d+$/.test(index)) {
        throw this.#error(
          this.placeOf(child).line,
          "a key must be a word or a number; quote any {{ template }}",
        );
      }
      const scalar = this.#visit(Number(index));
      const value = this.compose(child, depth + 1, scalar.text);
      if ((scalar.plain && scalar.text === "<<") || scalar.tag === `${STANDARD_TAG}merge`) {
        this.#merge(result, value, scalar);
        continue;
      }
      const key = this.#key(scalar);
      const earlier = lines.get(key);
      if (earlier !== undefined) {
        const message = `the key "${key}" is also on line ${earlier}; the last one wins, so remove one of them`;
        this.#reading.problems.push({
          severity: "warning",
          rule: "duplicate-key",
          file: this.#file,
          line: scalar.line,
          message,
        });
      }
      lines.set(key, scalar.line);
      setField(result, key, value);
    }
    return result;
  }

  /** As in kubectl, a merge overrides the keys above it, and the first of several sources wins. */
  #merge(target: JsonObject, value: Json, key: Scalar): void {
    for (const source of Array.isArray(value) ? value.toReversed() : [value]) {
      if (!isJsonObject(source)) throw this.#error(key.line, '"<<" needs a mapping or a list of mappings');
      for (const [name, field] of Object.entries(source)) setField(target, name, field ?? null);
    }
  }

  #key(scalar: Scalar): string {
    const substituted = this.#substitute(scalar, false, "");
    if (typeof substituted === "string") return substituted;
    const value = this.#resolve(scalar);
    if (value === null)
      throw this.#error(scalar.line, `the key "${scalar.text}" reads as null; put it in quotes`);
    return toKey(value, scalar.text);
  }

  #substitute({ text, line }: Scalar, mayBeTyped: boolean, field: string): Json | undefined {
    return text.includes("$")
      ? this.#reading.substitute?.({ text, mayBeTyped, field, place: { file: this.#file, line } })
      : undefined;
  }

  #value(scalar: Scalar, field: string): Json {
    const substituted = this.#substitute(scalar, scalar.plain, field);
    if (substituted !== undefined) return substituted;
    const value = this.#resolve(scalar);
    if (typeof value === "number" && !Number.isFinite(value)) {
      throw this.#error(scalar.line, `${scalar.text} is a number that JSON cannot hold; put it in quotes`);
    }
    return value;
  }

  #resolve({ text, plain, tag, line }: Scalar): ScalarValue {
    if (plain) return resolvePlainScalar(text);
    if (tag === `${STANDARD_TAG}binary`) return Buffer.from(text, "base64").toString();
    const types = tag === undefined ? undefined : TYPE_OF_TAG[tag];
    if (!types) return text;
    const value = resolvePlainScalar(text);
    if (!types.includes(typeof value))
      throw this.#error(line, `the value does not fit its tag, ${tag ?? ""}`);
    return value;
  }

  #visit(index: number): Scalar {
    const scalar = this.#scalars[index] as Scalar;
    if (this.#seenScalars[index]) this.#countAliased(Math.floor(scalar.text.length / BYTES_PER_VALUE));
    this.#seenScalars[index] = 1;
    return scalar;
  }

  #countAliased(values: number): void {
    checkLimit(this.#reading.limits, "aliases", (this.#reading.aliasedValues += values), this.#file);
  }

  #error(line: number | undefined, message: string): ProblemError {
    return new ProblemError("syntax", { file: this.#file, line }, message);
  }
}

function setField(target: JsonObject, key: string, value: Json): void {
  // Plain assignment to this key would change the object's prototype.
  if (key !== "__proto__") target[key] = value;
  else Object.defineProperty(target, key, { value, enumerable: true, writable: true, configurable: true });
}
