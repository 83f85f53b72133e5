import { BUNDLEFILE, type Bundlefile } from "../../schemas/bundlefile.ts";
import type { FileTree } from "../../schemas/file-tree.ts";
import type { Limits } from "../../schemas/limits.ts";
import type { Patch } from "../../schemas/patch.ts";
import { Failure, listSome } from "../failure.ts";
import { escapeForYaml, toJson } from "../json.ts";
import { isWithin, normalPath, readBundlefile } from "../manifest/bundlefile.ts";
import { type Build, classify } from "../manifest/contents.ts";
import { readDocuments, type Reading, startReading } from "../manifest/documents.ts";
import { isManifestPath, type PlacedObject, readObjects } from "../manifest/objects.ts";
import type { Problem } from "../manifest/problem.ts";
import type { ImageMirror } from "./images.ts";
import type { ReadPatch } from "./patches.ts";
import { type VariableInputs, Variables } from "./variables.ts";

export interface RenderInputs extends VariableInputs {
  /** Only these parts of the Bundlefile. */
  parts?: string[] | undefined;
  /** Only this folder or file. */
  path?: string | undefined;
  /** More objects. Their strings have lost their quotes, so a placeholder in one always gives a string. */
  objects?: object[] | undefined;
  patches?: Patch[] | undefined;
  imageMirrors?: ImageMirror[] | undefined;
}

export interface Survey {
  bundlefile: Bundlefile | undefined;
  /** The selected files that are not plain manifests. */
  otherFiles: Set<string>;
  /** With their variables replaced where these have values. */
  objects: PlacedObject[];
  /** Not yet applied. */
  patches: ReadPatch[];
  builds: Build[];
  /** The whole objects among a kustomization's inputs, as they are before it is built. */
  unbuiltObjects: PlacedObject[];
  variables: Variables;
  problems: Problem[];
}

/** Stands for a file name in the places of `inputs.objects`. */
export const INLINE_OBJECTS = "spec.objects";

/** Of any other file only the name matters. */
export function isReadByRender(path: string): boolean {
  return isManifestPath(path) || path === BUNDLEFILE || path.endsWith("Kustomization");
}

/** Reads a bundle as far as it can be read. Rendering, lint, diff and the list of images all start from this. */
export function survey(
  tree: FileTree,
  inputs: RenderInputs,
  limits: Limits,
  { keepsPlaceholders = true } = {},
): Survey {
  const reading: Reading = { ...startReading(limits), keepsPlaceholders };
  const bundlefile = readBundlefile(tree, reading.problems);
  const variables = new Variables(bundlefile, inputs, limits);
  reading.substitute = variables.substitute;
  const roots = reading.problems.length === 0 ? selectedRoots(tree, bundlefile, inputs) : [];
  const isSelected = (path: string): boolean =>
    roots.every((choices) => choices.some((root) => isWithin(path, root)));
  const read = (path: string, into: Reading): PlacedObject[] =>
    readObjects(path, tree.get(path)?.data ?? new Uint8Array(), into);

  const { manifests, builds, buildInputs } = classify(tree, limits);
  const plain = new Set(manifests);
  const ofBundle = manifests.filter(isSelected).flatMap((path) => read(path, reading));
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
  const unbuiltObjects = buildInputs.filter(isSelected).flatMap((path) => read(path, lenient));
  return {
    bundlefile,
    otherFiles: new Set([...tree.keys()].filter((path) => isSelected(path) && !plain.has(path))),
    objects,
    patches,
    builds: builds.filter(({ folder }) =>
      roots.every((choices) => choices.some((root) => isWithin(folder, root) || isWithin(root, folder))),
    ),
    unbuiltObjects,
    variables,
    problems: [
      ...reading.problems,
      ...lenient.problems.filter(({ rule }) => rule !== "incomplete-object"),
      ...variables.problems,
    ],
  };
}

/** A file is selected if it lies under one root of each list. */
function selectedRoots(
  tree: FileTree,
  bundlefile: Bundlefile | undefined,
  { parts = [], path }: RenderInputs,
): string[][] {
  const refuse = (message: string): Failure => new Failure("InvalidManifest", message, { permanent: true });
  const defined = new Map(Object.entries(bundlefile?.parts ?? {}));
  const ofParts = parts.map((name) => {
    const part = defined.get(name);
    if (!part)
      throw refuse(
        `the bundle has no part "${name}"; its parts are: ${listSome([...defined.keys()], 20) || "none"}`,
      );
    return normalPath(part.path);
  });
  const ofPath = path === undefined ? [] : [normalPath(path)];
  if (ofPath.some((root) => ![...tree.keys()].some((file) => isWithin(file, root))))
    throw refuse(`the bundle has no files at ${path ?? ""}; check the path`);
  return [ofParts, ofPath].filter((roots) => roots.length > 0);
}
