import { type ImageManifest, MEDIA_TYPES } from "../../../schemas/external/oci.ts";
import type { Driver } from "./driver.ts";

const LAYER_TYPE =
  /^application\/vnd\.(oci\.image\.layer\.v1\.tar|docker\.image\.rootfs\.diff\.tar)([+.](gzip|zstd))?$/;
const OPERATOR_FORMAT = "operators.operatorframework.io.bundle.mediatype.v1";

export function isContainerImage({ config, layers }: ImageManifest): boolean {
  const hasImageConfig =
    config.mediaType === MEDIA_TYPES.imageConfig || config.mediaType === MEDIA_TYPES.dockerConfig;
  return hasImageConfig && layers.every(({ mediaType }) => LAYER_TYPE.test(mediaType));
}

export const image: Driver = {
  name: "image",
  recognises: ({ manifest }) => isContainerImage(manifest),
  layers: ({ manifest }) => manifest.layers.map((descriptor) => ({ as: "image", descriptor })),
};

// The following formats are container images too. Their labels identify the format, and so determine which files
// belong to the bundle and not to a base image.

export const imgpkg: Driver = {
  ...image,
  name: "imgpkg",
  recognises: ({ labels }) => "dev.carvel.imgpkg.bundle" in labels,
};

export const olm: Driver = {
  ...image,
  name: "olm",
  recognises: ({ labels }) => labels[OPERATOR_FORMAT] === "registry+v1",
  keeps: (path) => /^(manifests|metadata|tests)\//.test(path),
};

export const plain: Driver = {
  ...image,
  name: "plain",
  recognises: ({ labels }) => labels[OPERATOR_FORMAT] === "plain+v0",
  keeps: (path) => path.startsWith("manifests/"),
};
