import type { FileTree } from "../../schemas/file-tree.ts";
import type { Bundlefile } from "../../schemas/stored/bundlefile.ts";
import { Failure, listSome } from "../base/failure.ts";
import { isWithin, normalPath } from "../manifest/bundlefile.ts";
import { type Build, describeBuild } from "../manifest/classify.ts";

export interface Selection {
  /** Selects only these parts of the Bundlefile. */
  parts?: string[] | undefined;
  /** Selects only this folder or file. */
  path?: string | undefined;
}

function invalid(message: string): Failure {
  return new Failure("InvalidManifest", message, { permanent: true });
}

/** Returns the selected folders and files. The empty string is the bundle's root. */
export function selectedRoots(
  tree: FileTree,
  bundlefile: Bundlefile | undefined,
  { parts = [], path = "" }: Selection,
): string[] {
  const defined = new Map(Object.entries(bundlefile?.parts ?? {}));
  const partRoots = parts.map((name) => {
    const part = defined.get(name);
    if (!part)
      throw invalid(
        `the bundle has no part "${name}"; its parts are: ${listSome([...defined.keys()], 20) || "none"}`,
      );
    return normalPath(part.path);
  });
  const chosen = path && normalPath(path);
  if (chosen && ![...tree.keys()].some((file) => isWithin(file, chosen)))
    throw invalid(`the bundle has no files at ${path}; check the path`);
  if (parts.length === 0) return [chosen];
  return [
    ...new Set(
      partRoots.flatMap((root) => (isWithin(root, chosen) ? [root] : isWithin(chosen, root) ? [chosen] : [])),
    ),
  ];
}

/**
 * Returns the chart and the kustomizations to build under the selected roots. Several kustomizations under one root
 * are an error, because they may be alternative overlays and only the user knows which one to apply.
 */
export function buildsToRun(builds: Build[], roots: string[], partRoots: string[]): Build[] {
  const chosen = roots.flatMap((root) => {
    const chart = builds.find(
      ({ kind, folder }) => kind === "Helm chart" && folder !== root && isWithin(root, folder),
    );
    if (chart) throw invalid(`${root} is inside ${describeBuild(chart)}; select the whole chart`);
    const exact = builds.filter(({ folder }) => folder === root);
    const below = builds.filter(({ folder, isBase }) => !isBase && isWithin(folder, root));
    if (exact.length > 0) return exact;
    // Parts are applied together, so each part may have its own kustomization.
    const alternatives = below.filter(
      ({ kind, folder }) => kind === "kustomization" && !partRoots.includes(folder),
    );
    if (alternatives.length > 1)
      throw invalid(
        `there are several kustomizations (${listSome(alternatives.map(({ folder }) => folder))}); choose one with spec.path or --path`,
      );
    return below;
  });
  const charts = [...new Set(chosen)].filter(({ kind }) => kind === "Helm chart");
  if (charts.length > 1)
    throw invalid(
      `there are several charts (${listSome(charts.map(({ folder }) => folder))}); choose one with spec.path or --path`,
    );
  return [...new Set(chosen)];
}

export function partRootsOf(bundlefile: Bundlefile | undefined): string[] {
  return Object.values(bundlefile?.parts ?? {}).map(({ path }) => normalPath(path));
}
