import type { Patch } from "../../schemas/api/patch.ts";
import type { FileTree } from "../../schemas/file-tree.ts";
import type { Limits } from "../../schemas/limits.ts";
import { BUNDLEFILE, type Bundlefile } from "../../schemas/stored/bundlefile.ts";
import { Failure, listSome } from "../base/failure.ts";
import { escapeForYaml, toJson } from "../base/json.ts";
import { isWithin, readBundlefile } from "../manifest/bundlefile.ts";
import { type Build, classify, isManifestPath } from "../manifest/classify.ts";
import { findEmptyFiles } from "../manifest/empty-files.ts";
import { type ParsedObject, readObjects } from "../manifest/objects.ts";
import { failOnErrors, formatLocation, type Problem } from "../manifest/problem.ts";
import { newParseContext, type ParseContext, readDocuments } from "../manifest/yaml/documents.ts";
import { type Chart, type HelmInputs, prepareChart } from "./helm/template.ts";
import type { ImageMirror } from "./images.ts";
import { prepareKustomization } from "./kustomize.ts";
import type { ReadPatch } from "./patch/patches.ts";
import { buildsToRun, partRootsOf, selectedRoots, type Selection } from "./select-files.ts";
import { type VariableInputs, Variables } from "./variables/variables.ts";

export interface RenderInputs extends VariableInputs, Selection {
  /** More objects. Their strings have lost their quotes, so a placeholder in one always gives a string. */
  objects?: object[] | undefined;
  patches?: Patch[] | undefined;
  imageMirrors?: ImageMirror[] | undefined;
  helm?: HelmInputs | undefined;
}

export interface ParsedBundle {
  bundlefile: Bundlefile | undefined;
  /** The selected files that are not plain manifests. */
  otherFiles: Set<string>;
  /** With their variables replaced where these have values. */
  objects: ParsedObject[];
  /** Not yet applied. */
  patches: ReadPatch[];
  roots: string[];
  builds: Build[];
  /** The whole objects among a kustomization's inputs, as they are before it is built. */
  unbuiltObjects: ParsedObject[];
  variables: Variables;
  problems: Problem[];
}

/** Stands for a file name in the places of `inputs.objects`. */
export const INLINE_OBJECTS = "spec.objects";

/** Of any other file only the name matters, unless the bundle has something to build. */
export function isReadByRender(path: string): boolean {
  return isManifestPath(path) || path === BUNDLEFILE || path.endsWith("Kustomization");
}

/** Reads a bundle as far as it can be read. Rendering, lint, diff and the list of images all start from this. */
export function parseBundle(
  tree: FileTree,
  inputs: RenderInputs,
  limits: Limits,
  { isForBuilding = false } = {},
): ParsedBundle {
  const reading: ParseContext = { ...newParseContext(limits), keepsPlaceholders: !isForBuilding };
  const bundlefile = readBundlefile(tree, reading.problems);
  const variables = new Variables(bundlefile, inputs, limits);
  reading.substitute = variables.substitute;
  const roots = reading.problems.length === 0 ? selectedRoots(tree, bundlefile, inputs) : [""];
  const isSelected = (path: string): boolean => roots.some((root) => isWithin(path, root));
  const read = (path: string, into: ParseContext): ParsedObject[] =>
    readObjects(path, tree.get(path)?.data ?? new Uint8Array(), into);

  const { manifests, builds, buildInputs } = classify(tree, limits);
  // A path to a file or plain folder among a kustomization's own means those files as they are.
  const plainRoots = roots.filter((root) =>
    builds.every(
      ({ kind, folder }) => !isWithin(folder, root) && (kind === "kustomization" || !isWithin(root, folder)),
    ),
  );
  const plain = new Set([
    ...manifests,
    ...buildInputs.filter((path) => plainRoots.some((root) => isWithin(path, root))),
  ]);
  const ofBundle = [...plain].filter(isSelected).flatMap((path) => read(path, reading));
  const own: ParseContext = { ...reading, substitute: variables.substituteInOwnField };
  const objects = [
    ...ofBundle,
    ...(inputs.objects ?? []).flatMap((object, index) =>
      readObjects(`${INLINE_OBJECTS}[${index}]`, Buffer.from(escapeForYaml(toJson(object))), own),
    ),
  ];
  const patches = (inputs.patches ?? []).flatMap(({ patch, target }, index) =>
    readDocuments(`spec.patches[${index}]`, Buffer.from(patch), own).map((document) => ({
      ...document,
      target,
    })),
  );
  const lenient: ParseContext = { ...reading, problems: [] };
  const unbuiltObjects = buildInputs
    .filter((path) => !isForBuilding && isSelected(path) && !plain.has(path))
    .flatMap((path) => read(path, lenient));
  return {
    bundlefile,
    otherFiles: new Set([...tree.keys()].filter((path) => isSelected(path) && !plain.has(path))),
    objects,
    patches,
    roots,
    builds: builds.filter(({ kind, folder }) =>
      roots.some((root) => isWithin(folder, root) || (kind === "Helm chart" && isWithin(root, folder))),
    ),
    unbuiltObjects,
    variables,
    problems: [
      ...reading.problems,
      ...lenient.problems.filter(({ rule }) => rule !== "incomplete-object"),
      ...variables.problems,
      ...findEmptyFiles(tree, [...manifests, ...buildInputs].filter(isSelected)),
    ],
  };
}

/** A bundle with its variables replaced, before any program has run. */
export interface Prepared extends ParsedBundle {
  chart: Chart | undefined;
  kustomizations: { build: Build; files: FileTree }[];
}

export class MissingVariables extends Failure {}

export function prepareBundle(tree: FileTree, inputs: RenderInputs, limits: Limits): Prepared {
  const found = parseBundle(tree, inputs, limits, { isForBuilding: true });
  const { variables, bundlefile, roots } = found;
  const builds = buildsToRun(found.builds, roots, partRootsOf(bundlefile));
  const reading: ParseContext = { ...newParseContext(limits), substitute: variables.substitute };
  const own: ParseContext = { ...reading, substitute: variables.substituteInOwnField };
  const chartBuild = builds.find(({ kind }) => kind === "Helm chart");
  const chart = chartBuild && prepareChart(tree, chartBuild, inputs.helm ?? {}, reading, own);
  const kustomizations = builds
    .filter((build) => build !== chartBuild)
    .map((build) => ({ build, files: prepareKustomization(tree, build, reading) }));

  if (variables.missing.size > 0) {
    const names = [...variables.missing].map(
      ([name, place]) =>
        `${name} (${[variables.describe(name), formatLocation(place)].filter(Boolean).join("; ")})`,
    );
    const message = `these variables have no value: ${listSome(names, 100)}; give them with --set NAME=VALUE or in spec.variables`;
    throw new MissingVariables("InvalidManifest", message, { permanent: true });
  }
  const problems = [...new Set([...found.problems, ...reading.problems, ...variables.problems])];
  failOnErrors(problems);
  if (inputs.helm && !chart)
    throw new Failure(
      "InvalidSpec",
      "Helm's settings are given, but no chart is selected; remove them, or check the path",
      { permanent: true },
    );
  return { ...found, problems, chart, kustomizations };
}
