import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import type { FileTree } from "../../schemas/file-tree.ts";
import type { JsonObject } from "../../schemas/json.ts";
import type { Limits } from "../../schemas/limits.ts";
import { mergeValues } from "../base/json.ts";
import type { SourceLocation } from "../manifest/problem.ts";
import { chartMetadataOf } from "./helm/chart-metadata.ts";
import { prepareBundle, type RenderInputs } from "./load.ts";
import type { ReadPatch } from "./patch/patches.ts";

/** What another tool must know of a bundle in order to render it itself. It is plain data, so a thread can return it. */
export interface BundleSummary {
  version: string | undefined;
  roots: string[];
  rootIsFile: boolean;
  kustomizationFolders: string[];
  /** The files of the bundle that hold plain manifests. */
  manifestFiles: string[];
  hasMachineHook: boolean;
  patches: Pick<ReadPatch, "value" | "target">[];
  isSubstituted: boolean;
  usedValues: Record<string, string>;
  /** The first placeholder that is no variable, and so stays in the text. */
  leftAsText: SourceLocation | undefined;
  usedBuiltIns: string[];
  chart: { isWholeBundle: boolean; hasVariablesInDefaults: boolean; values: JsonObject } | undefined;
}

/** Parses the bundle with these inputs, but runs neither helm nor kustomize. */
export function summarizeBundle(tree: FileTree, inputs: RenderInputs, limits: Limits): BundleSummary {
  const { bundlefile, roots, kustomizations, objects, patches, variables, chart } = prepareBundle(
    tree,
    inputs,
    limits,
  );
  const folder = chart?.build.folder ?? "";
  return {
    version: bundlefile?.version ?? (chart && chartMetadataOf(tree, chart.build).version),
    roots,
    rootIsFile: tree.has(roots[0] ?? ""),
    kustomizationFolders: kustomizations.map(({ build }) => build.folder),
    manifestFiles: [...new Set(objects.map(({ place }) => place.file))].filter((file) => tree.has(file)),
    hasMachineHook: objects.some(
      ({ object }) => ANNOTATIONS.machineHook.key in (object.metadata.annotations ?? {}),
    ),
    patches: patches.map(({ value, target }) => ({ value, target })),
    isSubstituted: (inputs.substitution ?? bundlefile?.substitution) === "all" || variables.hasUsedAny,
    usedValues: variables.usedValues,
    leftAsText: variables.leftAsText,
    usedBuiltIns: variables.usedBuiltIns,
    chart: chart && {
      isWholeBundle:
        /^[^/]+$/.test(folder) && [...tree.keys()].every((path) => path.startsWith(`${folder}/`)),
      hasVariablesInDefaults: chart.files.get("values.yaml") !== tree.get(`${folder}/values.yaml`),
      values: chart.values.reduce(mergeValues, {}),
    },
  };
}
