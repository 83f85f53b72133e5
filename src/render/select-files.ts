import type { FileTree } from "../../schemas/file-tree.ts";
import type { Bundlefile } from "../../schemas/stored/bundlefile.ts";
import { Failure, listSome } from "../base/failure.ts";
import { isWithin, normalPath } from "../manifest/bundlefile.ts";
import { type Build, describeBuild } from "../manifest/classify.ts";

export interface Selection {
  /** Only these parts of the Bundlefile. */
  parts?: string[] | undefined;
  /** Only this folder or file. */
  path?: string | undefined;
}

function refuse(message: string): Failure {
  return new Failure("InvalidManifest", message, { permanent: true });
}

/** The folders and files that are selected. The bundle's own root is the empty one. */
export function selectedRoots(
  tree: FileTree,
  bundlefile: Bundlefile | undefined,
  { parts = [], path = "" }: Selection,
): string[] {
  const defined = new Map(Object.entries(bundlefile?.parts ?? {}));
  const ofParts = parts.map((name) => {
    const part = defined.get(name);
    if (!part)
      throw refuse(
        `the bundle has no part "${name}"; its parts are: ${listSome([...defined.keys()], 20) || "none"}`,
      );
    return normalPath(part.path);
  });
  const chosen = path && normalPath(path);
  if (chosen && ![...tree.keys()].some((file) => isWithin(file, chosen)))
    throw refuse(`the bundle has no files at ${path}; check the path`);
  if (parts.length === 0) return [chosen];
  return [
    ...new Set(
      ofParts.flatMap((root) => (isWithin(root, chosen) ? [root] : isWithin(chosen, root) ? [chosen] : [])),
    ),
  ];
}

/** The one thing to build under each root. Several may be overlays of which only one is meant, so that is never guessed. */
export function buildsToRun(builds: Build[], roots: string[], partRoots: string[]): Build[] {
  const chosen = roots.flatMap((root) => {
    const chart = builds.find(
      ({ kind, folder }) => kind === "Helm chart" && folder !== root && isWithin(root, folder),
    );
    if (chart) throw refuse(`${root} is inside ${describeBuild(chart)}; select the whole chart`);
    const exact = builds.filter(({ folder }) => folder === root);
    const below = builds.filter(({ folder, isBase }) => !isBase && isWithin(folder, root));
    if (exact.length > 0) return exact;
    // Parts are pieces of one whole, so each may have its own.
    const rivals = below.filter(
      ({ kind, folder }) => kind === "kustomization" && !partRoots.includes(folder),
    );
    if (rivals.length > 1)
      throw refuse(
        `there are several kustomizations (${listSome(rivals.map(({ folder }) => folder))}); choose one with spec.path or --path`,
      );
    return below;
  });
  const charts = [...new Set(chosen)].filter(({ kind }) => kind === "Helm chart");
  if (charts.length > 1)
    throw refuse(
      `there are several charts (${listSome(charts.map(({ folder }) => folder))}); choose one with spec.path or --path`,
    );
  return [...new Set(chosen)];
}

export function partRootsOf(bundlefile: Bundlefile | undefined): string[] {
  return Object.values(bundlefile?.parts ?? {}).map(({ path }) => normalPath(path));
}
