import { OCI_ANNOTATIONS } from "../../schemas/external/oci.ts";
import { type Collected, collectFiles } from "../bundle/collect.ts";
import { describeContent, packContent, type Packed, sourceDate } from "../bundle/pack.ts";
import type { Blob } from "../oci/repository.ts";
import { inThread } from "../worker/run.ts";
import { type CommonOptions, limitsOf, type WithSkippedFiles } from "./options.ts";

/** The path of a folder or a file, or the content of one manifest file. */
export type Input = string | Uint8Array;

export interface InputOptions extends CommonOptions {
  /** Follows symbolic links that point outside the folder. */
  allowOutsideLinks?: boolean | undefined;
}

export interface PackOptions extends InputOptions {
  /** `image` uses the standard image media types. */
  format?: "kubebundle" | "image" | undefined;
  /** Set to false to skip the lint. By default, lint errors fail the call. */
  lint?: boolean | undefined;
  /** Where the files came from, such as a Git URL. */
  source?: string | undefined;
  /** The revision of the files in that source, such as a Git commit. */
  revision?: string | undefined;
  annotations?: Record<string, string> | undefined;
}

export interface PackReport extends WithSkippedFiles {
  /** The digest of the manifest. */
  digest: string;
  /** The size of the layer, in bytes. */
  size: number;
  files: number;
  images: string[];
  warnings: string[];
}

export function readInput(input: Input, options: InputOptions): Collected {
  if (typeof input === "string") return collectFiles(input, { ...options, limits: limitsOf(options) });
  return { tree: new Map([["manifests.yaml", { data: input, executable: false }]]), leftOut: [] };
}

/**
 * Lints and packs concurrently. `onLayer` is called as soon as the layer exists, possibly before the lint has ended.
 */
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
  const analysis = inThread("analyze", tree, limits, options.lint !== false);
  const packing = packContent(tree, settings);
  // Ignore a packing error here and await the analysis first, so that its errors are reported first.
  packing.then(
    ({ layer }) => onLayer?.(layer),
    () => undefined,
  );
  const { bundlefile, images, warnings } = await analysis;
  const packed = describeContent(await packing, { ...settings, bundlefile, images });
  const { digest } = packed.manifest;
  const { size } = packed.layer.descriptor;
  return { packed, report: { digest, size, files: tree.size, images, leftOut, warnings } };
}

export interface PackResult extends PackReport {
  /** The artifact's manifest, config and layer, as a registry would store them. */
  manifest: Uint8Array;
  config: Uint8Array;
  layer: Uint8Array;
}

/** Lints and packs in memory. `push` produces the same digest for the same input and options. */
export async function pack(input: Input, options: PackOptions = {}): Promise<PackResult> {
  const { packed, report } = await packInput(input, options);
  return {
    ...report,
    manifest: packed.manifest.bytes,
    config: packed.config.bytes,
    layer: packed.layer.bytes,
  };
}
