import { posix } from "node:path";
import { FAILSAFE_SCHEMA, load } from "js-yaml";
import type { FileTree } from "../../../schemas/file-tree.ts";
import type { Limits } from "../../../schemas/limits.ts";
import { textAt } from "../../base/json.ts";
import { readBundlefile } from "../../manifest/bundlefile.ts";
import { type Build, classify } from "../../manifest/classify.ts";
import { failOnErrors, type Problem } from "../../manifest/problem.ts";
import { buildsToRun, partRootsOf, selectedRoots, type Selection } from "../select-files.ts";

/** Both fields are undefined if Chart.yaml cannot be parsed. Helm reports that later, with a better message. */
export function chartMetadataOf(
  tree: FileTree,
  { folder }: Build,
): { version: string | undefined; kubeVersion: string | undefined } {
  let chart: unknown;
  try {
    chart = load(new TextDecoder().decode(tree.get(posix.join(folder, "Chart.yaml"))?.data), {
      schema: FAILSAFE_SCHEMA,
      json: true,
    });
  } catch {
    chart = undefined;
  }
  return { version: textAt(chart, "version"), kubeVersion: textAt(chart, "kubeVersion") || undefined };
}

/** Returns the Kubernetes version ranges of the Bundlefile and of the selected chart. */
export function rangesOf(
  tree: FileTree,
  selection: Selection,
  limits: Limits,
): { kubernetes: string | undefined; chartKubernetes: string | undefined } {
  const problems: Problem[] = [];
  const bundlefile = readBundlefile(tree, problems);
  failOnErrors(problems);
  const charts = classify(tree, limits).builds.filter(({ kind }) => kind === "Helm chart");
  // With several charts and no selection, overrides may choose different charts, so no single range applies to the
  // set.
  const isChartKnown =
    charts.length === 1 || (charts.length > 1 && (selection.path ?? selection.parts) !== undefined);
  const [chart] = isChartKnown
    ? buildsToRun(charts, selectedRoots(tree, bundlefile, selection), partRootsOf(bundlefile))
    : [];
  return {
    kubernetes: bundlefile?.kubernetes,
    chartKubernetes: chart && chartMetadataOf(tree, chart).kubeVersion,
  };
}
