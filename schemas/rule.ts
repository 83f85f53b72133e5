import * as z from "zod";

const CEL_RULES = new WeakMap<object, { rule: string; message: string }>();

/** One constraint for both places that check a spec: as CEL for the API server, and as a function for files. */
export function rule<T>(cel: string, message: string, holds: (value: T) => boolean): z.core.$ZodCheck<T> {
  const check = z.refine<T>(holds, message);
  CEL_RULES.set(check, { rule: cel, message });
  return check;
}

export function celRulesOf(schema: z.core.$ZodType): { rule: string; message: string }[] {
  return schema._zod.def.checks?.flatMap((check) => CEL_RULES.get(check) ?? []) ?? [];
}
