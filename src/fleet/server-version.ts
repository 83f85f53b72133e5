import lessThan from "semver/functions/lt.js";
import valid from "semver/functions/valid.js";

/** The version that an API server reports, and since when it has reported only that version. */
export interface ObservedVersion {
  version: string;
  sinceMs: number;
}

const STEADY_MS = 10 * 60_000;

/**
 * Returns the Kubernetes version to use for a cluster. During a control plane upgrade, old and new API servers
 * answer in turn, so a version lower than the recorded one is accepted only after it has been reported for
 * `STEADY_MS`.
 */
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
