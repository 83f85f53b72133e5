import { MEDIA_TYPES, OCI_ANNOTATIONS } from "../../schemas/external/oci.ts";
import { compareText, type FileTree } from "../../schemas/file-tree.ts";
import type { Limits } from "../../schemas/limits.ts";
import {
  type ArtifactConfig,
  CONFIG_LABEL,
  FORMAT_ANNOTATION,
} from "../../schemas/stored/artifact-config.ts";
import type { Bundlefile } from "../../schemas/stored/bundlefile.ts";
import { writeTarball } from "../archive/write.ts";
import { Failure } from "../base/failure.ts";
import { toCanonicalJson } from "../base/json.ts";
import { checkLimit } from "../base/limits.ts";
import { timestamp } from "../base/time.ts";
import { toRawManifest } from "../oci/manifest.ts";
import { type Blob, type RawManifest, toBlob } from "../oci/repository.ts";

export interface PackSettings {
  limits: Limits;
  /** `image` uses the standard media types, for registries that refuse others and for nodes. */
  format?: "kubebundle" | "image" | undefined;
  bundlefile?: Bundlefile | undefined;
  images?: string[];
  annotations?: Record<string, string | undefined>;
  /** The time of every entry and of the manifest. Without it the artifact holds no time at all. */
  created?: Date | undefined;
}

export interface Packed {
  manifest: RawManifest;
  config: Blob;
  layer: Blob;
}

export interface Content {
  layer: Blob;
  /** Of the uncompressed tar. */
  digest: string;
}

/** The part of packing that parses no file. */
export async function packContent(
  tree: FileTree,
  { limits, format, created }: PackSettings,
): Promise<Content> {
  if (tree.size === 0)
    throw new Failure("InvalidManifest", "there are no files to pack; check the path and its ignore files");
  const tarball = await writeTarball(tree, created);
  // What could not be pulled again is not pushed.
  checkLimit(limits, "unpacked", tarball.tarSize, "the bundle");
  checkLimit(limits, "download", tarball.bytes.length, "the bundle");

  // With these two annotations oras extracts the layer, as flux and crane do.
  const layer = toBlob(
    format === "image" ? MEDIA_TYPES.imageLayer : MEDIA_TYPES.bundleContent,
    tarball.bytes,
    {
      [OCI_ANNOTATIONS.orasUnpack]: "true",
      [OCI_ANNOTATIONS.title]: ".",
    },
  );
  return { layer, digest: tarball.tarDigest };
}

/** The same tree and settings give the same manifest digest on any machine. */
export function describeContent({ layer, digest }: Content, settings: PackSettings): Packed {
  const { limits, bundlefile, images = [] } = settings;
  const isImage = settings.format === "image";
  const own: ArtifactConfig = { bundlefile, contentDigest: digest, images };
  const config = toBlob(
    isImage ? MEDIA_TYPES.imageConfig : MEDIA_TYPES.bundleConfig,
    Buffer.from(toCanonicalJson(isImage ? toImageConfig(own) : own)),
  );
  const manifest = toRawManifest({
    schemaVersion: 2,
    mediaType: MEDIA_TYPES.ociManifest,
    artifactType: isImage ? undefined : MEDIA_TYPES.bundle,
    config: config.descriptor,
    layers: [layer.descriptor],
    annotations: annotationsOf(settings),
  });
  checkLimit(
    limits,
    "manifest",
    Math.max(manifest.bytes.length, config.bytes.length),
    "the bundle's manifest or config",
  );
  return { manifest, config, layer };
}

/** An image must name a platform, though these files run on none. */
function toImageConfig(own: ArtifactConfig): object {
  const config = { Labels: { [CONFIG_LABEL]: toCanonicalJson(own) } };
  return {
    architecture: "amd64",
    os: "linux",
    config,
    rootfs: { type: "layers", diff_ids: [own.contentDigest] },
  };
}

function annotationsOf({
  bundlefile,
  created,
  format,
  annotations = {},
}: PackSettings): Record<string, string> | undefined {
  const all = new Map<string, string | undefined>([
    [OCI_ANNOTATIONS.title, bundlefile?.name],
    [OCI_ANNOTATIONS.version, bundlefile?.version],
    [OCI_ANNOTATIONS.description, bundlefile?.description],
    [OCI_ANNOTATIONS.created, created && timestamp(created)],
    ...Object.entries(annotations).filter(([, value]) => value !== undefined),
    [FORMAT_ANNOTATION, format === "image" ? "v1" : undefined],
  ]);
  const given = [...all].filter((entry): entry is [string, string] => entry[1] !== undefined);
  return given.length > 0
    ? Object.fromEntries(given.sort(([left], [right]) => compareText(left, right)))
    : undefined;
}

/** Reads SOURCE_DATE_EPOCH, the usual way to give a reproducible build its time. */
export function sourceDate(value: string | undefined): Date | undefined {
  if (!value) return undefined;
  if (/^\d+$/.test(value) && Number(value) < 2 ** 31) return new Date(Number(value) * 1000);
  throw new Failure(
    "InvalidSpec",
    `SOURCE_DATE_EPOCH is "${value}"; it must be whole seconds since 1970, before 2038`,
  );
}
