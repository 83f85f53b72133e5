import * as z from "zod";

export const MEDIA_TYPES = {
  ociManifest: "application/vnd.oci.image.manifest.v1+json",
  ociIndex: "application/vnd.oci.image.index.v1+json",
  dockerManifest: "application/vnd.docker.distribution.manifest.v2+json",
  dockerIndex: "application/vnd.docker.distribution.manifest.list.v2+json",
  imageConfig: "application/vnd.oci.image.config.v1+json",
  dockerConfig: "application/vnd.docker.container.image.v1+json",
  imageLayer: "application/vnd.oci.image.layer.v1.tar+gzip",
  bundle: "application/vnd.kubebundle.bundle.v1",
  bundleConfig: "application/vnd.kubebundle.config.v1+json",
  bundleContent: "application/vnd.kubebundle.content.v1.tar+gzip",
} as const;

export const OCI_ANNOTATIONS = {
  title: "org.opencontainers.image.title",
  version: "org.opencontainers.image.version",
  description: "org.opencontainers.image.description",
  source: "org.opencontainers.image.source",
  revision: "org.opencontainers.image.revision",
  created: "org.opencontainers.image.created",
  refName: "org.opencontainers.image.ref.name",
  orasUnpack: "io.deis.oras.content.unpack",
} as const;

export const Digest = z.string().regex(/^sha256:[0-9a-f]{64}$/, "must be sha256: and 64 hex digits");

export const Tag = z
  .string()
  .regex(/^[a-zA-Z0-9_][a-zA-Z0-9._-]{0,127}$/, "must be up to 128 letters, digits, '.', '_' and '-'");

const Annotations = z.record(z.string(), z.string());

export const Descriptor = z.looseObject({
  mediaType: z.string(),
  digest: Digest,
  size: z.int().nonnegative(),
  artifactType: z.string().optional(),
  annotations: Annotations.nullish(),
  platform: z.looseObject({ os: z.string().optional(), architecture: z.string().optional() }).nullish(),
});
export type Descriptor = z.infer<typeof Descriptor>;

// Go tools write an empty list as null.
const Descriptors = z
  .array(Descriptor)
  .nullable()
  .transform((descriptors) => descriptors ?? []);

export const ImageManifest = z.looseObject({
  schemaVersion: z.literal(2),
  mediaType: z.string().optional(),
  artifactType: z.string().optional(),
  config: Descriptor,
  layers: Descriptors,
  subject: Descriptor.optional(),
  annotations: Annotations.nullish(),
});
export type ImageManifest = z.infer<typeof ImageManifest>;

export const ImageIndex = z.looseObject({
  schemaVersion: z.literal(2),
  mediaType: z.string().optional(),
  manifests: Descriptors,
  annotations: Annotations.nullish(),
});
export type ImageIndex = z.infer<typeof ImageIndex>;
