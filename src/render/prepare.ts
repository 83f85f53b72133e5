import type { FileTree } from "../../schemas/file-tree.ts";
import type { Limits } from "../../schemas/limits.ts";
import { Failure, listSome } from "../failure.ts";
import type { Build } from "../manifest/contents.ts";
import { type Reading, startReading } from "../manifest/documents.ts";
import { failOnErrors, formatPlace } from "../manifest/problem.ts";
import { type Chart, prepareChart } from "./helm.ts";
import { prepareKustomization } from "./kustomize.ts";
import { buildsToRun, partRootsOf } from "./selection.ts";
import { type RenderInputs, type Survey, survey } from "./survey.ts";

/** A bundle with its variables replaced, before any program has run. */
export interface Prepared extends Survey {
  chart: Chart | undefined;
  kustomizations: { build: Build; files: FileTree }[];
}

export class MissingVariables extends Failure {}

export function prepareBundle(tree: FileTree, inputs: RenderInputs, limits: Limits): Prepared {
  const found = survey(tree, inputs, limits, { isForBuilding: true });
  const { variables, bundlefile, roots } = found;
  const builds = buildsToRun(found.builds, roots, partRootsOf(bundlefile));
  const reading: Reading = { ...startReading(limits), substitute: variables.substitute };
  const own: Reading = { ...reading, substitute: variables.substituteInOwnField };
  const chartBuild = builds.find(({ kind }) => kind === "Helm chart");
  const chart = chartBuild && prepareChart(tree, chartBuild, inputs.helm ?? {}, reading, own);
  const kustomizations = builds
    .filter((build) => build !== chartBuild)
    .map((build) => ({ build, files: prepareKustomization(tree, build, reading) }));

  if (variables.missing.size > 0) {
    const names = [...variables.missing].map(
      ([name, place]) =>
        `${name} (${[variables.describe(name), formatPlace(place)].filter(Boolean).join("; ")})`,
    );
    const message = `these variables have no value: ${listSome(names, 100)}; give them with --set NAME=VALUE or in spec.variables`;
    throw new MissingVariables("InvalidManifest", message, { permanent: true });
  }
  const problems = [...new Set([...found.problems, ...reading.problems, ...variables.problems])];
  failOnErrors(problems);
  if (inputs.helm && !chart)
    throw new Failure(
      "InvalidSpec",
      "Helm's settings are given, but no chart is selected; remove them, or check the path",
      { permanent: true },
    );
  return { ...found, problems, chart, kustomizations };
}
