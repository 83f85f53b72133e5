import type * as z from "zod";
import { describeIssues, Failure, listSome } from "../../src/base/failure.ts";

export interface KnownSpec<Spec> {
  spec: Spec;
  /** Present if fields were left out. The resource must then take no new input, or they would be ignored. */
  unknownFields: Failure | undefined;
}

type Path = PropertyKey[];

/** Parses a spec without the fields and choices that this version does not know, which a newer CRD lets through. */
export function parseKnownSpec<Spec>(schema: z.ZodType<Spec>, given: unknown): KnownSpec<Spec> {
  const whole = schema.safeParse(given);
  if (whole.success) return { spec: whole.data, unknownFields: undefined };
  const unknown = whole.error.issues.flatMap((issue): Path[] => {
    if (issue.code === "unrecognized_keys") return issue.keys.map((key) => [...issue.path, key]);
    // The default policy deletes, so it must not stand in for one that is not understood.
    return issue.code === "invalid_value" && issue.path.at(-1) !== "deletionPolicy" ? [issue.path] : [];
  });
  const stripped = withoutPaths(given, unknown);
  // A list item may be nothing without its unknown field, as when that is a new kind of source.
  const emptied = (unknown.length > 0 && schema.safeParse(stripped).error?.issues) || [];
  const items = emptied.map(({ path }) => path).filter((path) => typeof path.at(-1) === "number");
  const known = schema.safeParse(withoutPaths(stripped, items.reverse()));
  if (!known.success) {
    const message = `this release cannot use the spec (${describeIssues(whole.error)}); mend it, or upgrade the controller`;
    throw new Failure("InvalidSpec", message, { permanent: true });
  }
  const names = listSome(unknown.map((path) => ["spec", ...path].map(String).join(".")));
  const message = `this controller is older than the CRDs and does not understand ${names}, so new input waits; upgrade the controller, or remove that from the spec`;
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
