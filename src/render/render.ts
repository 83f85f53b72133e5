import type { FileTree } from "../../schemas/file-tree.ts";
import type { Limits } from "../../schemas/limits.ts";
import type { KubeObject } from "../../schemas/object.ts";
import { Failure } from "../failure.ts";
import { startReading } from "../manifest/documents.ts";
import { findRepeatedObjects, readTreeObjects } from "../manifest/objects.ts";
import { failOnErrors, formatProblem } from "../manifest/problem.ts";

export interface Rendering {
  objects: KubeObject[];
  warnings: string[];
}

/** A bundle's files as the objects to apply. It fails as a whole: a partial result would prune the rest. */
export function render(tree: FileTree, limits: Limits): Promise<Rendering> {
  const reading = startReading(limits);
  const placed = readTreeObjects(tree, reading);
  failOnErrors([...reading.problems, ...findRepeatedObjects(placed)]);
  if (placed.length === 0) {
    throw new Failure("InvalidManifest", "the bundle holds no objects; it needs .yaml, .yml or .json files", {
      permanent: true,
    });
  }
  return Promise.resolve({
    objects: placed.map(({ object }) => object),
    warnings: reading.problems.map(formatProblem),
  });
}
