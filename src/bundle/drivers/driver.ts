import type { Descriptor, ImageManifest } from "../../../schemas/oci.ts";

/** Knows one way in which tools put files into an OCI artifact. It decides; `unpack` does the reading. */
export interface Driver {
  /** What `--format` and `spec.format` call it. */
  name: string;
  recognises(manifest: ImageManifest): boolean;
  /** The layers that hold the files, lowest first. */
  layers(manifest: ImageManifest): Descriptor[];
}
