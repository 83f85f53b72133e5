import { MEDIA_TYPES } from "../../../schemas/oci.ts";
import type { Driver } from "./driver.ts";

export const kubebundle: Driver = {
  name: "kubebundle",
  recognises: ({ layers }) => layers.length === 1 && layers[0]?.mediaType === MEDIA_TYPES.bundleContent,
  layers: ({ layers }) => layers,
};
