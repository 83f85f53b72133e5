import type * as z from "zod";
import { describeIssues, Failure, listSome } from "../../src/base/failure.ts";

export interface KnownSpec<Spec> {
  spec: Spec;
  /**
   * Present if unknown fields were removed. The resource must then accept no new input, because those fields would be
   * ignored.
   */
  unknownFields: Failure | undefined;
}

type Path = PropertyKey[];

/**
 * Parses a spec, and removes the fields and enum values that a newer CRD allows but this kubebundle version does not
 * know.
 */
export function parseKnownSpec<Spec>(schema: z.ZodType<Spec>, given: unknown): KnownSpec<Spec> {
  const whole = schema.safeParse(given);
  if (whole.success) return { spec: whole.data, unknownFields: undefined };
  const unknown = whole.error.issues.flatMap((issue): Path[] => {
    if (issue.code === "unrecognized_keys") return issue.keys.map((key) => [...issue.path, key]);
    // An unknown deletionPolicy must not fall back to the default, because the default deletes.
    return issue.code === "invalid_value" && issue.path.at(-1) !== "deletionPolicy" ? [issue.path] : [];
  });
  const stripped = withoutPaths(given, unknown);
  // A list item may be invalid without its unknown field, as with a new kind of source. Such an item is removed too.
  const emptied = (unknown.length > 0 && schema.safeParse(stripped).error?.issues) || [];
  const items = emptied.map(({ path }) => path).filter((path) => typeof path.at(-1) === "number");
  const known = schema.safeParse(withoutPaths(stripped, items.reverse()));
  if (!known.success) {
    const message = `this kubebundle version cannot use the spec (${describeIssues(whole.error)}); fix it, or upgrade the controller`;
    throw new Failure("InvalidSpec", message, { permanent: true });
  }
  const names = listSome(unknown.map((path) => ["spec", ...path].map(String).join(".")));
  const message = `this controller is older than the CRDs and does not understand ${names}, so changes are not applied; upgrade the controller, or remove those fields from the spec`;
  return { spec: known.data, unknownFields: new Failure("UnknownField", message) };
}

function withoutPaths(value: unknown, paths: Path[]): unknown {
  const copy = structuredClone(value);
  for (const path of paths) {
    const parent = path.slice(0, -1).reduce<unknown>((node, key) => Reflect.get(node as object, key), copy);
    if (Array.isArray(parent)) parent.splice(Number(path.at(-1)), 1);
    else Reflect.deleteProperty(parent as object, path.at(-1) ?? "");
  }
  return copy;
}
