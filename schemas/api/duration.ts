import * as z from "zod";
import { rule } from "./resource.ts";

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** Converts a duration in the format of Go and Flux, such as `1h30m`, to milliseconds. */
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
  .check(
    rule("duration(self) >= duration('100ms')", "must be at least 100ms", (text) => durationMs(text) >= 100),
  );
