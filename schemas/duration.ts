import { z } from "zod";

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const SHORTEST = "must be at least 100ms";

/** Milliseconds in a duration written as Go and Flux write it, such as `1h30m`. */
export function durationMs(text: string): number {
  let total = 0;
  for (const [, amount, unit = ""] of text.matchAll(/([\d.]+)(ms|s|m|h)/g)) {
    total += Number(amount) * (UNIT_MS[unit] ?? 0);
  }
  return total;
}

export const Duration = z
  .string()
  .max(32)
  .regex(/^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$/, {
    error: "must be a duration such as 30s or 1h30m",
    abort: true,
  })
  .refine((text) => durationMs(text) >= 100, SHORTEST)
  .meta({ "x-kubernetes-validations": [{ rule: "duration(self) >= duration('100ms')", message: SHORTEST }] });
