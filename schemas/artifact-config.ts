import { z } from "zod";
import { Digest } from "./oci.ts";

/** The config blob of our artifact. Its media type carries the version; readers pass over unknown fields. */
export const ArtifactConfig = z.looseObject({
  /** Of the uncompressed tar. */
  contentDigest: Digest,
});
export type ArtifactConfig = z.infer<typeof ArtifactConfig>;
