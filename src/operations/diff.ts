import type { FileTree } from "../../schemas/file-tree.ts";
import type { Limits } from "../../schemas/limits.ts";
import { Failure } from "../base/failure.ts";
import { type ChangeKind, diffObjects, type ObjectChange, pairUp } from "../manifest/diff.ts";
import { findRepeatedObjects } from "../manifest/objects.ts";
import { failOnErrors } from "../manifest/problem.ts";
import { parseBundle, type ParsedBundle, type RenderInputs } from "../render/load.ts";

export interface BundleDiff {
  objects: ObjectChange[];
  /** The changed files that are not plain manifests. Only names are reported, because their values may be secret. */
  files: { path: string; change: ChangeKind }[];
}

export interface Side {
  name: string;
  tree: FileTree;
}

/** Compares two bundles by object and field. Comments, order and the division into files are ignored. */
export function diffBundles(before: Side, after: Side, inputs: RenderInputs, limits: Limits): BundleDiff {
  const read = ({ name, tree }: Side): ParsedBundle => {
    try {
      const found = parseBundle(tree, inputs, limits);
      failOnErrors([...found.problems, ...findRepeatedObjects(found.objects)]);
      return found;
    } catch (error) {
      throw error instanceof Failure
        ? new Failure(error.reason, `in ${name}: ${error.message}`, error)
        : error;
    }
  };
  const old = read(before);
  const next = read(after);
  const others = ({ tree }: Side, { otherFiles }: ParsedBundle): FileTree =>
    new Map([...tree].filter(([path]) => otherFiles.has(path)));
  return {
    objects: diffObjects(
      old.objects.map(({ object }) => object),
      next.objects.map(({ object }) => object),
    ),
    files: pairUp(others(before, old), others(after, next)).flatMap(
      ([path, left, right]): BundleDiff["files"] => {
        if (!left || !right) return [{ path, change: left ? "removed" : "added" }];
        return Buffer.compare(left.data, right.data) === 0 && left.executable === right.executable
          ? []
          : [{ path, change: "changed" }];
      },
    ),
  };
}
