import { type Driver, hasLayer, oneLayer } from "./driver.ts";

const CONTENT = "application/vnd.cncf.flux.content.v1.tar+gzip";

export const flux: Driver = {
  name: "flux",
  recognises: (image) => hasLayer(image, CONTENT),
  layers: (image) => oneLayer(image, CONTENT, "tar"),
};
