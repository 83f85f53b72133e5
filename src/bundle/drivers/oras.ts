import { OCI_ANNOTATIONS } from "../../../schemas/external/oci.ts";
import type { Driver, Image, PlannedLayer } from "./driver.ts";

/**
 * Each layer is one file, named by its title annotation, unless the unpack annotation marks it as a folder. The media
 * type is ignored.
 */
function layers({ manifest }: Image): PlannedLayer[] {
  return manifest.layers.flatMap((descriptor): PlannedLayer[] => {
    const path = descriptor.annotations?.[OCI_ANNOTATIONS.title];
    if (!path) return [];
    return [
      descriptor.annotations?.[OCI_ANNOTATIONS.orasUnpack] === "true"
        ? { as: "tar", descriptor }
        : { as: "file", path, descriptor },
    ];
  });
}

export const oras: Driver = { name: "oras", recognises: (image) => layers(image).length > 0, layers };
