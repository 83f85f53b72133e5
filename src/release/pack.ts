import { OCI_ANNOTATIONS } from "../../schemas/oci.ts";
import { type Collected, collectFiles } from "../bundle/collect.ts";
import { type Packed, packTree, sourceDate } from "../bundle/pack.ts";
import { Failure } from "../failure.ts";
import { readBundlefile } from "../manifest/bundlefile.ts";
import { failOnErrors, formatProblem, type Problem } from "../manifest/problem.ts";
import { listImages } from "../render/images.ts";
import { lintAndBuild } from "../render/lint-builds.ts";
import { survey } from "../render/survey.ts";
import { type CommonOptions, limitsOf, type WithOmissions } from "./options.ts";

/** The path of a folder or a file, or else the content of one file of manifests. */
export type Input = string | Uint8Array;

export interface InputOptions extends CommonOptions {
  /** Follows symbolic links that lead out of the folder. */
  allowOutsideLinks?: boolean | undefined;
}

export interface PackOptions extends InputOptions {
  /** `image` uses the standard media types. */
  format?: "kubebundle" | "image" | undefined;
  /** Lint runs, and its errors fail the call, unless this is false. */
  lint?: boolean | undefined;
  /** Where the files came from, such as a Git URL. */
  source?: string | undefined;
  /** Their revision there. */
  revision?: string | undefined;
  annotations?: Record<string, string> | undefined;
}

export interface PackReport extends WithOmissions {
  /** Of the manifest. */
  digest: string;
  /** Of the layer, in bytes. */
  size: number;
  files: number;
  images: string[];
  warnings: string[];
}

export function readInput(input: Input, options: InputOptions): Collected {
  if (typeof input === "string") return collectFiles(input, { ...options, limits: limitsOf(options) });
  return { tree: new Map([["manifests.yaml", { data: input, executable: false }]]), leftOut: [] };
}

export async function packInput(
  input: Input,
  options: PackOptions,
): Promise<{ packed: Packed; report: PackReport }> {
  const limits = limitsOf(options);
  const { tree, leftOut } = readInput(input, options);
  let problems: Problem[] = [];
  const bundlefile = readBundlefile(tree, problems);
  let images: string[] = [];
  try {
    const found = survey(tree, {}, limits);
    images = listImages(found).images;
    if (options.lint !== false) problems = await lintAndBuild(tree, found, limits);
  } catch (error) {
    // Without lint, a file that is past the reader's limits is packed like any other that cannot be read.
    if (options.lint !== false || !(error instanceof Failure)) throw error;
  }
  failOnErrors(problems);

  const { source, revision, format } = options;
  const annotations = {
    [OCI_ANNOTATIONS.source]: source,
    [OCI_ANNOTATIONS.revision]: revision,
    ...options.annotations,
  };
  const packed = await packTree(tree, {
    limits,
    format,
    bundlefile,
    images,
    annotations,
    created: sourceDate(process.env.SOURCE_DATE_EPOCH),
  });
  const [{ digest }, { size }] = [packed.manifest, packed.layer.descriptor];
  return {
    packed,
    report: { digest, size, files: tree.size, images, leftOut, warnings: problems.map(formatProblem) },
  };
}

export interface PackResult extends PackReport {
  /** The three pieces of the artifact, as a registry would hold them. */
  manifest: Uint8Array;
  config: Uint8Array;
  layer: Uint8Array;
}

/** Lints and packs, in memory. The digest is the one that `push` gives for the same input and options. */
export async function pack(input: Input, options: PackOptions = {}): Promise<PackResult> {
  const { packed, report } = await packInput(input, options);
  return {
    ...report,
    manifest: packed.manifest.bytes,
    config: packed.config.bytes,
    layer: packed.layer.bytes,
  };
}
