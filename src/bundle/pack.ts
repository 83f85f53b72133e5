import type { ArtifactConfig } from "../../schemas/artifact-config.ts";
import type { FileTree } from "../../schemas/file-tree.ts";
import type { Limits } from "../../schemas/limits.ts";
import { MEDIA_TYPES, OCI_ANNOTATIONS } from "../../schemas/oci.ts";
import { writeTarball } from "../archive/write.ts";
import { Failure } from "../failure.ts";
import { toCanonicalJson } from "../json.ts";
import { checkLimit } from "../limit.ts";
import { toRawManifest } from "../oci/manifest.ts";
import { type Blob, type RawManifest, toBlob } from "../oci/repository.ts";
import { timestamp } from "../time.ts";

export interface PackSettings {
  limits: Limits;
  /** The time of every entry and of the manifest. Without it the artifact holds no time at all. */
  created?: Date | undefined;
}

export interface Packed {
  manifest: RawManifest;
  config: Blob;
  layer: Blob;
}

/** The same tree and settings give the same manifest digest on any machine. */
export async function packTree(tree: FileTree, { limits, created }: PackSettings): Promise<Packed> {
  if (tree.size === 0)
    throw new Failure("InvalidManifest", "there are no files to pack; check the path and its ignore files");
  const tarball = await writeTarball(tree, created);
  // What could not be pulled again is not pushed.
  checkLimit(limits, "unpacked", tarball.tarSize, "the bundle");
  checkLimit(limits, "download", tarball.bytes.length, "the bundle");

  // With these two annotations oras extracts the layer, as flux and crane do.
  const layer = toBlob(MEDIA_TYPES.bundleContent, tarball.bytes, {
    [OCI_ANNOTATIONS.orasUnpack]: "true",
    [OCI_ANNOTATIONS.title]: ".",
  });
  const settings: ArtifactConfig = { contentDigest: tarball.tarDigest };
  const config = toBlob(MEDIA_TYPES.bundleConfig, Buffer.from(toCanonicalJson(settings)));
  const manifest = toRawManifest({
    schemaVersion: 2,
    mediaType: MEDIA_TYPES.ociManifest,
    artifactType: MEDIA_TYPES.bundle,
    config: config.descriptor,
    layers: [layer.descriptor],
    ...(created && { annotations: { [OCI_ANNOTATIONS.created]: timestamp(created) } }),
  });
  return { manifest, config, layer };
}

/** Reads SOURCE_DATE_EPOCH, as https://reproducible-builds.org/specs/source-date-epoch/ defines it. */
export function sourceDate(value: string | undefined): Date | undefined {
  if (!value) return undefined;
  if (/^\d+$/.test(value) && Number(value) < 2 ** 31) return new Date(Number(value) * 1000);
  throw new Failure(
    "InvalidSpec",
    `SOURCE_DATE_EPOCH is "${value}"; it must be whole seconds since 1970, before 2038`,
  );
}
