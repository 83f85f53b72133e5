// This folder converts between a bundle's files and an OCI artifact. To pack, `collectFiles` reads a folder,
// `packContent` creates the layer, and `describeContent` adds the config and the manifest. To unpack, `identify`
// reads the manifest, a driver selects the layers, `download` fetches them, and `unpack` extracts the files.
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
  /** `image` uses the standard image media types, for registries that reject other types and for pulls by nodes. */
  format?: "kubebundle" | "image" | undefined;
  bundlefile?: Bundlefile | undefined;
  images?: string[];
  annotations?: Record<string, string | undefined>;
  /** The timestamp of every tar entry and of the manifest. If it is absent, the artifact records no time. */
  created?: Date | undefined;
}

export interface Packed {
  manifest: RawManifest;
  config: Blob;
  layer: Blob;
}

export interface Content {
  layer: Blob;
  /** The digest of the uncompressed tar. */
  digest: string;
}

/** Creates the layer. This step parses no file, so it can run while the files are linted. */
export async function packContent(
  tree: FileTree,
  { limits, format, created }: PackSettings,
): Promise<Content> {
  if (tree.size === 0)
    throw new Failure("InvalidManifest", "there are no files to pack; check the path and its ignore files");
  const tarball = await writeTarball(tree, created);
  // Check the limits of a pull here too, so that nothing is pushed that cannot be pulled.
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

/** Creates the config and the manifest. The same tree and settings produce the same digest on any machine. */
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

/** An image config must name a platform, although the bundle's files do not depend on one. */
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

/** Parses SOURCE_DATE_EPOCH, the standard variable for the timestamp of a reproducible build. */
export function sourceDate(value: string | undefined): Date | undefined {
  if (!value) return undefined;
  if (/^\d+$/.test(value) && Number(value) < 2 ** 31) return new Date(Number(value) * 1000);
  throw new Failure(
    "InvalidSpec",
    `SOURCE_DATE_EPOCH is "${value}"; it must be whole seconds since 1970, before 2038`,
  );
}
