import type { FileTree } from "../../schemas/file-tree.ts";
import type { Limits } from "../../schemas/limits.ts";
import { Failure } from "../base/failure.ts";
import { type ChangeKind, diffObjects, type ObjectChange, pairUp } from "../manifest/diff.ts";
import { findRepeatedObjects } from "../manifest/objects.ts";
import { failOnErrors } from "../manifest/problem.ts";
import { parseBundle, type ParsedBundle, type RenderInputs } from "../render/load.ts";

export interface BundleDiff {
  objects: ObjectChange[];
  /** Whatever is not a plain manifest. Only names are given, since there is no telling which values are secret. */
  files: { path: string; change: ChangeKind }[];
}

export interface Side {
  name: string;
  tree: FileTree;
}

/** Compares by object and field, so that comments, order and the split into files make no difference. */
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
  const [old, next] = [read(before), read(after)];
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
