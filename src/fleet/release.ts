import type { BundleSetSpec, OverrideSpec, ReleaseDocument } from "../../schemas/api/bundle-set.ts";
import type { JsonObject } from "../../schemas/json.ts";
import { shortHash } from "../base/digest.ts";
import { isSameJson, mergeValues, toCanonicalJson } from "../base/json.ts";
import { parseRange } from "../base/semver-range.ts";
import { normalRelease, normalSpec, withoutEmpty } from "./normal-form.ts";
import { type Labels, selects } from "./selection.ts";

/** What is known of one entry of `spec.bundles`. */
export interface BundleRevision {
  revision: string;
  /** Its Bundlefile's range. */
  kubernetes: string | undefined;
  /** Its chart's `kubeVersion`, which holds whatever the set says. */
  chartKubernetes?: string | undefined;
}

/** What a release gives a group of clusters, less what is particular to each. */
export interface ClusterSpec {
  bundle: string;
  /** Undefined while that Bundle has no artifact. */
  revision: string | undefined;
  spec: ReleaseDocument["spec"];
  /** Equal if nothing would change. */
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

/** A set's template, overrides and revisions at one moment. */
export class Release {
  readonly id: string;
  readonly document: ReleaseDocument;
  readonly #ranges: ((version: string) => boolean)[];
  readonly #specs = new Map<string, ClusterSpec>();
  /** By version, since a fleet has many clusters and few versions. */
  readonly #firstFits = new Map<string, number>();

  constructor(document: ReleaseDocument) {
    this.document = document;
    this.id = shortHash(toCanonicalJson(document)).slice(0, 10);
    this.#ranges = document.bundles.map(({ name, kubernetes = "*", chartKubernetes = "*" }) => {
      const ranges = [kubernetes, chartKubernetes].map((range) =>
        parseRange(range, `the Kubernetes range of the bundle ${name}`),
      );
      return (version) => ranges.every((fits) => fits(version));
    });
  }

  static of(
    { bundles, template, overrides = [] }: BundleSetSpec,
    offers: (BundleRevision | undefined)[],
  ): Release {
    const staged = <T extends OverrideSpec>({ deletionPolicy, ...rest }: T): Omit<T, "deletionPolicy"> =>
      rest;
    return new Release({
      version: 1,
      bundles: bundles.map((choice, index) => ({
        ...choice,
        revision: offers[index]?.revision,
        kubernetes: choice.kubernetes ?? offers[index]?.kubernetes,
        chartKubernetes: offers[index]?.chartKubernetes,
      })),
      metadata: template?.metadata,
      spec: staged<OverrideSpec>(template?.spec ?? {}),
      overrides: overrides
        .map(({ clusterSelector, spec = {} }) => ({ clusterSelector, spec: staged(spec) }))
        .filter(({ spec }) => Object.keys(spec).length > 0),
    });
  }

  /** The id hashes the document as it is written, so two releases with different ids may mean the same. */
  meansTheSameAs(other: Release): boolean {
    return other.id === this.id || isSameJson(normalRelease(other.document), normalRelease(this.document));
  }

  /** Undefined if no bundle fits the version. */
  specFor(version: string, labels: Labels): ClusterSpec | undefined {
    const { bundles, overrides, spec, metadata } = this.document;
    const index = this.#firstFits.get(version) ?? this.#ranges.findIndex((fits) => fits(version));
    this.#firstFits.set(version, index);
    if (!bundles[index]) return undefined;
    const matches = overrides.map(({ clusterSelector }) => selects(clusterSelector, labels));
    const key = `${index} ${matches.map(Number).join("")}`;
    const known = this.#specs.get(key);
    if (known) return known;

    const { name, revision, kubernetes, chartKubernetes, ...own } = bundles[index];
    const merged = [
      own,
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

  /** The same, if it can be applied. */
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
