import { MEDIA_TYPES } from "../../../schemas/external/oci.ts";
import { FORMAT_ANNOTATION } from "../../../schemas/stored/artifact-config.ts";
import { type Driver, hasLayer, oneLayer } from "./driver.ts";

export const kubebundle: Driver = {
  name: "kubebundle",
  // An image that uses our artifact as its base inherits the annotation, but has more than one layer.
  recognises: (image) =>
    hasLayer(image, MEDIA_TYPES.bundleContent) ||
    (image.manifest.annotations?.[FORMAT_ANNOTATION] === "v1" && image.manifest.layers.length === 1),
  layers: (image) => oneLayer(image, MEDIA_TYPES.bundleContent, "strict"),
};
