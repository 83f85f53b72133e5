import type { Format } from "../../../schemas/api/unpack-formats.ts";
import type { Descriptor, ImageManifest } from "../../../schemas/external/oci.ts";
import type { Packaging } from "../../archive/extract.ts";

export interface Image {
  manifest: ImageManifest;
  /** From the config, if it is a container image's. */
  labels: Record<string, unknown>;
}

export type PlannedLayer = Packaging & { descriptor: Descriptor };

/** Knows one way in which tools put files into an OCI artifact. It decides; `unpack` does the reading. */
export interface Driver {
  /** What `--format` and `spec.format` call it. */
  name: Exclude<Format, "auto">;
  recognises(image: Image): boolean;
  /** The layers that hold the files, lowest first. It is also asked about artifacts that it does not recognise. */
  layers(image: Image): PlannedLayer[];
  /** Which of the files are the bundle's; all if absent. */
  keeps?: (path: string) => boolean;
}

/** The first layer of a type, or else the very first, as Flux takes it. */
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
