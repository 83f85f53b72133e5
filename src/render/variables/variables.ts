// Replaces `${NAME}` placeholders. The YAML reader passes each parsed scalar to `Variables.substitute`, so a value
// can never change a document's structure. `placeholder.ts` parses the scalar, `operators.ts` applies operators
// such as `${NAME^^}`, and `values.ts` converts the result to the variable's type.

import type { Json } from "../../../schemas/json.ts";
import type { Limits } from "../../../schemas/limits.ts";
import {
  BUILT_IN_VARIABLES,
  BUNDLEFILE,
  type Bundlefile,
  type Substitution,
  type VariableType,
} from "../../../schemas/stored/bundlefile.ts";
import { limitExceeded } from "../../base/limits.ts";
import type { Problem, SourceLocation } from "../../manifest/problem.ts";
import type { ScalarUse } from "../../manifest/yaml/documents.ts";
import { applyOperator } from "./operators.ts";
import {
  DEFAULT_OPERATORS,
  type Dialect,
  MalformedPlaceholder,
  parseTemplate,
  type Placeholder,
  type Template,
} from "./placeholder.ts";
import { findUndeclared, nearestName } from "./undeclared.ts";
import { convert, readAsYaml, toText, typeOf } from "./values.ts";

export interface VariableInputs {
  /** These values override the Bundlefile's defaults. */
  values?: Record<string, Json> | undefined;
  /**
   * Values with a lower precedence than `values`. Their sources may also contain names that this bundle does not
   * use.
   */
  valuesFromSources?: Record<string, string> | undefined;
  /**
   * Values from the target cluster, with a lower precedence than both. The bundle's files can use them only if
   * declared.
   */
  builtIns?: Record<string, string | undefined> | undefined;
  /** Overrides the Bundlefile's `substitution`. */
  substitution?: Substitution | undefined;
}

/** Replaces placeholders in parsed scalars, and records which variables are missing, unused or undeclared. */
export class Variables {
  /** The variables without a value, each with the location of its first use. Their placeholders stay in the text. */
  readonly missing = new Map<string, SourceLocation>();
  readonly problems: Problem[] = [];
  /** The location of the first placeholder that is not a variable and was left as text. */
  leftAsText: SourceLocation | undefined;
  readonly #declared: Map<
    string,
    { type?: VariableType | undefined; default?: unknown; description?: string | undefined }
  >;
  readonly #given: Map<string, Json>;
  readonly #names: Set<string>;
  readonly #dialect: Dialect;
  readonly #limits: Limits;
  readonly #values = new Map<string, Json>();
  /** For each variable whose default uses built-ins that have no value, the names of those built-ins. */
  readonly #missingBuiltIns = new Map<string, string[]>();
  readonly #used = new Set<string>();
  readonly #undeclared = new Set<string>();
  #insertedLength = 0;

  constructor(
    bundlefile: Bundlefile | undefined,
    { values = {}, valuesFromSources, builtIns = {}, substitution }: VariableInputs,
    limits: Limits,
  ) {
    this.#declared = new Map(
      Object.entries(bundlefile?.variables ?? {}).map(([name, variable]) => [name, variable ?? {}]),
    );
    this.#given = new Map(Object.entries({ ...valuesFromSources, ...values }));
    this.#names = new Set([...this.#declared.keys(), ...this.#given.keys()]);
    this.#dialect = {
      isVariable: (name) => this.#names.has(name),
      isStrict: (substitution ?? bundlefile?.substitution) === "all",
    };
    this.#limits = limits;
    for (const [name, value] of Object.entries(builtIns))
      if (value !== undefined && !this.#given.has(name)) this.#set(name, value, "the target cluster's");
    for (const [name, value] of this.#given) this.#set(name, value, "the value given for");
    for (const [name, variable] of this.#declared) {
      if (!this.#values.has(name) && variable.default !== undefined)
        this.#setDefault(name, variable.default as Json);
    }
  }

  /** The declared or given names that no placeholder has used so far. */
  get unused(): string[] {
    return [...this.#names].filter((name) => !this.#used.has(name));
  }

  describe(name: string): string | undefined {
    return this.#declared.get(name)?.description;
  }

  get hasUsedAny(): boolean {
    return this.#used.size > 0;
  }

  /** The text of each variable that has a value and that a placeholder has used. */
  get usedValues(): Record<string, string> {
    return Object.fromEntries(
      [...this.#values]
        .filter(([name]) => this.#used.has(name))
        .map(([name, value]) => [name, toText(value)]),
    );
  }

  /** The built-in variables on which the result so far depends. */
  get usedBuiltIns(): string[] {
    return BUILT_IN_VARIABLES.filter((name) => this.#used.has(name) || this.#declared.has(name));
  }

  readonly substitute = (use: ScalarUse): Json | undefined =>
    this.#substitute(use, this.#dialect, this.#names);

  /** Like `substitute`, for the fields of a deployment's spec. There, built-in variables need not be declared. */
  readonly substituteInOwnField = (use: ScalarUse): Json | undefined => {
    const names = new Set([...this.#names, ...BUILT_IN_VARIABLES]);
    return this.#substitute(use, { ...this.#dialect, isVariable: (name) => names.has(name) }, names);
  };

  #substitute(
    { text, mayBeTyped, place }: ScalarUse,
    dialect: Dialect,
    names: Set<string>,
  ): Json | undefined {
    if (!dialect.isStrict) this.#warnUndeclared(text, names, place);
    const unset: string[] = [];
    const result = this.#catchMalformed(place, () => {
      const template = parseTemplate(text, dialect);
      if (!dialect.isStrict && template.some((piece) => typeof piece === "string" && piece.includes("${")))
        this.leftAsText ??= place;
      const [only] = template;
      const expanded = this.#expand(template, unset);
      return mayBeTyped && template.length === 1 && typeof only === "object" && unset.length === 0
        ? this.#typed(only, expanded, place)
        : expanded;
    });
    for (const name of unset.flatMap((variable) => this.#missingBuiltIns.get(variable) ?? variable)) {
      if (!this.missing.has(name)) this.missing.set(name, place);
    }
    return result === text ? undefined : result;
  }

  #expand(template: Template, unset: string[]): string {
    return template
      .map((piece) => (typeof piece === "string" ? piece : this.#evaluate(piece, unset)))
      .join("");
  }

  #evaluate({ name, operator, operands, source }: Placeholder, unset: string[]): string {
    this.#used.add(name);
    const value = this.#values.get(name);
    const [fallback = []] = DEFAULT_OPERATORS.includes(operator) ? operands : [];
    if ((value ?? "") === "" && fallback.length > 0) return this.#expand(fallback, unset);
    if (value === undefined) {
      unset.push(name);
      return source;
    }
    const texts = DEFAULT_OPERATORS.includes(operator)
      ? []
      : operands.map((operand) => this.#expand(operand, unset));
    const current = toText(value);
    // Check the limit before applying the operator, because one `//` replacement can multiply a value's length.
    const growth = operator === "//" ? current.split(texts[0] ?? "").length * (texts[1]?.length ?? 0) : 0;
    this.#insertedLength += current.length + growth;
    if (this.#insertedLength > this.#limits.substituted)
      throw limitExceeded(this.#limits, "substituted", "the text that variables add");
    return applyOperator(operator, current, texts);
  }

  #typed({ name }: Placeholder, text: string, place: SourceLocation): Json {
    const value = this.#values.get(name);
    const declared = this.#declared.get(name);
    if (!declared && this.#dialect.isStrict) return readAsYaml(text);
    const type = declared ? (declared.type ?? "string") : typeOf(value ?? "");
    // In `${NAME:=""}` the quotes are YAML syntax and not part of the value, as in clusterctl templates.
    const unquoted = (value ?? "") === "" && /^["']/.test(text) ? readAsYaml(text) : text;
    const typed = convert(unquoted, type);
    if (typed === undefined)
      this.#reportError(
        place,
        `the value of this placeholder is not ${withArticle(type)}, which is the type of ${name}; fix the value or the type`,
      );
    return typed ?? text;
  }

  /** Converts a value to its declared type and stores it. The error message omits the value, which may be secret. */
  #set(name: string, value: Json, what: string): void {
    const declared = this.#declared.get(name);
    const typed = declared ? convert(value, declared.type ?? "string") : value;
    if (typed === undefined)
      this.#reportError(
        { file: BUNDLEFILE },
        `${what} ${name} is not ${withArticle(declared?.type ?? "string")}; fix the value or its type`,
      );
    this.#values.set(name, typed ?? value);
  }

  #setDefault(name: string, fallback: Json): void {
    const unset: string[] = [];
    const builtIns: Dialect = { isVariable: (other) => BUILT_IN_VARIABLES.includes(other), isStrict: false };
    const expand = (value: Json): Json => {
      if (typeof value === "string") return this.#expand(parseTemplate(value, builtIns), unset);
      if (typeof value !== "object" || value === null) return value;
      return Array.isArray(value)
        ? value.map(expand)
        : Object.fromEntries(Object.entries(value).map(([key, field]) => [key, expand(field ?? null)]));
    };
    const value = this.#catchMalformed({ file: BUNDLEFILE }, () => expand(fallback));
    if (unset.length > 0) this.#missingBuiltIns.set(name, unset);
    else if (value !== undefined) this.#set(name, value, "the default of");
  }

  #warnUndeclared(text: string, names: Set<string>, place: SourceLocation): void {
    for (const name of findUndeclared(text, names)) {
      if (this.#undeclared.has(name)) continue;
      this.#undeclared.add(name);
      const meant = nearestName(name, this.#names);
      const remedy = meant ? `did you mean ${meant}?` : "declare it in the Bundlefile if it is a variable";
      this.problems.push({
        severity: "warning",
        rule: "forgotten-placeholder",
        ...place,
        message: `\${${name}} is not declared, so it is not replaced; ${remedy}`,
      });
    }
  }

  #catchMalformed(place: SourceLocation, work: () => Json): Json | undefined {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof MalformedPlaceholder)) throw error;
      this.#reportError(place, error.message);
      return undefined;
    }
  }

  #reportError(place: SourceLocation, message: string): void {
    this.problems.push({ severity: "error", rule: "variable", ...place, message });
  }
}

function withArticle(type: VariableType): string {
  return `${/^[aio]/.test(type) ? "an" : "a"} ${type}`;
}
