import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import { reportOf } from "../../src/status/reports.ts";
import type { AuditEntry } from "../../test/bed/cluster.ts";
import { isUntrusted, objectsOf, type Release, releaseNumberIn } from "./releases.ts";

/**
 * Checks the controller's writes in one cluster's audit log, and counts its deletions. Throws at the first
 * wrong write.
 */
export function checkAuditLog(log: AuditEntry[], releases: Release[], restarts: Map<number, number>): number {
  let latest = 0;
  let deletions = 0;
  for (const [index, { verb, user, objectRef, responseStatus }] of log.entries()) {
    latest = Math.max(latest, restarts.get(index) ?? 0);
    if (user.username === "admin") continue;
    const name = objectRef?.name ?? "";
    const number = releaseNumberIn(name);
    if (number !== undefined && isUntrusted(releases[number]))
      throw new Error(`${name} of a forged release was sent`);
    if (!verb.startsWith("delete")) {
      latest = Math.max(latest, number ?? 0);
      continue;
    }
    if ((responseStatus?.code ?? 0) >= 400) continue;
    const running = releases[latest] as Release;
    const isStale =
      (number !== undefined || name === "extra") &&
      !objectsOf(running).some(({ metadata }) => metadata.name === name);
    if (!isStale) throw new Error(`${name} was deleted, although release ${latest} was running`);
    if (running.quality === "broken")
      throw new Error(`${name} was pruned, although release ${latest} was not healthy`);
    deletions++;
  }
  return deletions;
}

/**
 * A Ready cluster may be updated only while fewer than `budget` other clusters are still waiting to be
 * healthy with their update.
 */
export function exceedsBudget(before: BundleDeployment, others: BundleDeployment[], budget: number): boolean {
  const isUpdating = ({ spec, status }: BundleDeployment): boolean =>
    !status?.history?.some(({ revision, healthy }) => healthy && revision === spec.revision);
  return reportOf(before).ready && others.filter(isUpdating).length >= budget;
}
