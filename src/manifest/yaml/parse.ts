import { loadAll, Schema, type State, Type, YAMLException } from "js-yaml";
import type { Limits } from "../../../schemas/limits.ts";
import { limitExceeded } from "../../base/limits.ts";
import { ProblemError } from "../problem.ts";

export interface Scalar {
  text: string;
  /** The scalar has no quotes and no tag, so its type depends on its text. */
  plain: boolean;
  tag: string | undefined;
  /** The line on which the scalar ends, starting at 1. */
  line: number;
}

/** Numbers and mapping keys are indexes into `scalars`. An alias is the same object as the node that it refers to. */
export type SyntaxNode = null | number | SyntaxNode[] | { [key: string]: SyntaxNode };

export interface Syntax {
  documents: SyntaxNode[];
  scalars: Scalar[];
}

type Content = string | number | null;

const PLACEHOLDER = /\$\{(?:[^{}\n]|\{[^{}\n]*\}){1,1000}\}/g;
const PRIVATE_USE = 0xe000;
const MASKED = /[\uE000-\uE07F]/g;

/**
 * Parses YAML or JSON into a syntax tree, without interpreting scalars. js-yaml 4 is used because it accepts the
 * same loose indentation as kubectl; js-yaml 5 and the `yaml` package reject real manifests. Each scalar is
 * replaced with an index, so that js-yaml cannot resolve, merge or compare keys. kubectl has its own rules for all
 * three.
 */
export function parseSyntax(file: string, text: string, limits: Limits): Syntax {
  try {
    return parseText(file, text, limits);
  } catch (error) {
    if (!(error instanceof ProblemError) || !text.includes("${") || text.search(MASKED) >= 0) throw error;
  }
  // clusterctl replaces variables before it parses, so its templates contain text such as `[${A}]` that is not
  // valid YAML. Parse again with the YAML punctuation in placeholders mapped to private-use characters, then map it
  // back.
  const shift =
    (by: number) =>
    (character: string): string =>
      String.fromCharCode(character.charCodeAt(0) + by);
  const masked = text.replaceAll(PLACEHOLDER, (found) => found.replaceAll(/[{}[\],:#]/g, shift(PRIVATE_USE)));
  const syntax = parseText(file, masked, limits);
  for (const scalar of syntax.scalars) scalar.text = scalar.text.replaceAll(MASKED, shift(-PRIVATE_USE));
  return syntax;
}

function parseText(file: string, text: string, limits: Limits): Syntax {
  const scalars: Scalar[] = [];
  const documents: SyntaxNode[] = [];
  const aliased = new Map<string, number>();
  let firstLine = 1;
  for (const piece of splitJsonStream(text)) {
    // If a scalar is on the line below its tag, it has already been replaced with an index when the tag is handled.
    const add = (given: Content, plain: boolean, tag?: string): number =>
      scalars.push({
        text: (typeof given === "number" ? scalars[given]?.text : given) ?? "",
        plain,
        tag,
        line: 0,
      }) - 1;
    const listener = (event: string, state: State): void => {
      if (event !== "close") return;
      if (typeof state.result === "string") {
        // js-yaml sets no kind for an alias. Aliases of the same quoted text share an index, so that they can be
        // counted.
        const quoted = state.result;
        const isAlias = !state.kind;
        const index = (isAlias ? aliased.get(quoted) : undefined) ?? add(quoted, false);
        if (isAlias) aliased.set(quoted, index);
        state.result = index;
      }
      const scalar = typeof state.result === "number" ? scalars[state.result] : undefined;
      if (scalar?.line === 0) scalar.line = firstLine + state.line;
    };
    // js-yaml counts the innermost scalar as one level and its key as another.
    const options = { schema: schemaOf(add), listener, json: true, maxDepth: limits.depth + 2 };
    try {
      loadAll(piece, (document) => documents.push(document as SyntaxNode), options);
    } catch (error) {
      if (!(error instanceof YAMLException)) throw error;
      if (error.reason.includes("maxDepth")) throw limitExceeded(limits, "depth", file);
      const place = { file, line: firstLine + error.mark.line, column: error.mark.column + 1 };
      throw new ProblemError(
        "syntax",
        place,
        `this is not valid YAML or JSON: ${withoutNames(error.reason)}${likelyCause(piece)}`,
      );
    }
    firstLine += piece.split("\n").length - 1;
  }
  return { documents, scalars };
}

function schemaOf(add: (text: Content, plain: boolean, tag?: string) => number): Schema {
  return new Schema({
    implicit: [new Type("plain", { kind: "scalar", construct: (text: string) => add(text, true) })],
    // A type with an empty name and `multi` matches every tag.
    explicit: [
      new Type("", {
        kind: "scalar",
        multi: true,
        construct: (text: Content, tag) => add(text, false, tag),
      }),
      new Type("", { kind: "sequence", multi: true }),
      new Type("", { kind: "mapping", multi: true }),
    ],
  });
}

/** Splits a stream of concatenated JSON objects, such as `jq` writes, into one string for each object. */
function splitJsonStream(text: string): string[] {
  if (!/^\s*\{\s*"/.test(text)) return [text];
  const pieces: string[] = [];
  const nextObject = /\s*\{/y;
  let start = 0;
  let depth = 0;
  let inString = false;
  for (const { 0: token, index } of text.matchAll(/\\.|["{}]/g)) {
    if (token === '"') inString = !inString;
    else if (!inString && token === "{") depth++;
    else if (!inString && token === "}") {
      depth--;
      if (depth !== 0) continue;
      nextObject.lastIndex = index + 1;
      if (!nextObject.test(text)) break;
      pieces.push(text.slice(start, index + 1));
      start = index + 1;
    }
  }
  return [...pieces, text.slice(start)];
}

/** Returns a hint about characters that are left by pasting from a web page and are easy to miss in an editor. */
function likelyCause(text: string): string {
  if (/^ *\u00A0|:\u00A0/m.test(text))
    return "; the file has no-break spaces, so replace them with plain ones";
  return /^```/m.test(text) ? "; remove the Markdown fence (```)" : "";
}

/**
 * Removes alias and tag names from a parser error. An unquoted password that starts with `*` or `!` is parsed as an
 * alias or a tag, and must not appear in a message.
 */
function withoutNames(reason: string): string {
  return reason.replace(
    /^(unidentified alias|unknown tag|undeclared tag handle|tag name [a-z ]+:) ?["!]?.*/s,
    "$1 (put a value that starts with * or ! in quotes)",
  );
}
