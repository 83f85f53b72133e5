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

/**
 * Parses the files and returns what packing needs to know. If `lints` is true, also lints them and throws on an
 * error.
 */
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
    const parsed = parseBundle(lints ? tree : withoutImagelessDocuments(tree), {}, limits);
    images = listImages(parsed).images;
    if (lints) problems = await lintAndBuild(tree, parsed, limits, signal);
  } catch (error) {
    // Without lint, a file that exceeds the parser's limits is still packed, like any other file that cannot be
    // parsed.
    if (lints || !(error instanceof Failure)) throw error;
  }
  failOnErrors(problems);
  return { bundlefile, images, warnings: problems.map(formatProblem) };
}

/**
 * Removes the documents whose kind has no images, to save parsing time: CRDs make up most of a typical bundle. A
 * document is kept if its kind is not certain from the text layout.
 */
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
