import { type Driver, hasLayer, oneLayer } from "./driver.ts";

const CONTENT = "application/vnd.cncf.flux.content.v1.tar+gzip";

export const flux: Driver = {
  name: "flux",
  recognises: (image) => hasLayer(image, CONTENT),
  layers: (image) => oneLayer(image, CONTENT, "tar"),
};

export interface LayerSelector {
  mediaType?: string | undefined;
  operation?: "extract" | "copy" | undefined;
}

/** Implements Flux's `layerSelector`: selects the first layer with exactly that media type, with no fallback. */
export function selectedLayer({ mediaType }: LayerSelector): Driver {
  return {
    ...flux,
    layers: ({ manifest }) =>
      manifest.layers
        .filter((layer) => layer.mediaType === (mediaType || layer.mediaType))
        .slice(0, 1)
        .map((descriptor) => ({ as: "tar", descriptor })),
  };
}
