import { DeploymentFields, OWN_PROVISIONER } from "../../schemas/api/bundle-deployment.ts";
import type { ReleaseDocument } from "../../schemas/api/bundle-set.ts";
import { durationMs } from "../../schemas/api/duration.ts";
import { compareText } from "../../schemas/file-tree.ts";
import { isJsonObject } from "../../schemas/json.ts";

// Normalizes releases and specs, so that writing the same settings in a different way starts no rollout. The
// normalized forms are only compared, and never stored.

type Spec = ReleaseDocument["spec"];

const DEFAULTS = DeploymentFields.pick({
  provisioner: true,
  mode: true,
  prune: true,
  interval: true,
  timeout: true,
}).parse({});

export function normalRelease({ bundles, metadata, spec, overrides }: ReleaseDocument): unknown {
  return {
    bundles: bundles.map(normalChange),
    metadata: withoutEmpty(metadata),
    spec: normalSpec(spec),
    overrides: overrides
      .map(({ clusterSelector, spec = {} }) => ({
        selector: withoutEmpty(clusterSelector),
        spec: normalChange(spec),
      }))
      .filter(({ spec }) => Object.keys(spec).length > 0),
  };
}

/** Normalizes a complete spec, in which a missing field has its default value. */
export function normalSpec(spec: Spec): object {
  const isOwn = (spec.provisioner ?? OWN_PROVISIONER) === OWN_PROVISIONER;
  return normalChange({
    ...DEFAULTS,
    createNamespace: false,
    driftDetection: isOwn ? "Watch" : "Interval",
    ...withoutEmpty(spec),
  });
}

/**
 * Normalizes an override. Defaults are not filled in, because a default value in an override replaces the
 * template's.
 */
function normalChange(spec: Spec): object {
  const withOptional = <T extends { optional?: boolean | undefined }>(item: T): T => ({
    ...item,
    optional: item.optional ?? false,
  });
  const byName = (left: { name: string }, right: { name: string }): number =>
    compareText(left.name, right.name);
  return withoutEmpty({
    ...spec,
    interval: spec.interval && durationMs(spec.interval),
    timeout: spec.timeout && durationMs(spec.timeout),
    variables: spec.variables && [...spec.variables].sort(byName),
    variablesFrom: spec.variablesFrom?.map(withOptional),
    dependsOn: spec.dependsOn
      ?.map((item) => withOptional({ ...item, until: item.until ?? "Ready" }))
      .sort(byName),
    helm: withoutEmpty({ ...spec.helm, valuesFrom: spec.helm?.valuesFrom?.map(withOptional) }),
  });
}

/**
 * Removes empty fields at the top level only. Inside Helm values and variables, an empty list or mapping has a
 * meaning.
 */
export function withoutEmpty<T extends object>(fields: T | undefined): Partial<T> {
  const isEmpty = (value: unknown): boolean =>
    value === undefined || ((Array.isArray(value) || isJsonObject(value)) && Object.keys(value).length === 0);
  return Object.fromEntries(
    Object.entries(fields ?? {}).filter(([, value]) => !isEmpty(value)),
  ) as Partial<T>;
}
