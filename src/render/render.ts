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
  /** Of each object. */
  roles: Role[];
  bundlefile: Bundlefile | undefined;
  /** The Bundlefile's, or else the chart's. */
  version: string | undefined;
  /** Undefined without a chart. */
  releaseName: string | undefined;
  chart: Pick<BuiltChart, "readsClock" | "valuesDigest" | "passwords"> | undefined;
  usedBuiltIns: string[];
  warnings: string[];
}

/** A bundle's files as the objects to apply. It fails as a whole: a partial result would prune the rest. */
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
  // Each must have removed its files, which hold values, before a failure ends this thread.
  await Promise.allSettled(builds);
  signal?.throwIfAborted();
  const [ofChart, ...built] = await Promise.all(builds);
  const warnings = [...withoutIgnored(problems, bundlefile).map(formatProblem), ...(ofChart?.warnings ?? [])];
  const hooks = new Set<SourceLocation>(
    ofChart?.objects.filter(({ object }) => isHook(object)).map(({ place }) => place),
  );
  const faults: Problem[] = [];
  const warn = (place: SourceLocation, message: string): void =>
    void warnings.push(`${formatLocation(place)}: ${message}`);
  const objects =
    collecting(faults, () =>
      applyPatches([...(ofChart?.objects ?? []), ...built.flat(), ...plain], patches, warn),
    ) ?? [];
  // A patch may make a hook an ordinary object.
  const isRun = ({ object, place }: ParsedObject): boolean => hooks.has(place) && isHook(object);
  const lasting = objects.filter((placed) => !isRun(placed));
  failOnErrors([...faults, ...findRepeatedObjects(lasting)]);
  checkLimit(limits, "objects", objects.length, "the bundle");
  if (objects.length === 0) throw noObjects(tree, Boolean(chart) || built.length > 0);

  const unknown = variables.unused.filter(
    (name) => Object.hasOwn(inputs.values ?? {}, name) && !Object.hasOwn(bundlefile?.variables ?? {}, name),
  );
  return {
    objects: objects.map(({ object }) => withMirroredImages(object, inputs.imageMirrors ?? [])),
    roles: objects.map((placed) =>
      isRun(placed) ? "hook" : placed.place.file.startsWith(INLINE_OBJECTS) ? "extra" : "bundle",
    ),
    bundlefile,
    version: bundlefile?.version ?? (chart && chartMetadataOf(tree, chart.build).version),
    releaseName: chart && releaseName,
    chart: ofChart && {
      readsClock: ofChart.readsClock,
      valuesDigest: ofChart.valuesDigest,
      passwords: ofChart.passwords,
    },
    usedBuiltIns: [...new Set([...variables.usedBuiltIns, ...(chart ? ["KUBERNETES_VERSION"] : [])])],
    warnings: [
      ...warnings,
      ...unknown.map((name) => `a value is given for ${name}, which the bundle neither declares nor uses`),
    ],
  };
}

/** A chart or kustomization gave no objects, which other values may change. */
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
  const message = `the bundle holds no objects; it needs .yaml, .yml or .json files${hasTarball ? ", and if they are in its tarball, the format flux unpacks that" : ""}`;
  return new Failure("InvalidManifest", message, options);
}

export interface SampledRendering extends Rendering {
  /** Where a chart makes up values. Those in `objects` must reach no cluster. */
  generated: GeneratedField[];
  /** The keys of those among them that are hashes of given passwords. */
  hashKeys: string[];
}

/** Renders a chart more than once, to learn what it makes up. A third run keeps chance from passing for fixed text. */
export async function renderAndSample(
  renderOnce: () => Promise<Rendering>,
  signal?: AbortSignal,
): Promise<SampledRendering> {
  const sample = (): Promise<Rendering> => {
    signal?.throwIfAborted();
    return renderOnce();
  };
  const first = await sample();
  // A timestamp shows only once its second has passed.
  if (first.chart?.readsClock) await sleep(1000, signal);
  const samples = first.releaseName === undefined ? [] : [(await sample()).objects];
  if (findGenerated(first.objects, samples).length > 0) samples.push((await sample()).objects);
  const generated = findGenerated(first.objects, samples);
  const hashKeys = await hashesOfGivenPasswords(generated, first.chart?.passwords ?? []);
  signal?.throwIfAborted();
  return { ...first, generated, hashKeys };
}
