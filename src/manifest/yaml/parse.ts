import { loadAll, Schema, type State, Type, YAMLException } from "js-yaml";
import type { Limits } from "../../../schemas/limits.ts";
import { limitExceeded } from "../../base/limits.ts";
import { ProblemError } from "../problem.ts";

export interface Scalar {
  text: string;
  /** Unquoted and untagged, so that its type depends on its text. */
  plain: boolean;
  tag: string | undefined;
  /** The line on which it ends, from 1. */
  line: number;
}

/** A number is an index into `scalars`, and so is each key of a mapping. An alias is the node that it names. */
export type SyntaxNode = null | number | SyntaxNode[] | { [key: string]: SyntaxNode };

export interface Syntax {
  documents: SyntaxNode[];
  scalars: Scalar[];
}

type Content = string | number | null;

const PLACEHOLDER = /\$\{(?:[^{}\n]|\{[^{}\n]*\}){1,1000}\}/g;
const PRIVATE_USE = 0xe000;
const DISGUISED = /[\uE000-\uE07F]/g;

/**
 * Parses YAML or JSON without giving it any meaning. js-yaml 4 is used because it is as lenient about
 * indentation as kubectl; version 5 and `yaml` refuse real manifests. Swapping each scalar for an index keeps
 * it from resolving, merging or comparing keys, all of which kubectl does in its own way.
 */
export function parseSyntax(file: string, text: string, limits: Limits): Syntax {
  try {
    return parseText(file, text, limits);
  } catch (error) {
    if (!(error instanceof ProblemError) || !text.includes("${") || text.search(DISGUISED) >= 0) throw error;
  }
  // clusterctl substitutes before it parses, so its files hold things like `[${A}]` that are not YAML.
  const shift =
    (by: number) =>
    (character: string): string =>
      String.fromCharCode(character.charCodeAt(0) + by);
  const disguised = text.replaceAll(PLACEHOLDER, (found) =>
    found.replaceAll(/[{}[\],:#]/g, shift(PRIVATE_USE)),
  );
  const syntax = parseText(file, disguised, limits);
  for (const scalar of syntax.scalars) scalar.text = scalar.text.replaceAll(DISGUISED, shift(-PRIVATE_USE));
  return syntax;
}

function parseText(file: string, text: string, limits: Limits): Syntax {
  const scalars: Scalar[] = [];
  const documents: SyntaxNode[] = [];
  const aliased = new Map<string, number>();
  let firstLine = 1;
  for (const piece of splitJsonStream(text)) {
    // A scalar on the line below its tag has become an index by the time the tag is seen.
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
        // An alias has no kind. Those of one quoted text share an index, so that they can be counted.
        const [quoted, isAlias] = [state.result, !state.kind];
        const index = (isAlias ? aliased.get(quoted) : undefined) ?? add(quoted, false);
        if (isAlias) aliased.set(quoted, index);
        state.result = index;
      }
      const scalar = typeof state.result === "number" ? scalars[state.result] : undefined;
      if (scalar?.line === 0) scalar.line = firstLine + state.line;
    };
    // The parser counts the scalar at the bottom as a level, and its key as another.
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
    // An empty name with `multi` matches every tag.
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

/** Cuts JSON objects that follow one another, as `jq` writes them, into one piece each. */
function splitJsonStream(text: string): string[] {
  if (!/^\s*\{\s*"/.test(text)) return [text];
  const pieces: string[] = [];
  const nextObject = /\s*\{/y;
  let [start, depth, inString] = [0, 0, false];
  for (const { 0: token, index } of text.matchAll(/\\.|["{}]/g)) {
    if (token === '"') inString = !inString;
    else if (!inString && token === "{") depth++;
    else if (!inString && token === "}" && --depth === 0) {
      nextObject.lastIndex = index + 1;
      if (!nextObject.test(text)) break;
      pieces.push(text.slice(start, index + 1));
      start = index + 1;
    }
  }
  return [...pieces, text.slice(start)];
}

/** What pasting from a page leaves behind, and an editor does not show. */
function likelyCause(text: string): string {
  if (/^ *\u00A0|:\u00A0/m.test(text))
    return "; the file has no-break spaces, so replace them with plain ones";
  return /^```/m.test(text) ? "; remove the Markdown fence (```)" : "";
}

/** An unquoted password that starts with `*` or `!` is taken for an alias or a tag, and must not be repeated. */
function withoutNames(reason: string): string {
  return reason.replace(
    /^(unidentified alias|unknown tag|undeclared tag handle|tag name [a-z ]+:) ?["!]?.*/s,
    "$1 (put a value that starts with * or ! in quotes)",
  );
}
