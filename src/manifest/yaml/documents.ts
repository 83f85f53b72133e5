// Reads YAML and JSON the way kubectl does. `encoding.ts` decodes the bytes, `parse.ts` builds a syntax tree, and
// this file turns the tree into JSON values: it resolves scalars (`scalar.ts`), merges keys, expands aliases and
// replaces variables. `write.ts` writes values back as YAML.

import { isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import type { Limits } from "../../../schemas/limits.ts";
import { checkLimit } from "../../base/limits.ts";
import { collecting, type Problem, ProblemError, type SourceLocation } from "../problem.ts";
import { decodeText } from "./encoding.ts";
import { parseSyntax, type Scalar, type Syntax, type SyntaxNode } from "./parse.ts";
import { resolvePlainScalar, type ScalarValue, toKey } from "./scalar.ts";

/** A key or value that contains a `$`, as passed to `ParseContext.substitute`. */
export interface ScalarUse {
  text: string;
  /** The scalar is an unquoted value, so it may take the type of a variable. */
  mayBeTyped: boolean;
  /** The mapping key that the scalar belongs to. */
  field: string;
  place: SourceLocation;
}

/** The settings and results that all files of one bundle share while they are parsed. */
export interface ParseContext {
  limits: Limits;
  problems: Problem[];
  /** The number of values that expanding aliases has added so far. */
  aliasedValues: number;
  /** Returns the replacement for a key or value that contains a `$`, or undefined to leave it unchanged. */
  substitute?: ((use: ScalarUse) => Json | undefined) | undefined;
  /** Placeholders without a value stay in the text, so validation must skip the fields that contain them. */
  keepsPlaceholders?: boolean;
}

export function newParseContext(limits: Limits): ParseContext {
  return { limits, problems: [], aliasedValues: 0 };
}

export interface Document {
  value: Json;
  place: SourceLocation;
}

/** Returns the non-empty documents of a file. Errors and warnings are added to `context.problems`. */
export function readDocuments(file: string, bytes: Uint8Array, context: ParseContext): Document[] {
  const syntax = collecting(context.problems, () =>
    parseSyntax(file, decodeText(file, bytes), context.limits),
  );
  if (!syntax) return [];
  const composer = new Composer(file, syntax, context);
  return syntax.documents.flatMap((node) => {
    const value = collecting(context.problems, () => composer.compose(node, 0));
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
/** For the alias limit, a long string counts as several values, because every alias expands to a full copy. */
const BYTES_PER_VALUE = 64;

/** Turns the syntax nodes of one file into JSON values. The YAML specification calls this step composing. */
class Composer {
  readonly #file: string;
  readonly #scalars: Scalar[];
  readonly #context: ParseContext;
  readonly #seenScalars: Uint8Array;
  readonly #seenCollections = new Set<object>();

  constructor(file: string, syntax: Syntax, context: ParseContext) {
    this.#file = file;
    this.#scalars = syntax.scalars;
    this.#context = context;
    this.#seenScalars = new Uint8Array(syntax.scalars.length);
  }

  /** Returns the approximate start of a node: the line of its first scalar. */
  placeOf(node: SyntaxNode): SourceLocation {
    const first = Array.isArray(node) ? node[0] : node;
    const index = isJsonObject(first) ? Number(Object.keys(first)[0]) : first;
    return { file: this.#file, line: typeof index === "number" ? this.#scalars[index]?.line : undefined };
  }

  compose(node: SyntaxNode, depth: number, field = ""): Json {
    if (node === null) return null;
    if (typeof node === "number") return this.#value(this.#visit(node), field);
    checkLimit(this.#context.limits, "depth", depth + 1, this.#file);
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
      const previousLine = lines.get(key);
      if (previousLine !== undefined) {
        const message = `the key "${key}" is also on line ${previousLine}; the last one wins, so remove one of them`;
        this.#context.problems.push({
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

  /** As in kubectl, a merge key (`<<`) overrides the keys above it, and the first of several sources wins. */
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
      throw this.#error(scalar.line, `the key "${scalar.text}" is parsed as null; put it in quotes`);
    return toKey(value, scalar.text);
  }

  #substitute({ text, line }: Scalar, mayBeTyped: boolean, field: string): Json | undefined {
    return text.includes("$")
      ? this.#context.substitute?.({ text, mayBeTyped, field, place: { file: this.#file, line } })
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
      throw this.#error(
        line,
        `the value does not match its tag ${tag ?? ""}; fix the value, or remove the tag`,
      );
    return value;
  }

  #visit(index: number): Scalar {
    const scalar = this.#scalars[index] as Scalar;
    if (this.#seenScalars[index]) this.#countAliased(Math.floor(scalar.text.length / BYTES_PER_VALUE));
    this.#seenScalars[index] = 1;
    return scalar;
  }

  #countAliased(values: number): void {
    this.#context.aliasedValues += values;
    checkLimit(this.#context.limits, "aliases", this.#context.aliasedValues, this.#file);
  }

  #error(line: number | undefined, message: string): ProblemError {
    return new ProblemError("syntax", { file: this.#file, line }, message);
  }
}

function setField(target: JsonObject, key: string, value: Json): void {
  // A plain assignment to `__proto__` would change the object's prototype.
  if (key !== "__proto__") target[key] = value;
  else Object.defineProperty(target, key, { value, enumerable: true, writable: true, configurable: true });
}
