import { OCI_ANNOTATIONS } from "../../schemas/external/oci.ts";
import { type Collected, collectFiles } from "../bundle/collect.ts";
import { describeContent, packContent, type Packed, sourceDate } from "../bundle/pack.ts";
import type { Blob } from "../oci/repository.ts";
import { inThread } from "../worker/run.ts";
import { type CommonOptions, limitsOf, type WithSkippedFiles } from "./options.ts";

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

export interface PackReport extends WithSkippedFiles {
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

/** `onLayer` hears of the layer while the files may still be under review. */
export async function packInput(
  input: Input,
  options: PackOptions,
  onLayer?: (layer: Blob) => void,
): Promise<{ packed: Packed; report: PackReport }> {
  const limits = limitsOf(options);
  const { tree, leftOut } = readInput(input, options);
  const { source, revision, format } = options;
  const annotations = {
    [OCI_ANNOTATIONS.source]: source,
    [OCI_ANNOTATIONS.revision]: revision,
    ...options.annotations,
  };
  const settings = { limits, format, annotations, created: sourceDate(process.env.SOURCE_DATE_EPOCH) };
  const reviewing = inThread("review", tree, limits, options.lint !== false);
  const packing = packContent(tree, settings);
  // What the review finds is said first.
  packing.then(
    ({ layer }) => onLayer?.(layer),
    () => undefined,
  );
  const { bundlefile, images, warnings } = await reviewing;
  const packed = describeContent(await packing, { ...settings, bundlefile, images });
  const [{ digest }, { size }] = [packed.manifest, packed.layer.descriptor];
  return { packed, report: { digest, size, files: tree.size, images, leftOut, warnings } };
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
