import type { Json } from "../../../schemas/json.ts";
import { DEFAULT_LIMITS } from "../../../schemas/limits.ts";
import { BUILT_IN_VARIABLES } from "../../../schemas/stored/bundlefile.ts";
import { Failure, listSome } from "../../base/failure.ts";
import { Variables } from "./variables.ts";

/** The built-in variables. A value is undefined if the target cluster does not provide it. */
export type BuiltIns = Record<string, string | undefined>;

/** Replaces the built-in variables in all strings of one field of a deployment's spec. */
export function withBuiltIns(value: Json, builtIns: BuiltIns, field: string): Json {
  if (Array.isArray(value)) return value.map((item) => withBuiltIns(item, builtIns, field));
  if (typeof value === "object" && value !== null)
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [key, withBuiltIns(item ?? null, builtIns, field)]),
    );
  if (typeof value !== "string" || !BUILT_IN_VARIABLES.some((name) => value.includes(name))) return value;

  const variables = new Variables(undefined, { builtIns }, DEFAULT_LIMITS);
  const result = variables.substituteInOwnField({
    text: value,
    mayBeTyped: false,
    field,
    place: { file: field },
  });
  const problem =
    variables.missing.size > 0
      ? `the target cluster has no value for ${listSome([...variables.missing.keys()])}; set it in the Cluster, or add a default as in \${NAME:=value}`
      : variables.problems.find(({ severity }) => severity === "error")?.message;
  if (problem) throw new Failure("InvalidSpec", `${field}: ${problem}`, { permanent: true });
  return result ?? value;
}
