// Pure decisions about lifecycle holds, which block a Cluster API operation until the add-ons are ready for it.
// This file handles the holds on a Cluster's upgrade and deletion, `machine-hooks.ts` handles those on a Machine's
// deletion, and `node-lease.ts` reads a node's maintenance Lease. `controller/lifecycle` acts on the results.

import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import type { BundleSet } from "../../schemas/api/bundle-set.ts";
import { durationMs } from "../../schemas/api/duration.ts";
import { HoldRecord, type Lifecycle } from "../../schemas/api/lifecycle.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import { tryParseJson } from "../base/json.ts";
import { toKubernetesVersion } from "../base/semver-range.ts";
import { topologyVersion } from "../clusterapi/cluster.ts";

export type HoldPolicy = Pick<Lifecycle, "timeout" | "onTimeout">;

const DELETION = "delete";

export function parseHold(text: string | undefined): HoldRecord | undefined {
  return HoldRecord.safeParse(tryParseJson(text ?? "")).data;
}

/**
 * Returns the operation that a lifecycle hold on this Cluster can block: its deletion, or the upgrade to its
 * topology version. A hold with any other subject is stale.
 */
export function subjectOf(cluster: KubeObject): string | undefined {
  return cluster.metadata.deletionTimestamp ? DELETION : topologyVersion(cluster);
}

/**
 * Whether the user has lifted the Cluster's lifecycle holds. The annotation must name the current operation, so
 * that it does not also lift the holds of the next upgrade.
 */
export function isLifted(cluster: KubeObject): boolean {
  const lifted = cluster.metadata.annotations?.[ANNOTATIONS.liftHolds.key];
  return lifted !== undefined && (toKubernetesVersion(lifted) ?? lifted) === subjectOf(cluster);
}

export function liftCommand(cluster: KubeObject): string {
  const { namespace = "", name } = cluster.metadata;
  return `kubectl annotate --overwrite cluster ${name} -n ${namespace} ${ANNOTATIONS.liftHolds.key}=${subjectOf(cluster) ?? ""}`;
}

export function isPastTimeout(
  since: string | undefined,
  { timeout }: Pick<HoldPolicy, "timeout">,
  nowMs: number,
): boolean {
  return since !== undefined && nowMs - Date.parse(since) >= durationMs(timeout);
}

/** Returns a lifecycle hold's updated record. The timeout counts from when this hook first blocked this subject. */
export function nextHoldRecord(
  previous: HoldRecord | undefined,
  hold: Pick<HoldRecord, "hook" | "subject" | "step" | "isQueued" | "message">,
  policy: HoldPolicy,
  nowMs: number,
): HoldRecord {
  const isSame = (["hook", "subject", "step", "isQueued"] as const).every(
    (field) => previous?.[field] === hold[field],
  );
  const since = isSame ? previous?.since : undefined;
  const record: HoldRecord = {
    version: 1,
    ...hold,
    message: hold.message?.slice(0, 1000),
    since: since ?? new Date(nowMs).toISOString(),
  };
  return policy.onTimeout === "Proceed" && !hold.isQueued && isPastTimeout(record.since, policy, nowMs)
    ? { ...record, isOver: true }
    : record;
}

/**
 * Returns one version for each minor version after `from`, ending with `to`. An intermediate minor version takes
 * its patch version from `knownVersions`, or else uses 0.
 */
export function versionsOnTheWay(
  from: string | undefined,
  to: string,
  knownVersions: string[] = [],
): string[] {
  const [major = "", first = ""] = (from ?? to).split(".");
  const [targetMajor, last = ""] = to.split(".");
  const count = major === targetMajor ? Math.max(0, Number(last) - Number(first) - 1) : 0;
  const minors = Array.from({ length: count }, (_, index) => `${major}.${Number(first) + index + 1}.`);
  return [
    ...minors.map(
      (minor) =>
        knownVersions.map(toKubernetesVersion).find((known) => known?.startsWith(minor)) ?? `${minor}0`,
    ),
    to,
  ];
}

/**
 * Returns the remaining sets that no other remaining set depends on, directly or through any other set. Sets in a
 * dependency cycle are uninstalled together.
 */
export function freeToUninstall(
  remaining: string[],
  findSet: (name: string) => BundleSet | undefined,
): string[] {
  const dependenciesOf = (start: string): Set<string> => {
    const found = new Set([start]);
    for (const name of found) {
      const { template, overrides = [] } = findSet(name)?.spec ?? {};
      for (const spec of [template?.spec, ...overrides.map((override) => override.spec)])
        for (const other of spec?.dependsOn ?? []) found.add(other.name);
    }
    return found;
  };
  const dependencies = new Map(remaining.map((name) => [name, dependenciesOf(name)]));
  return remaining.filter((name) =>
    remaining.every((other) => !dependencies.get(other)?.has(name) || dependencies.get(name)?.has(other)),
  );
}
