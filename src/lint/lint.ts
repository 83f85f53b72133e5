// Checks a bundle before it is published. This file runs the static rules on a parsed bundle, and `builds.ts` also
// builds its charts and kustomizations. `analyze.ts` is the entry point for packing, and `init-bundlefile.ts`
// writes an initial Bundlefile.

import { compareText, type FileTree } from "../../schemas/file-tree.ts";
import type { Limits } from "../../schemas/limits.ts";
import { BUNDLEFILE } from "../../schemas/stored/bundlefile.ts";
import { isWithin } from "../manifest/bundlefile.ts";
import { findRepeatedObjects } from "../manifest/objects.ts";
import { isError, type Problem, withoutIgnored } from "../manifest/problem.ts";
import type { ParsedBundle } from "../render/load.ts";
import { partRootsOf } from "../render/select-files.ts";
import { findRemovedApis } from "./removed-apis.ts";
import { findSecretFiles } from "./secret-files.ts";

/** Returns all problems of a bundle, sorted by file and line. The variables need no values. */
export function lint(tree: FileTree, parsed: ParsedBundle, limits: Limits): Problem[] {
  const { bundlefile, objects, unbuiltObjects, builds, variables } = parsed;
  const roots = partRootsOf(bundlefile);
  const inDifferentParts = (one: string, other: string): boolean =>
    [one, other].every((file) => roots.some((root) => isWithin(file, root))) &&
    !roots.some((root) => isWithin(one, root) && isWithin(other, root));

  const everyObject = [...objects, ...unbuiltObjects];
  const problems = [
    ...parsed.problems,
    ...findRepeatedObjects(objects, inDifferentParts),
    ...findRemovedApis(everyObject, bundlefile?.kubernetes),
    ...findSecretFiles(tree, everyObject),
  ];
  // These checks need all objects, which are not known if a file has an error or the bundle has a build.
  if (!parsed.problems.some(isError) && builds.length === 0) {
    if (objects.length === 0) {
      problems.push({
        severity: "error",
        rule: "empty",
        file: ".",
        message:
          "the bundle contains no objects; it needs .yaml, .yml or .json files that no ignore file excludes",
      });
    }
    for (const name of variables.unused) {
      problems.push({
        severity: "warning",
        rule: "unused-variable",
        file: BUNDLEFILE,
        message: `no manifest uses the variable ${name}; check its spelling, or remove it`,
      });
    }
  }
  if (objects.length > limits.objects) {
    const message = `there are ${objects.length} objects, and the limit for one deployment is ${limits.objects}; split the bundle into parts, or raise the controller's limit`;
    problems.push({ severity: "warning", rule: "too-many-objects", file: ".", message });
  }
  return withoutIgnored(problems, bundlefile).sort(
    (left, right) => compareText(left.file, right.file) || (left.line ?? 0) - (right.line ?? 0),
  );
}
