import type { Bundlefile } from "../../schemas/bundlefile.ts";
import type { FileTree } from "../../schemas/file-tree.ts";
import type { Limits } from "../../schemas/limits.ts";
import type { KubeObject } from "../../schemas/object.ts";
import { Failure, listSome } from "../failure.ts";
import { checkLimit } from "../limit.ts";
import { describeBuild } from "../manifest/contents.ts";
import { findRepeatedObjects } from "../manifest/objects.ts";
import { collecting, failOnErrors, formatPlace, formatProblem, type Problem } from "../manifest/problem.ts";
import { withMirroredImages } from "./images.ts";
import { withoutIgnored } from "./lint.ts";
import { applyPatches } from "./patches.ts";
import { INLINE_OBJECTS, type RenderInputs, survey } from "./survey.ts";

export interface Rendering {
  objects: KubeObject[];
  /** Those among the objects that come from `inputs.objects`. */
  inline: KubeObject[];
  bundlefile: Bundlefile | undefined;
  usedBuiltIns: string[];
  warnings: string[];
}

/** A bundle's files as the objects to apply. It fails as a whole: a partial result would prune the rest. */
export async function render(tree: FileTree, inputs: RenderInputs, limits: Limits): Promise<Rendering> {
  const {
    bundlefile,
    objects: unpatched,
    patches,
    builds,
    variables,
    problems,
  } = await Promise.resolve(survey(tree, inputs, limits, { keepsPlaceholders: false }));
  const refuse = (message: string): Failure => new Failure("InvalidManifest", message, { permanent: true });
  if (builds[0])
    throw refuse(
      `${describeBuild(builds[0])} cannot be rendered, as only plain manifests can; push its output, or select a path or part without it`,
    );
  if (variables.missing.size > 0) {
    const names = [...variables.missing].map(
      ([name, place]) =>
        `${name} (${[variables.describe(name), formatPlace(place)].filter(Boolean).join("; ")})`,
    );
    throw refuse(
      `these variables have no value: ${listSome(names, 100)}; give them with --set NAME=VALUE or in spec.variables`,
    );
  }
  failOnErrors(problems);
  const warnings = withoutIgnored(problems, bundlefile).map(formatProblem);
  const faults: Problem[] = [];
  const objects =
    collecting(faults, () =>
      applyPatches(unpatched, patches, (place, message) =>
        warnings.push(`${formatPlace(place)}: ${message}`),
      ),
    ) ?? [];
  failOnErrors([...faults, ...findRepeatedObjects(objects)]);
  checkLimit(limits, "objects", objects.length, "the bundle");
  if (objects.length === 0)
    throw refuse(
      `the bundle holds no objects; it needs .yaml, .yml or .json files${[...tree.keys()].some((path) => /\.(tgz|tar(\.gz)?)$/.test(path)) ? ", and if they are in its tarball, the format flux unpacks that" : ""}`,
    );

  const unknown = variables.unused.filter(
    (name) => Object.hasOwn(inputs.values ?? {}, name) && !Object.hasOwn(bundlefile?.variables ?? {}, name),
  );
  const mirrored = objects.map(({ object }) => withMirroredImages(object, inputs.imageMirrors ?? []));
  return {
    objects: mirrored,
    inline: mirrored.filter((_, index) => objects[index]?.place.file.startsWith(INLINE_OBJECTS)),
    bundlefile,
    usedBuiltIns: variables.usedBuiltIns,
    warnings: [
      ...warnings,
      ...unknown.map((name) => `a value is given for ${name}, which the bundle neither declares nor uses`),
    ],
  };
}
