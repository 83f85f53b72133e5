import { BUNDLEFILE, type Bundlefile } from "../../schemas/bundlefile.ts";
import type { FileTree } from "../../schemas/file-tree.ts";
import type { Limits } from "../../schemas/limits.ts";
import type { Patch } from "../../schemas/patch.ts";
import { escapeForYaml, toJson } from "../json.ts";
import { isWithin, readBundlefile } from "../manifest/bundlefile.ts";
import { type Build, classify } from "../manifest/contents.ts";
import { readDocuments, type Reading, startReading } from "../manifest/documents.ts";
import { findEmptyFiles } from "../manifest/empty-files.ts";
import { type PlacedObject, readObjects } from "../manifest/objects.ts";
import { isManifestPath } from "../manifest/path.ts";
import type { Problem } from "../manifest/problem.ts";
import type { HelmInputs } from "./helm.ts";
import type { ImageMirror } from "./images.ts";
import type { ReadPatch } from "./patches.ts";
import { selectedRoots, type Selection } from "./selection.ts";
import { type VariableInputs, Variables } from "./variables.ts";

export interface RenderInputs extends VariableInputs, Selection {
  /** More objects. Their strings have lost their quotes, so a placeholder in one always gives a string. */
  objects?: object[] | undefined;
  patches?: Patch[] | undefined;
  imageMirrors?: ImageMirror[] | undefined;
  helm?: HelmInputs | undefined;
}

export interface Survey {
  bundlefile: Bundlefile | undefined;
  /** The selected files that are not plain manifests. */
  otherFiles: Set<string>;
  /** With their variables replaced where these have values. */
  objects: PlacedObject[];
  /** Not yet applied. */
  patches: ReadPatch[];
  roots: string[];
  builds: Build[];
  /** The whole objects among a kustomization's inputs, as they are before it is built. */
  unbuiltObjects: PlacedObject[];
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
export function survey(
  tree: FileTree,
  inputs: RenderInputs,
  limits: Limits,
  { isForBuilding = false } = {},
): Survey {
  const reading: Reading = { ...startReading(limits), keepsPlaceholders: !isForBuilding };
  const bundlefile = readBundlefile(tree, reading.problems);
  const variables = new Variables(bundlefile, inputs, limits);
  reading.substitute = variables.substitute;
  const roots = reading.problems.length === 0 ? selectedRoots(tree, bundlefile, inputs) : [""];
  const isSelected = (path: string): boolean => roots.some((root) => isWithin(path, root));
  const read = (path: string, into: Reading): PlacedObject[] =>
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
  const own: Reading = { ...reading, substitute: variables.substituteInOwnField };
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
  const lenient: Reading = { ...reading, problems: [] };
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
