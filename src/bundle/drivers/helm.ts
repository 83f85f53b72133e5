import { type Driver, hasLayer, oneLayer } from "./driver.ts";

const CHART = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";

/** The files stay under the chart's name, as `helm pull --untar` leaves them. */
export const helm: Driver = {
  name: "helm",
  recognises: (image) => hasLayer(image, CHART),
  layers: (image) => oneLayer(image, CHART, "tar"),
};
