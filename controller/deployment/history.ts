import type { BundleDeployment, HistoryEntry } from "../../schemas/bundle-deployment.ts";
import { timestamp } from "../../src/time.ts";
import type { Pass } from "../runtime/reconciler.ts";

const LENGTH = 10;

/** Unchanged if the revision is already the latest, except that it may have become healthy since. */
export function withRevision(
  history: HistoryEntry[] | undefined,
  revision: string,
  healthy: boolean,
  now: string,
): HistoryEntry[] {
  const [latest, ...earlier] = history ?? [];
  if (latest?.revision === revision) return [{ ...latest, healthy: latest.healthy || healthy }, ...earlier];
  return [{ revision, appliedAt: now, healthy }, ...(history ?? [])].slice(0, LENGTH);
}

export function recordApplied(
  { metadata, status }: BundleDeployment,
  { revision, version, healthy }: { revision: string; version: string | undefined; healthy: boolean },
  pass: Pass<BundleDeployment>,
): void {
  const history = withRevision(status?.history, revision, healthy, timestamp());
  pass.setStatus({
    appliedRevision: revision,
    appliedVersion: version,
    appliedGeneration: metadata.generation,
    history,
  });
}
