// Each driver in this folder recognises one artifact format, and says which layers contain the files.
import type { Format } from "../../../schemas/api/unpack-formats.ts";
import type { Descriptor, ImageManifest } from "../../../schemas/external/oci.ts";
import type { Packaging } from "../../archive/extract.ts";

export interface Image {
  manifest: ImageManifest;
  /** The labels in the config of a container image. Empty for other artifacts. */
  labels: Record<string, unknown>;
}

export type PlannedLayer = Packaging & { descriptor: Descriptor };

/** Describes how one tool stores files in an OCI artifact. A driver only selects layers; `unpack` reads them. */
export interface Driver {
  /** The value of `--format` and `spec.format` that selects this driver. */
  name: Exclude<Format, "auto">;
  recognises(image: Image): boolean;
  /**
   * Returns the layers that hold the files, lowest first. A user can force a driver, so this must also accept
   * artifacts that the driver does not recognise.
   */
  layers(image: Image): PlannedLayer[];
  /** Selects the files that belong to the bundle. The default is all files. */
  keeps?: (path: string) => boolean;
}

/** Selects the first layer with this media type. If there is none, selects the first layer, as Flux does. */
export function oneLayer(
  { manifest: { layers } }: Image,
  mediaType: string,
  as: "strict" | "tar",
): PlannedLayer[] {
  const descriptor = layers.find((layer) => layer.mediaType === mediaType) ?? layers[0];
  return descriptor ? [{ as, descriptor }] : [];
}

export function hasLayer({ manifest }: Image, mediaType: string): boolean {
  return manifest.layers.some((layer) => layer.mediaType === mediaType);
}
