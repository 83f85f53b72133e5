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

/** All that is wrong with a bundle, in the order of its files. It needs no values for the variables. */
export function lint(tree: FileTree, found: ParsedBundle, limits: Limits): Problem[] {
  const { bundlefile, objects, unbuiltObjects, builds, variables } = found;
  const roots = partRootsOf(bundlefile);
  const inOtherParts = (one: string, other: string): boolean =>
    [one, other].every((file) => roots.some((root) => isWithin(file, root))) &&
    !roots.some((root) => isWithin(one, root) && isWithin(other, root));

  const everyObject = [...objects, ...unbuiltObjects];
  const problems = [
    ...found.problems,
    ...findRepeatedObjects(objects, inOtherParts),
    ...findRemovedApis(everyObject, bundlefile?.kubernetes),
    ...findSecretFiles(tree, everyObject),
  ];
  // What a broken file or a chart's templates hold is not known.
  if (!found.problems.some(isError) && builds.length === 0) {
    if (objects.length === 0) {
      problems.push({
        severity: "error",
        rule: "empty",
        file: ".",
        message:
          "the bundle holds no objects; it needs .yaml, .yml or .json files that no ignore file leaves out",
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
    const message = `there are ${objects.length} objects, and one deployment takes ${limits.objects}; split it into parts, or raise the controller's limit`;
    problems.push({ severity: "warning", rule: "too-many-objects", file: ".", message });
  }
  return withoutIgnored(problems, bundlefile).sort(
    (left, right) => compareText(left.file, right.file) || (left.line ?? 0) - (right.line ?? 0),
  );
}
