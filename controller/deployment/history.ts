import type { HistoryEntry } from "../../schemas/bundle-deployment.ts";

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
