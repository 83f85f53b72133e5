import * as z from "zod";

/** The unpack drivers, and `auto`, which picks one from the media types. */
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
