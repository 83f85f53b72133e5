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
      const isThere = values?.length
        ? values.some((value) => labels[key] === value)
        : Object.hasOwn(labels, key);
      return isThere === (operator === "In" || operator === "Exists");
    })
  );
}

/** The hash keeps `a-b` with `c` apart from `a` with `b-c`. It fits a label, and holds no UID, so a move finds the same name. */
export function deploymentName(set: string, cluster: string): string {
  return `${`${set}-${cluster}`.slice(0, 52).replace(/[.-]+$/, "")}-${shortHash(`${set}/${cluster}`).slice(0, 10)}`;
}

/** How many of these clusters may be disturbed at once. */
export function maxUnavailable({ rollout }: BundleSetSpec, clusters: number): number {
  const budget = rollout?.maxUnavailable ?? "10%";
  return Math.max(1, typeof budget === "number" ? budget : Math.floor((clusters * parseInt(budget)) / 100));
}

/** The last override that says so wins. These two act at once and are no part of a release. */
export function immediateSettings(
  { template, overrides = [] }: BundleSetSpec,
  labels: Labels,
): { hold: boolean; deletionPolicy: "Delete" | "Orphan" } {
  return overrides
    .filter(({ clusterSelector }) => selects(clusterSelector, labels))
    .reduce<ReturnType<typeof immediateSettings>>(
      (present, { hold, spec }) => ({
        hold: hold ?? present.hold,
        deletionPolicy: spec?.deletionPolicy ?? present.deletionPolicy,
      }),
      { hold: false, deletionPolicy: template?.spec?.deletionPolicy ?? "Delete" },
    );
}
