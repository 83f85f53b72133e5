import { posix } from "node:path";
import { type FileTree, parentsOf, sortedFiles } from "../../schemas/file-tree.ts";
import { isJsonObject, type Json } from "../../schemas/json.ts";
import type { Limits } from "../../schemas/limits.ts";
import { newParseContext, readDocuments } from "./yaml/documents.ts";

/** A folder that helm or kustomize turns into objects. */
export interface Build {
  kind: "Helm chart" | "kustomization";
  /** Empty for the bundle's root. */
  folder: string;
  /** The folder is a Kustomize base or component. It is built on its own only if it is selected explicitly. */
  isBase?: boolean;
}

export interface FileClasses {
  /** The files that contain complete objects, sorted by path. */
  manifests: string[];
  builds: Build[];
  /** YAML files that belong to a build, such as values and patches. They must parse, but need not contain objects. */
  buildInputs: string[];
}

export const KUSTOMIZATION_NAMES = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/** Separates plain manifests from charts, kustomizations and the metadata files of other tools. */
export function classify(tree: FileTree, limits: Limits): FileClasses {
  const kinds = new Map<string, Build["kind"]>();
  const referenced = new Set<string>();
  for (const [path, { data }] of sortedFiles(tree)) {
    const folder = parentsOf(path).at(-1) ?? "";
    const name = posix.basename(path);
    if (name === "Chart.yaml") kinds.set(folder, "Helm chart");
    if (!KUSTOMIZATION_NAMES.includes(name)) continue;
    const documents = readDocuments(path, data, newParseContext(limits));
    // Flux's Kustomization is an ordinary object, and often has this file name.
    if (documents.some(({ value }) => isJsonObject(value) && value.spec !== undefined)) continue;
    if (!kinds.has(folder)) kinds.set(folder, "kustomization");
    for (const text of documents
      .flatMap(({ value }) => stringsIn(value))
      .filter((other) => posix.join(folder, other) !== folder))
      referenced.add(posix.join(folder, text.replace(/^[\w.-]+=/, "")).replace(/\/$/, ""));
    if (documents.some(({ value }) => isJsonObject(value) && value.kind === "Component"))
      referenced.add(folder);
  }

  const enclosingKinds = (path: string): (Build["kind"] | undefined)[] =>
    ["", ...parentsOf(path)].map((folder) => kinds.get(folder));
  const isOperatorBundle = Buffer.from(tree.get("metadata/annotations.yaml")?.data ?? []).includes(
    "operators.operatorframework.io",
  );
  const classes: FileClasses = { manifests: [], buildInputs: [], builds: [] };
  for (const [folder, kind] of kinds)
    if (folder === "" || !enclosingKinds(folder).includes("Helm chart"))
      classes.builds.push({
        kind,
        folder,
        ...(kind === "kustomization" && referenced.has(folder) && { isBase: true }),
      });
  for (const [path] of sortedFiles(tree)) {
    if (
      !isManifestPath(path) ||
      path.startsWith(".imgpkg/") ||
      (isOperatorBundle && !path.startsWith("manifests/"))
    )
      continue;
    const enclosing = enclosingKinds(path);
    if (enclosing.includes("Helm chart")) {
      if (/(^|\/)(Chart|values)\.yaml$/.test(path) && kinds.has(parentsOf(path).at(-1) ?? ""))
        classes.buildInputs.push(path);
    } else {
      (enclosing.includes("kustomization") || referenced.has(path)
        ? classes.buildInputs
        : classes.manifests
      ).push(path);
    }
  }
  return classes;
}

function stringsIn(value: Json | undefined): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(stringsIn) : [];
}

export function describeBuild({ kind, folder }: Build): string {
  return `the ${kind} in ${folder || "the bundle's root"}`;
}

export function holdsChart(tree: FileTree): boolean {
  return [...tree.keys()].some((path) => posix.basename(path) === "Chart.yaml");
}

export function isManifestPath(path: string): boolean {
  return /\.(ya?ml|json)$/i.test(path);
}
