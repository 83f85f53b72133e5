import { posix } from "node:path";
import { FAILSAFE_SCHEMA, load } from "js-yaml";
import type { FileTree } from "../../../schemas/file-tree.ts";
import type { Limits } from "../../../schemas/limits.ts";
import { textAt } from "../../base/json.ts";
import { readBundlefile } from "../../manifest/bundlefile.ts";
import { type Build, classify } from "../../manifest/classify.ts";
import { failOnErrors, type Problem } from "../../manifest/problem.ts";
import { buildsToRun, partRootsOf, selectedRoots, type Selection } from "../select-files.ts";

/** Both are undefined for a Chart.yaml that cannot be read, which Helm then reports better. */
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

/** The Kubernetes versions that the Bundlefile, and the selected chart, say that they are for. */
export function rangesOf(
  tree: FileTree,
  selection: Selection,
  limits: Limits,
): { kubernetes: string | undefined; chartKubernetes: string | undefined } {
  const problems: Problem[] = [];
  const bundlefile = readBundlefile(tree, problems);
  failOnErrors(problems);
  const charts = classify(tree, limits).builds.filter(({ kind }) => kind === "Helm chart");
  // An override may choose among several charts, and then no one range holds for the set.
  const isSettled =
    charts.length === 1 || (charts.length > 1 && (selection.path ?? selection.parts) !== undefined);
  const [chart] = isSettled
    ? buildsToRun(charts, selectedRoots(tree, bundlefile, selection), partRootsOf(bundlefile))
    : [];
  return {
    kubernetes: bundlefile?.kubernetes,
    chartKubernetes: chart && chartMetadataOf(tree, chart).kubeVersion,
  };
}
