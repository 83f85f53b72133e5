import * as z from "zod";

/** The artifact formats that can be unpacked. `auto` detects the format from the media types. */
export const Format = z.enum([
  "auto",
  "kubebundle",
  "flux",
  "helm",
  "olm",
  "plain",
  "imgpkg",
  "image",
  "oras",
]);
export type Format = z.infer<typeof Format>;
