import { type Driver, hasLayer, oneLayer } from "./driver.ts";

const CHART = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";

/** Reads a Helm chart. The files stay in a folder with the chart's name, as after `helm pull --untar`. */
export const helm: Driver = {
  name: "helm",
  recognises: (image) => hasLayer(image, CHART),
  layers: (image) => oneLayer(image, CHART, "tar"),
};
