import type { Bundlefile } from "./bundlefile.ts";

/** Marks an image as ours in its manifest, and holds the format's version. */
export const FORMAT_ANNOTATION = "dev.kubebundle.format";
/** Holds the config in an image, where the config blob itself is the image's. */
export const CONFIG_LABEL = "dev.kubebundle.config";

/** The config blob of our artifact. Its media type carries the version; readers pass over unknown fields. */
export interface ArtifactConfig {
  bundlefile?: Bundlefile | undefined;
  /** Of the uncompressed tar. */
  contentDigest: string;
  images: string[];
}
