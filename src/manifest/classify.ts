import { posix } from "node:path";
import { type FileTree, parentsOf, sortedFiles } from "../../schemas/file-tree.ts";
import { isJsonObject, type Json } from "../../schemas/json.ts";
import type { Limits } from "../../schemas/limits.ts";
import { newParseContext, readDocuments } from "./yaml/documents.ts";

/** A folder that another program turns into objects. */
export interface Build {
  kind: "Helm chart" | "kustomization";
  /** Empty for the root. */
  folder: string;
  /** A base or a component, which is built through others unless it is asked for. */
  isBase?: boolean;
}

export interface FileClasses {
  /** Files of whole objects, in order. */
  manifests: string[];
  builds: Build[];
  /** YAML that belongs to a build, such as values and patches. It must parse, but need not be objects. */
  buildInputs: string[];
}

export const KUSTOMIZATION_NAMES = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/** Tells plain manifests from charts, kustomizations and other tools' own files. */
export function classify(tree: FileTree, limits: Limits): FileClasses {
  const kinds = new Map<string, Build["kind"]>();
  const referenced = new Set<string>();
  for (const [path, { data }] of sortedFiles(tree)) {
    const [folder, name] = [parentsOf(path).at(-1) ?? "", posix.basename(path)];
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

  const around = (path: string): (Build["kind"] | undefined)[] =>
    ["", ...parentsOf(path)].map((folder) => kinds.get(folder));
  const isOperatorBundle = Buffer.from(tree.get("metadata/annotations.yaml")?.data ?? []).includes(
    "operators.operatorframework.io",
  );
  const contents: FileClasses = { manifests: [], buildInputs: [], builds: [] };
  for (const [folder, kind] of kinds)
    if (folder === "" || !around(folder).includes("Helm chart"))
      contents.builds.push({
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
    const within = around(path);
    if (within.includes("Helm chart")) {
      if (/(^|\/)(Chart|values)\.yaml$/.test(path) && kinds.has(parentsOf(path).at(-1) ?? ""))
        contents.buildInputs.push(path);
    } else {
      (within.includes("kustomization") || referenced.has(path)
        ? contents.buildInputs
        : contents.manifests
      ).push(path);
    }
  }
  return contents;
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
