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
  /**
   * Extra objects from `spec.objects`. They are JSON, where every string is quoted, so a placeholder always becomes
   * a string.
   */
  objects?: object[] | undefined;
  patches?: Patch[] | undefined;
  imageMirrors?: ImageMirror[] | undefined;
  helm?: HelmInputs | undefined;
}

export interface ParsedBundle {
  bundlefile: Bundlefile | undefined;
  /** The selected files that are not plain manifests. */
  otherFiles: Set<string>;
  /** The objects of the plain manifests and `spec.objects`. Variables that have a value are replaced. */
  objects: ParsedObject[];
  /** The parsed patches, which are not applied yet. */
  patches: ReadPatch[];
  roots: string[];
  builds: Build[];
  /** The complete objects in a kustomization's input files, before kustomize changes them. */
  unbuiltObjects: ParsedObject[];
  variables: Variables;
  problems: Problem[];
}

/** Used as the file name in the locations of `inputs.objects`. */
export const INLINE_OBJECTS = "spec.objects";

/**
 * Whether rendering needs a file's content. For other files it needs only the name, unless the bundle has a build.
 */
export function isReadByRender(path: string): boolean {
  return isManifestPath(path) || path === BUNDLEFILE || path.endsWith("Kustomization");
}

/**
 * Parses as much of a bundle as possible and collects its problems. Render, lint, diff and image listing all start
 * here.
 */
export function parseBundle(
  tree: FileTree,
  inputs: RenderInputs,
  limits: Limits,
  { isForBuilding = false } = {},
): ParsedBundle {
  const context: ParseContext = { ...newParseContext(limits), keepsPlaceholders: !isForBuilding };
  const bundlefile = readBundlefile(tree, context.problems);
  const variables = new Variables(bundlefile, inputs, limits);
  context.substitute = variables.substitute;
  const roots = context.problems.length === 0 ? selectedRoots(tree, bundlefile, inputs) : [""];
  const isSelected = (path: string): boolean => roots.some((root) => isWithin(path, root));
  const read = (path: string, into: ParseContext): ParsedObject[] =>
    readObjects(path, tree.get(path)?.data ?? new Uint8Array(), into);

  const { manifests, builds, buildInputs } = classify(tree, limits);
  // If the path selects a file or a plain folder inside a kustomization, those files are used as plain manifests.
  const plainRoots = roots.filter((root) =>
    builds.every(
      ({ kind, folder }) => !isWithin(folder, root) && (kind === "kustomization" || !isWithin(root, folder)),
    ),
  );
  const plain = new Set([
    ...manifests,
    ...buildInputs.filter((path) => plainRoots.some((root) => isWithin(path, root))),
  ]);
  const bundleObjects = [...plain].filter(isSelected).flatMap((path) => read(path, context));
  const specContext: ParseContext = { ...context, substitute: variables.substituteInOwnField };
  const objects = [
    ...bundleObjects,
    ...(inputs.objects ?? []).flatMap((object, index) =>
      readObjects(`${INLINE_OBJECTS}[${index}]`, Buffer.from(escapeForYaml(toJson(object))), specContext),
    ),
  ];
  const patches = (inputs.patches ?? []).flatMap(({ patch, target }, index) =>
    readDocuments(`spec.patches[${index}]`, Buffer.from(patch), specContext).map((document) => ({
      ...document,
      target,
    })),
  );
  const lenient: ParseContext = { ...context, problems: [] };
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
      ...context.problems,
      ...lenient.problems.filter(({ rule }) => rule !== "incomplete-object"),
      ...variables.problems,
      ...findEmptyFiles(tree, [...manifests, ...buildInputs].filter(isSelected)),
    ],
  };
}

/** A bundle with its variables replaced, before helm or kustomize has run. */
export interface Prepared extends ParsedBundle {
  chart: Chart | undefined;
  kustomizations: { build: Build; files: FileTree }[];
}

export class MissingVariables extends Failure {}

export function prepareBundle(tree: FileTree, inputs: RenderInputs, limits: Limits): Prepared {
  const parsed = parseBundle(tree, inputs, limits, { isForBuilding: true });
  const { variables, bundlefile, roots } = parsed;
  const builds = buildsToRun(parsed.builds, roots, partRootsOf(bundlefile));
  const context: ParseContext = { ...newParseContext(limits), substitute: variables.substitute };
  const specContext: ParseContext = { ...context, substitute: variables.substituteInOwnField };
  const chartBuild = builds.find(({ kind }) => kind === "Helm chart");
  const chart = chartBuild && prepareChart(tree, chartBuild, inputs.helm ?? {}, context, specContext);
  const kustomizations = builds
    .filter((build) => build !== chartBuild)
    .map((build) => ({ build, files: prepareKustomization(tree, build, context) }));

  if (variables.missing.size > 0) {
    const names = [...variables.missing].map(
      ([name, place]) =>
        `${name} (${[variables.describe(name), formatLocation(place)].filter(Boolean).join("; ")})`,
    );
    const message = `these variables have no value: ${listSome(names, 100)}; set them with --set NAME=VALUE or in spec.variables`;
    throw new MissingVariables("InvalidManifest", message, { permanent: true });
  }
  const problems = [...new Set([...parsed.problems, ...context.problems, ...variables.problems])];
  failOnErrors(problems);
  if (inputs.helm && !chart)
    throw new Failure(
      "InvalidSpec",
      "Helm settings are given, but no chart is selected; remove the settings, or check the path",
      { permanent: true },
    );
  return { ...parsed, problems, chart, kustomizations };
}
