// Pure decisions for a BundleSet. The set's template, overrides and Bundle revisions are frozen into a Release
// (this file). `rollout/` decides which release each cluster gets, `desired-deployment.ts` builds the cluster's
// BundleDeployment from that release, and `set-status.ts` summarizes the result. `controller/set` does all reads
// and writes.

import type { BundleSetSpec, OverrideSpec, ReleaseDocument } from "../../schemas/api/bundle-set.ts";
import type { JsonObject } from "../../schemas/json.ts";
import { shortHash } from "../base/digest.ts";
import { isSameJson, mergeValues, toCanonicalJson } from "../base/json.ts";
import { parseRange } from "../base/semver-range.ts";
import { normalRelease, normalSpec, withoutEmpty } from "./normal-form.ts";
import { type Labels, selects } from "./selection.ts";

/** The resolved revision of one entry of `spec.bundles`. */
export interface BundleRevision {
  revision: string;
  /** The Kubernetes version range in the Bundlefile. */
  kubernetes: string | undefined;
  /** The chart's `kubeVersion`. Unlike the Bundlefile's range, the set cannot override it. */
  chartKubernetes?: string | undefined;
}

/**
 * The deployment spec that a release has for a group of clusters, without the fields that differ for each cluster.
 */
export interface ClusterSpec {
  bundle: string;
  /** Undefined while that Bundle has no artifact. */
  revision: string | undefined;
  spec: ReleaseDocument["spec"];
  /** Two specs with the same digest have the same effect on a cluster. */
  digest: string;
}

const APPENDED = [
  "variablesFrom",
  "secrets",
  "objects",
  "patches",
  "imageMirrors",
  "ignoreFields",
  "healthChecks",
] as const;
const MERGED_BY_NAME = ["variables", "dependsOn"] as const;

/**
 * A snapshot of a set's template, overrides and revisions. The id is a hash of the document, so any change to the
 * document's keys starts a rollout in every fleet.
 */
export class Release {
  readonly id: string;
  readonly document: ReleaseDocument;
  readonly #ranges: ((version: string) => boolean)[];
  readonly #specs = new Map<string, ClusterSpec>();
  /**
   * Caches the index of the first matching bundle for each version, because a fleet has many clusters and few
   * versions.
   */
  readonly #bundleIndexByVersion = new Map<string, number>();

  constructor(document: ReleaseDocument) {
    this.document = document;
    this.id = shortHash(toCanonicalJson(document)).slice(0, 10);
    this.#ranges = document.bundles.map(({ name, kubernetes = "*", chartKubernetes = "*" }) => {
      const ranges = [kubernetes, chartKubernetes].map((range) =>
        parseRange(range, `the Kubernetes range of the bundle ${name}`),
      );
      return (version) => ranges.every((isInRange) => isInRange(version));
    });
  }

  static of(
    { bundles, template, overrides = [] }: BundleSetSpec,
    revisions: (BundleRevision | undefined)[],
  ): Release {
    const withoutDeletionPolicy = <T extends OverrideSpec>({
      deletionPolicy,
      ...rest
    }: T): Omit<T, "deletionPolicy"> => rest;
    return new Release({
      version: 1,
      bundles: bundles.map((choice, index) => ({
        ...choice,
        revision: revisions[index]?.revision,
        kubernetes: choice.kubernetes ?? revisions[index]?.kubernetes,
        chartKubernetes: revisions[index]?.chartKubernetes,
      })),
      metadata: template?.metadata,
      spec: withoutDeletionPolicy<OverrideSpec>(template?.spec ?? {}),
      overrides: overrides
        .map(({ clusterSelector, spec = {} }) => ({ clusterSelector, spec: withoutDeletionPolicy(spec) }))
        .filter(({ spec }) => Object.keys(spec).length > 0),
    });
  }

  /**
   * Compares the normalized documents. The id hashes the document as written, so different ids can have the same
   * meaning.
   */
  meansTheSameAs(other: Release): boolean {
    return other.id === this.id || isSameJson(normalRelease(other.document), normalRelease(this.document));
  }

  /**
   * Returns the spec for a cluster with this Kubernetes version and these labels, or undefined if no bundle
   * matches.
   */
  specFor(version: string, labels: Labels): ClusterSpec | undefined {
    const { bundles, overrides, spec, metadata } = this.document;
    const index =
      this.#bundleIndexByVersion.get(version) ?? this.#ranges.findIndex((isInRange) => isInRange(version));
    this.#bundleIndexByVersion.set(version, index);
    if (!bundles[index]) return undefined;
    const matches = overrides.map(({ clusterSelector }) => selects(clusterSelector, labels));
    const key = `${index} ${matches.map(Number).join("")}`;
    const known = this.#specs.get(key);
    if (known) return known;

    const { name, revision, kubernetes, chartKubernetes, ...bundleSpec } = bundles[index];
    const merged = [
      bundleSpec,
      ...overrides.flatMap((override, at) => (matches[at] ? (override.spec ?? []) : [])),
    ].reduce<ClusterSpec["spec"]>(mergeSpecs, spec);
    const clusterSpec = {
      bundle: name,
      revision,
      spec: merged,
      digest: shortHash(toCanonicalJson([name, revision, normalSpec(merged), withoutEmpty(metadata)])),
    };
    this.#specs.set(key, clusterSpec);
    return clusterSpec;
  }

  /** Like `specFor`, but also returns undefined while the Bundle has no artifact. */
  deployableSpecFor(version: string, labels: Labels): ClusterSpec | undefined {
    const clusterSpec = this.specFor(version, labels);
    return clusterSpec?.revision ? clusterSpec : undefined;
  }
}

function mergeSpecs(base: ClusterSpec["spec"], change: OverrideSpec): ClusterSpec["spec"] {
  const lists = [...APPENDED, ...MERGED_BY_NAME].flatMap((field): [string, unknown[]][] => {
    const both = [...(base[field] ?? []), ...(change[field] ?? [])];
    const isKeyed = (MERGED_BY_NAME as readonly string[]).includes(field);
    const items = isKeyed
      ? [...new Map(both.map((item) => [(item as { name: string }).name, item])).values()]
      : both;
    return items.length > 0 ? [[field, items]] : [];
  });
  const helm = base.helm &&
    change.helm && {
      releaseName: change.helm.releaseName ?? base.helm.releaseName,
      values: mergeValues((base.helm.values ?? {}) as JsonObject, (change.helm.values ?? {}) as JsonObject),
      valuesFrom: [...(base.helm.valuesFrom ?? []), ...(change.helm.valuesFrom ?? [])],
    };
  const leavesHandOver = change.mode !== undefined && change.mode !== "HandOver";
  return {
    ...base,
    ...(leavesHandOver && { handOver: undefined }),
    ...change,
    ...Object.fromEntries(lists),
    ...(helm && { helm }),
  };
}
