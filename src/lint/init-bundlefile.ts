import type { FileTree } from "../../schemas/file-tree.ts";
import type { Limits } from "../../schemas/limits.ts";
import type { Bundlefile } from "../../schemas/stored/bundlefile.ts";
import { classify } from "../manifest/classify.ts";
import type { Problem } from "../manifest/problem.ts";
import { newParseContext, readDocuments, type ScalarUse } from "../manifest/yaml/documents.ts";
import {
  DEFAULT_OPERATORS,
  MalformedPlaceholder,
  parseTemplate,
  type Placeholder,
  type Template,
} from "../render/variables/placeholder.ts";
import { findUndeclared } from "../render/variables/undeclared.ts";
import { readAsYaml, toText, typeOf } from "../render/variables/values.ts";

const INTEGER_FIELDS = /^(replicas|(min|max)Replicas|port|(container|host|node|target)Port|\w+Seconds)$/;

export interface GeneratedBundlefile {
  bundlefile: Bundlefile;
  /** The placeholders that were not declared, because they seem to belong to a script. */
  leftAlone: string[];
  problems: Problem[];
}

type Use = ScalarUse & { placeholder: Placeholder };

/** Creates an initial Bundlefile for existing manifests, and declares the placeholders that look like variables. */
export function generateBundlefile(name: string, tree: FileTree, limits: Limits): GeneratedBundlefile {
  const scalars: ScalarUse[] = [];
  const context = { ...newParseContext(limits), substitute: (use: ScalarUse) => void scalars.push(use) };
  const { manifests, buildInputs } = classify(tree, limits);
  for (const path of [...manifests, ...buildInputs])
    readDocuments(path, tree.get(path)?.data ?? new Uint8Array(), context);

  const uses = new Map<string, Use[]>();
  const declared = new Set(scalars.flatMap(({ text }) => findUndeclared(text, new Set())));
  for (const scalar of scalars) {
    for (const placeholder of placeholdersIn(scalar.text)) {
      const usesOfName = uses.get(placeholder.name) ?? [];
      usesOfName.push({ ...scalar, placeholder });
      uses.set(placeholder.name, usesOfName);
    }
  }
  // A placeholder inside the default of a variable is a variable too.
  for (const variable of declared) {
    for (const { placeholder } of uses.get(variable) ?? [])
      for (const inner of placeholdersIn(placeholder.source)) declared.add(inner.name);
  }
  const variables = [...declared]
    .sort()
    .map((variable) => [variable, guessVariable(uses.get(variable) ?? [])] as const);
  return {
    bundlefile: {
      name,
      version: "0.1.0",
      ...(variables.length > 0 && { variables: Object.fromEntries(variables) }),
    },
    leftAlone: [...uses.keys()].filter((other) => !declared.has(other)).sort(),
    problems: context.problems,
  };
}

function placeholdersIn(text: string): Placeholder[] {
  const within = (template: Template): Placeholder[] =>
    template.flatMap((piece) =>
      typeof piece === "string" ? [] : [piece, ...piece.operands.flatMap(within)],
    );
  try {
    return within(parseTemplate(text, { isVariable: (name) => /^[A-Za-z_]/.test(name), isStrict: false }));
  } catch (error) {
    if (error instanceof MalformedPlaceholder) return [];
    throw error;
  }
}

/**
 * A default is copied to the Bundlefile only if every use has the same one, so that the rendered objects do not
 * change.
 */
function guessVariable(uses: Use[]): NonNullable<Bundlefile["variables"]>[string] {
  const defaults = new Set(
    uses.map(({ placeholder: { operator, operands } }) =>
      DEFAULT_OPERATORS.includes(operator) && operands[0]?.length === 1 ? operands[0][0] : undefined,
    ),
  );
  const [fallback] = defaults;
  const text = defaults.size === 1 && typeof fallback === "string" ? fallback : undefined;
  const unquotedUses = uses.filter((use) => use.mayBeTyped && use.text === use.placeholder.source);
  const parsed = text !== undefined && unquotedUses.length > 0 ? readAsYaml(text) : undefined;
  // Keep the default as text if parsing changes it (1.10 is not 1.1), or if it is the value of an environment
  // variable.
  const isLossless =
    typeof parsed === "object" ||
    (toText(parsed ?? "") === text && !unquotedUses.some(({ field }) => field === "value"));
  const value = typeof parsed === "string" || isLossless ? (parsed ?? text) : text;
  const type =
    value === undefined && unquotedUses.some(({ field }) => INTEGER_FIELDS.test(field))
      ? "integer"
      : typeOf(value ?? "");
  return {
    description: `Used in ${uses[0]?.place.file ?? "the manifests"}`,
    ...(type !== "string" && { type }),
    ...(value !== undefined && { default: value }),
  };
}
