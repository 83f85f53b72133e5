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

/** What a hold on this Cluster can be about now. One about anything else is left over. */
export function subjectOf(cluster: KubeObject): string | undefined {
  return cluster.metadata.deletionTimestamp ? DELETION : topologyVersion(cluster);
}

/** It names what it lifts, so that it does not lift the next upgrade's holds too. */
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

/** A hold's next record. Its clock runs from when this hook first held this subject. */
export function nextHoldRecord(
  earlier: HoldRecord | undefined,
  hold: Pick<HoldRecord, "hook" | "subject" | "step" | "isQueued" | "message">,
  policy: HoldPolicy,
  nowMs: number,
): HoldRecord {
  const isSame = (["hook", "subject", "step", "isQueued"] as const).every(
    (field) => earlier?.[field] === hold[field],
  );
  const since = isSame ? earlier?.since : undefined;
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

/** Each minor after `from`, up to `to`. A hint gives the patch version of one that is on the way. */
export function versionsOnTheWay(from: string | undefined, to: string, hints: string[] = []): string[] {
  const [[major = "", first = ""], [goalMajor, last = ""]] = [(from ?? to).split("."), to.split(".")];
  const count = major === goalMajor ? Math.max(0, Number(last) - Number(first) - 1) : 0;
  const minors = Array.from({ length: count }, (_, index) => `${major}.${Number(first) + index + 1}.`);
  return [
    ...minors.map(
      (minor) => hints.map(toKubernetesVersion).find((hint) => hint?.startsWith(minor)) ?? `${minor}0`,
    ),
    to,
  ];
}

/** Those of these sets that none of the others depends on, directly or through any set. Sets in a cycle go together. */
export function freeToUninstall(
  remaining: string[],
  findSet: (name: string) => BundleSet | undefined,
): string[] {
  const needs = (start: string): Set<string> => {
    const found = new Set([start]);
    for (const name of found) {
      const { template, overrides = [] } = findSet(name)?.spec ?? {};
      for (const spec of [template?.spec, ...overrides.map((override) => override.spec)])
        for (const other of spec?.dependsOn ?? []) found.add(other.name);
    }
    return found;
  };
  const needed = new Map(remaining.map((name) => [name, needs(name)]));
  return remaining.filter((name) =>
    remaining.every((other) => !needed.get(other)?.has(name) || needed.get(name)?.has(other)),
  );
}
