import type { Format } from "../../schemas/api/unpack-formats.ts";
import type { FileTree } from "../../schemas/file-tree.ts";
import { writeToFolder } from "../archive/destination.ts";
import { download, unpack } from "../bundle/unpack.ts";
import { formatReference, parseReference, type Reference, versionOf } from "../oci/reference.ts";
import type { Trust } from "../signature/verify.ts";
import {
  type ArtifactRef,
  limitsOf,
  type OpenRepository,
  type RegistryOptions,
  withRegistries,
  type WithSkippedFiles,
} from "./options.ts";
import { verifyReference } from "./signing.ts";

export interface ReadOptions extends RegistryOptions {
  /** The unpack driver. By default it is detected from the media types. */
  format?: Format | undefined;
}

export interface PullOptions extends ReadOptions {
  /** Pulls the artifact only if it has a signature by one of these signers. */
  verify?: Trust | undefined;
  /** Replaces the folder even if it holds files that were not pulled. */
  force?: boolean | undefined;
}

export interface PullResult extends ArtifactRef, WithSkippedFiles {
  format: string;
  files: number;
}

export async function readArtifact(
  open: OpenRepository,
  reference: Reference,
  options: ReadOptions & { keepsIgnored?: boolean },
): Promise<Omit<PullResult, "files"> & { tree: FileTree }> {
  const settings = { limits: limitsOf(options), format: options.format, keepsIgnored: options.keepsIgnored };
  const fetched = await download(open(reference), versionOf(reference), settings);
  const { digest } = fetched.artifact;
  return {
    digest,
    reference: formatReference({ ...reference, digest }),
    format: fetched.driver.name,
    ...(await unpack(fetched, settings)),
  };
}

/** Makes a folder hold exactly an artifact's files. On any failure the folder stays as it was. */
export async function pull(ref: string, folder: string, options: PullOptions = {}): Promise<PullResult> {
  const reference = parseReference(ref);
  const { tree, ...result } = await withRegistries([reference], options, async (open) => {
    // The tag is resolved only once, so the artifact that is pulled is the one that was verified.
    const verified =
      options.verify && (await verifyReference(open(reference), reference, options.verify, options));
    return readArtifact(
      open,
      { ...reference, digest: verified?.digest ?? reference.digest },
      { ...options, keepsIgnored: true },
    );
  });
  await writeToFolder(folder, tree, options.force ?? false);
  return { ...result, files: tree.size };
}
