import type { FileTree } from "../../schemas/file-tree.ts";
import type { Limits } from "../../schemas/limits.ts";
import type { Bundlefile } from "../../schemas/stored/bundlefile.ts";
import { Failure } from "../base/failure.ts";
import { readBundlefile } from "../manifest/bundlefile.ts";
import { isManifestPath } from "../manifest/classify.ts";
import { failOnErrors, formatProblem, type Problem } from "../manifest/problem.ts";
import { listImages, WITHOUT_IMAGES } from "../render/images.ts";
import { parseBundle } from "../render/load.ts";
import { lintAndBuild } from "./builds.ts";

export interface Analysis {
  bundlefile: Bundlefile | undefined;
  images: string[];
  warnings: string[];
}

/** All that packing must learn by parsing the files. With `lints`, an error in them fails it. */
export async function analyze(
  tree: FileTree,
  limits: Limits,
  lints: boolean,
  signal?: AbortSignal,
): Promise<Analysis> {
  let problems: Problem[] = [];
  const bundlefile = readBundlefile(tree, problems);
  let images: string[] = [];
  try {
    const found = parseBundle(lints ? tree : withoutImagelessDocuments(tree), {}, limits);
    images = listImages(found).images;
    if (lints) problems = await lintAndBuild(tree, found, limits, signal);
  } catch (error) {
    // Without lint, a file that is past the reader's limits is packed like any other that cannot be read.
    if (lints || !(error instanceof Failure)) throw error;
  }
  failOnErrors(problems);
  return { bundlefile, images, warnings: problems.map(formatProblem) };
}

/** CRDs are most of the bytes of most bundles. A document whose layout leaves any doubt about its kind is kept. */
function withoutImagelessDocuments(tree: FileTree): FileTree {
  const mayNameImages = (document: string): boolean => {
    const [kind = "", ...others] = document.match(/^(kind:.*|\.\.\.|[^\w\s#-])/gm) ?? [];
    return (
      others.length > 0 ||
      !WITHOUT_IMAGES.includes(kind.slice("kind:".length).trim()) ||
      !/^(---\s*\n)?(#.*\n)*\w/.test(document)
    );
  };
  return new Map(
    [...tree].map(([path, file]) => {
      if (!isManifestPath(path)) return [path, file];
      const documents = Buffer.from(file.data)
        .toString("latin1")
        .split(/(?<=\n)(?=---\s)/);
      return [path, { ...file, data: Buffer.from(documents.filter(mayNameImages).join(""), "latin1") }];
    }),
  );
}
