// Turns a bundle's files into the objects to apply. `load.ts` selects and parses the files and replaces variables.
// Then helm (`helm/`) and kustomize (`kustomize.ts`) build the charts and kustomizations, and last the deployment's
// patches (`patch/`) and image mirrors (`images.ts`) are applied.

import type { KubeObject, Role } from "../../schemas/external/object.ts";
import type { FileTree } from "../../schemas/file-tree.ts";
import type { Limits } from "../../schemas/limits.ts";
import type { Bundlefile } from "../../schemas/stored/bundlefile.ts";
import { sleep } from "../base/concurrency.ts";
import { Failure } from "../base/failure.ts";
import { checkLimit } from "../base/limits.ts";
import { isHook } from "../manifest/helm-annotations.ts";
import { findRepeatedObjects, type ParsedObject } from "../manifest/objects.ts";
import {
  collecting,
  failOnErrors,
  formatLocation,
  formatProblem,
  type Problem,
  type SourceLocation,
  withoutIgnored,
} from "../manifest/problem.ts";
import { chartMetadataOf } from "./helm/chart-metadata.ts";
import { findGenerated, type GeneratedField } from "./helm/generated/detect.ts";
import { hashesOfGivenPasswords } from "./helm/generated/password-hashes.ts";
import { buildChart, type BuiltChart, type ChartTarget } from "./helm/template.ts";
import { withMirroredImages } from "./images.ts";
import { buildKustomization } from "./kustomize.ts";
import { INLINE_OBJECTS, prepareBundle, type RenderInputs } from "./load.ts";
import { applyPatches } from "./patch/patches.ts";

export interface Rendering {
  objects: KubeObject[];
  /** The role of each entry of `objects`, in the same order. */
  roles: Role[];
  bundlefile: Bundlefile | undefined;
  /** The version in the Bundlefile, or else the version of the chart. */
  version: string | undefined;
  /** The Helm release name. Undefined if no chart is selected. */
  releaseName: string | undefined;
  chart: Pick<BuiltChart, "readsClock" | "valuesDigest" | "passwords"> | undefined;
  usedBuiltIns: string[];
  warnings: string[];
}

/**
 * Renders a bundle's files into the objects to apply. Any error fails the whole rendering, because applying a
 * partial result would prune the missing objects. If `signal` aborts, helm and kustomize are killed and the promise
 * rejects with the signal's reason.
 */
export async function render(
  tree: FileTree,
  inputs: RenderInputs,
  limits: Limits,
  target: ChartTarget = {},
  signal?: AbortSignal,
): Promise<Rendering> {
  signal?.throwIfAborted();
  const {
    bundlefile,
    objects: plain,
    patches,
    chart,
    kustomizations,
    variables,
    problems,
  } = prepareBundle(tree, inputs, limits);
  const releaseName = inputs.helm?.releaseName ?? target.releaseName ?? "release-name";
  const kubernetesVersion = inputs.builtIns?.KUBERNETES_VERSION;
  const builds = [
    Promise.resolve(
      chart && buildChart(chart, { ...target, releaseName, kubernetesVersion }, limits, signal),
    ),
    ...kustomizations.map(({ build, files }) => buildKustomization(files, build, limits, signal)),
  ] as const;
  // Wait for every build before throwing. A failure ends a worker thread, and each build must first remove its
  // temporary files, which contain values.
  await Promise.allSettled(builds);
  signal?.throwIfAborted();
  const [builtChart, ...built] = await Promise.all(builds);
  const warnings = [
    ...withoutIgnored(problems, bundlefile).map(formatProblem),
    ...(builtChart?.warnings ?? []),
  ];
  const hooks = new Set<SourceLocation>(
    builtChart?.objects.filter(({ object }) => isHook(object)).map(({ place }) => place),
  );
  const patchProblems: Problem[] = [];
  const warn = (place: SourceLocation, message: string): void =>
    void warnings.push(`${formatLocation(place)}: ${message}`);
  const objects =
    collecting(patchProblems, () =>
      applyPatches([...(builtChart?.objects ?? []), ...built.flat(), ...plain], patches, warn),
    ) ?? [];
  // A patch can turn a hook into an ordinary object.
  const isChartHook = ({ object, place }: ParsedObject): boolean => hooks.has(place) && isHook(object);
  const nonHooks = objects.filter((parsed) => !isChartHook(parsed));
  failOnErrors([...patchProblems, ...findRepeatedObjects(nonHooks)]);
  checkLimit(limits, "objects", objects.length, "the bundle");
  if (objects.length === 0) throw noObjects(tree, Boolean(chart) || built.length > 0);

  const unknown = variables.unused.filter(
    (name) => Object.hasOwn(inputs.values ?? {}, name) && !Object.hasOwn(bundlefile?.variables ?? {}, name),
  );
  return {
    objects: objects.map(({ object }) => withMirroredImages(object, inputs.imageMirrors ?? [])),
    roles: objects.map((parsed) =>
      isChartHook(parsed) ? "hook" : parsed.place.file.startsWith(INLINE_OBJECTS) ? "extra" : "bundle",
    ),
    bundlefile,
    version: bundlefile?.version ?? (chart && chartMetadataOf(tree, chart.build).version),
    releaseName: chart && releaseName,
    chart: builtChart && {
      readsClock: builtChart.readsClock,
      valuesDigest: builtChart.valuesDigest,
      passwords: builtChart.passwords,
    },
    usedBuiltIns: [...new Set([...variables.usedBuiltIns, ...(chart ? ["KUBERNETES_VERSION"] : [])])],
    warnings: [
      ...warnings,
      ...unknown.map((name) => `a value is given for ${name}, which the bundle neither declares nor uses`),
    ],
  };
}

/** A chart or kustomization produced no objects. With other values it might produce some. */
export class EmptyBuild extends Failure {}

function noObjects(tree: FileTree, isBuilt: boolean): Failure {
  const options = { permanent: true };
  if (isBuilt)
    return new EmptyBuild(
      "InvalidManifest",
      "the bundle builds to no objects; check its values and patches",
      options,
    );
  const hasTarball = [...tree.keys()].some((path) => /\.(tgz|tar(\.gz)?)$/.test(path));
  const message = `the bundle contains no objects; it needs .yaml, .yml or .json files${hasTarball ? "; if they are inside the tarball that it contains, use the format flux, which unpacks it" : ""}`;
  return new Failure("InvalidManifest", message, options);
}

export interface SampledRendering extends Rendering {
  /** The fields in which the chart generates values. The samples in `objects` must never be applied to a cluster. */
  generated: GeneratedField[];
  /** The keys of the generated fields that contain hashes of passwords from the chart's values. */
  hashKeys: string[];
}

/**
 * Renders a chart several times to find the values that it generates, such as random passwords. If two runs differ,
 * a third run makes it unlikely that random text which matched by chance is treated as fixed. `signal` stops the
 * sampling between runs; `renderOnce` must pass it to `render` itself.
 */
export async function renderAndSample(
  renderOnce: () => Promise<Rendering>,
  signal?: AbortSignal,
): Promise<SampledRendering> {
  const sample = (): Promise<Rendering> => {
    signal?.throwIfAborted();
    return renderOnce();
  };
  const first = await sample();
  // A timestamp differs between two runs only if they are at least a second apart.
  if (first.chart?.readsClock) await sleep(1000, signal);
  const samples = first.releaseName === undefined ? [] : [(await sample()).objects];
  if (findGenerated(first.objects, samples).length > 0) samples.push((await sample()).objects);
  const generated = findGenerated(first.objects, samples);
  const hashKeys = await hashesOfGivenPasswords(generated, first.chart?.passwords ?? []);
  signal?.throwIfAborted();
  return { ...first, generated, hashKeys };
}
