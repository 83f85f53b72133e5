import { posix } from "node:path";
import type { FileTree } from "../../schemas/file-tree.ts";
import { isJsonObject, type Json } from "../../schemas/json.ts";
import type { Limits } from "../../schemas/limits.ts";
import { textAt, valueAt } from "../base/json.ts";
import { type Build, describeBuild, KUSTOMIZATION_NAMES } from "../manifest/classify.ts";
import { type ParsedObject, readObjects } from "../manifest/objects.ts";
import { collecting, failOnErrors, ProblemError } from "../manifest/problem.ts";
import { newParseContext, type ParseContext } from "../manifest/yaml/documents.ts";
import { runProgram } from "./exec.ts";
import { putYaml, substituteInFile } from "./substitute-file.ts";

/** `source` is a file of objects or another kustomization; `data` is taken as it is. */
type Role = "source" | "yaml" | "data" | "transformer";

/** The fields that name files, in lower case: kustomize does not mind the case. A dot leads into each item. */
const PATH_FIELDS: [string, Role][] = [
  ...["resources", "bases", "components"].map((field): [string, Role] => [field, "source"]),
  ...["patchesstrategicmerge", "patches.path", "patchesjson6902.path", "replacements.path"].map(
    (field): [string, Role] => [field, "yaml"],
  ),
  ...["crds", "configurations", "openapi.path"].map((field): [string, Role] => [field, "data"]),
  ...["configmapgenerator", "secretgenerator"].flatMap((generator) =>
    ["files", "envs", "env"].map((field): [string, Role] => [`${generator}.${field}`, "data"]),
  ),
  ["transformers", "transformer"],
];
const PLAIN_FIELDS = [
  ...[
    "apiversion",
    "kind",
    "metadata",
    "nameprefix",
    "namesuffix",
    "namespace",
    "commonlabels",
    "labels",
    "commonannotations",
  ],
  ...["images", "imagetags", "replicas", "vars", "sortoptions", "generatoroptions", "buildmetadata"],
];
/** The built-in transformers that read no file, unless they are given a path. */
const HARMLESS_TRANSFORMER =
  /^(Label|Annotations|Prefix|Suffix|PrefixSuffix|Namespace|ImageTag|ReplicaCount|Patch|PatchJson6902)Transformer$/;
const REMOTE = /:[:/]|^(https?|ssh|git|gh|file):|^[\w.-]+@|^github\.com/i;

/** The files for `kustomize build`, with variables replaced in all that it will read. What may not be built goes to the problems. */
export function prepareKustomization(tree: FileTree, { folder }: Build, reading: ParseContext): FileTree {
  const files: FileTree = new Map();
  const take = (path: string): void =>
    void files.set(path, tree.get(path) ?? { data: new Uint8Array(), executable: false });
  const kustomizationsIn = (at: string): string[] =>
    KUSTOMIZATION_NAMES.map((name) => posix.join(at, name)).filter((path) => tree.has(path));
  const pending = new Set(kustomizationsIn(folder));
  for (const file of pending) {
    take(file);
    const [kustomization = {}] = substituteInFile(files, file, reading);
    // What was checked is what kustomize reads, however its parser might differ from ours.
    putYaml(files, file, [kustomization]);
    collecting(reading.problems, () => {
      const refuse = (message: string): ProblemError => new ProblemError("build", { file }, message);
      refuseOtherFields(kustomization, refuse);
      for (const [field, role] of PATH_FIELDS) {
        for (const entry of stringsAt(kustomization, field.split("."))) {
          if (field === "patchesstrategicmerge" && /:\s/.test(entry)) continue;
          const name = field.endsWith(".files") ? entry.replace(/^[^=]*=/, "") : entry;
          const path = posix.join(posix.dirname(file), name).replace(/\/$/, "");
          if (name.includes(":") && role === "transformer")
            throw refuse("a transformer must be a file of the bundle; move it into one");
          if (REMOTE.test(name))
            throw refuse(
              `${name.replace(/\/\/[^/]*@/, "//")} is remote, and a bundle must hold all that it applies; copy it in, as kustomize localize does`,
            );
          if (posix.isAbsolute(name) || /^\.\.(\/|$)/.test(path))
            throw refuse(
              `${name} is outside the bundle; push a folder that holds it, and select this one with a path`,
            );
          const nested = role === "source" ? kustomizationsIn(path) : [];
          for (const next of nested) pending.add(next);
          if (nested.length > 0) continue;
          if (!tree.has(path))
            throw refuse(
              `${name} is neither a file of the bundle nor a folder with a kustomization; check the name and the ignore files`,
            );
          if (files.has(path) && role !== "transformer") continue;
          take(path);
          const documents = role === "data" ? [] : substituteInFile(files, path, reading);
          if (role === "transformer" && !documents.every(isHarmlessTransformer))
            throw refuse(
              `${name} is a plugin or reads other files, and is never run; use the kustomization's own fields`,
            );
          if (role === "transformer") putYaml(files, path, documents);
        }
      }
    });
  }
  return files;
}

function refuseOtherFields(kustomization: Json, refuse: (message: string) => ProblemError): void {
  if (!isJsonObject(kustomization)) throw refuse("a kustomization must be a mapping");
  const known = [...PLAIN_FIELDS, ...PATH_FIELDS.map(([field]) => field.replace(/\..*/, ""))];
  const isEmpty = (value: Json | undefined): boolean =>
    value === null || (Array.isArray(value) && value.length === 0);
  const other = Object.keys(kustomization).find(
    (field) => !known.includes(field.toLowerCase()) && !isEmpty(kustomization[field]),
  );
  if (other === undefined) return;
  if (/^helm/i.test(other))
    throw refuse(`${other} would fetch and run a chart; ship the chart as a Bundle of its own`);
  throw refuse(
    /^(generators|validators)$/i.test(other)
      ? `${other} are plugins, which are never run; push their output instead`
      : `the field ${other} is not known; check its spelling`,
  );
}

function stringsAt(value: Json | undefined, [field, ...rest]: string[]): string[] {
  if (Array.isArray(value))
    return value.flatMap((item) => stringsAt(item, field === undefined ? [] : [field, ...rest]));
  if (field === undefined)
    return typeof value === "string" && value !== ""
      ? [value]
      : typeof value === "number" || typeof value === "boolean"
        ? [String(value)]
        : [];
  // Go folds the long s and the Kelvin sign too, which only this round trip does.
  return isJsonObject(value)
    ? Object.entries(value).flatMap(([key, item]) =>
        key.toUpperCase().toLowerCase() === field ? stringsAt(item, rest) : [],
      )
    : [];
}

function isHarmlessTransformer(document: Json): boolean {
  return (
    textAt(document, "apiVersion") === "builtin" &&
    HARMLESS_TRANSFORMER.test(textAt(document, "kind") ?? "") &&
    stringsAt(document, ["path"]).length === 0 &&
    !isJsonObject(valueAt(document, "metadata", "annotations"))
  );
}

export async function buildKustomization(
  files: FileTree,
  build: Build,
  limits: Limits,
  signal?: AbortSignal,
): Promise<ParsedObject[]> {
  const output = await runProgram(
    { program: "kustomize", args: ["build", `./${build.folder}`], files, subject: describeBuild(build) },
    limits,
    signal,
  );
  const reading = newParseContext(limits);
  const objects = readObjects(`the output of ${describeBuild(build)}`, Buffer.from(output), reading);
  failOnErrors(reading.problems);
  return objects;
}
