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

export interface Draft {
  bundlefile: Bundlefile;
  /** Placeholders that look like a script's own, and were not declared. */
  leftAlone: string[];
  problems: Problem[];
}

type Use = ScalarUse & { placeholder: Placeholder };

/** A first Bundlefile for existing manifests, with the placeholders that look like variables declared. */
export function draftBundlefile(name: string, tree: FileTree, limits: Limits): Draft {
  const scalars: ScalarUse[] = [];
  const reading = { ...newParseContext(limits), substitute: (use: ScalarUse) => void scalars.push(use) };
  const { manifests, buildInputs } = classify(tree, limits);
  for (const path of [...manifests, ...buildInputs])
    readDocuments(path, tree.get(path)?.data ?? new Uint8Array(), reading);

  const uses = new Map<string, Use[]>();
  const declared = new Set(scalars.flatMap(({ text }) => findUndeclared(text, new Set())));
  for (const scalar of scalars) {
    for (const placeholder of placeholdersIn(scalar.text)) {
      if (!uses.get(placeholder.name)?.push({ ...scalar, placeholder }))
        uses.set(placeholder.name, [{ ...scalar, placeholder }]);
    }
  }
  // One inside the default of a variable is a variable too.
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
    problems: reading.problems,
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

/** A default is lifted only if every use has the same one, so that the result renders as before. */
function guessVariable(uses: Use[]): NonNullable<Bundlefile["variables"]>[string] {
  const defaults = new Set(
    uses.map(({ placeholder: { operator, operands } }) =>
      DEFAULT_OPERATORS.includes(operator) && operands[0]?.length === 1 ? operands[0][0] : undefined,
    ),
  );
  const [fallback] = defaults;
  const text = defaults.size === 1 && typeof fallback === "string" ? fallback : undefined;
  const bare = uses.filter((use) => use.mayBeTyped && use.text === use.placeholder.source);
  const read = text !== undefined && bare.length > 0 ? readAsYaml(text) : undefined;
  // 1.10 is not the number 1.1, and the value of an environment variable is always text.
  const isFaithful =
    typeof read === "object" || (toText(read ?? "") === text && !bare.some(({ field }) => field === "value"));
  const value = typeof read === "string" || isFaithful ? (read ?? text) : text;
  const type =
    value === undefined && bare.some(({ field }) => INTEGER_FIELDS.test(field))
      ? "integer"
      : typeOf(value ?? "");
  return {
    description: `Used in ${uses[0]?.place.file ?? "the manifests"}`,
    ...(type !== "string" && { type }),
    ...(value !== undefined && { default: value }),
  };
}
