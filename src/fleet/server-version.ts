import lessThan from "semver/functions/lt.js";
import valid from "semver/functions/valid.js";

/** What an API server has answered, and since when it has answered nothing else. */
export interface ObservedVersion {
  version: string;
  sinceMs: number;
}

const STEADY_MS = 10 * 60_000;

/** While a control plane is upgraded, old and new API servers answer in turn. So a step back must last to be believed. */
export function debouncedVersion(
  observed: ObservedVersion | undefined,
  recorded: string | undefined,
  nowMs: number,
): string | undefined {
  if (!observed || !recorded || !valid(recorded)) return observed?.version ?? (recorded || undefined);
  return lessThan(observed.version, recorded) && nowMs - observed.sinceMs < STEADY_MS
    ? recorded
    : observed.version;
}
