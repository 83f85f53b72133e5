import type { Bundlefile } from "./bundlefile.ts";

/** The manifest annotation that marks an image as a kubebundle bundle. Its value is the format version. */
export const FORMAT_ANNOTATION = "dev.kubebundle.format";
/** The image label that stores the bundle's config, because an image needs its config blob for itself. */
export const CONFIG_LABEL = "dev.kubebundle.config";

/**
 * The config blob of a kubebundle artifact. Its media type contains the version. Readers ignore unknown
 * fields.
 */
export interface ArtifactConfig {
  bundlefile?: Bundlefile | undefined;
  /** The digest of the uncompressed tar archive. */
  contentDigest: string;
  images: string[];
}
