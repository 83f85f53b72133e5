import type { BundleSetSpec, LabelSelector } from "../../schemas/api/bundle-set.ts";
import { shortHash } from "../base/digest.ts";

export type Labels = Record<string, string> | undefined;

export function selects(
  { matchLabels = {}, matchExpressions = [] }: LabelSelector,
  labels: Labels = {},
): boolean {
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(({ key, operator, values }) => {
      const isPresent = values?.length
        ? values.some((value) => labels[key] === value)
        : Object.hasOwn(labels, key);
      return isPresent === (operator === "In" || operator === "Exists");
    })
  );
}

/**
 * Returns the name of a set's deployment for a cluster. The hash distinguishes set `a-b` with cluster `c` from set
 * `a` with cluster `b-c`. The name fits in a label value, and contains no UID, so it stays the same after a move.
 */
export function deploymentName(set: string, cluster: string): string {
  return `${`${set}-${cluster}`.slice(0, 52).replace(/[.-]+$/, "")}-${shortHash(`${set}/${cluster}`).slice(0, 10)}`;
}

/** Returns how many of this number of clusters may be unavailable at the same time. The result is at least 1. */
export function maxUnavailable({ rollout }: BundleSetSpec, clusters: number): number {
  const budget = rollout?.maxUnavailable ?? "10%";
  return Math.max(1, typeof budget === "number" ? budget : Math.floor((clusters * parseInt(budget)) / 100));
}

/**
 * Returns the two settings that take effect immediately and are not part of a release. The last matching override
 * that sets a field wins.
 */
export function immediateSettings(
  { template, overrides = [] }: BundleSetSpec,
  labels: Labels,
): { hold: boolean; deletionPolicy: "Delete" | "Orphan" } {
  return overrides
    .filter(({ clusterSelector }) => selects(clusterSelector, labels))
    .reduce<ReturnType<typeof immediateSettings>>(
      (current, { hold, spec }) => ({
        hold: hold ?? current.hold,
        deletionPolicy: spec?.deletionPolicy ?? current.deletionPolicy,
      }),
      { hold: false, deletionPolicy: template?.spec?.deletionPolicy ?? "Delete" },
    );
}
