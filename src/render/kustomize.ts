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

/**
 * How kustomize uses a referenced path. A `source` is a manifest or another kustomization; `data` is copied
 * unchanged.
 */
type PathRole = "source" | "yaml" | "data" | "transformer";

/**
 * The fields that refer to files, in lower case because kustomize ignores case. In `a.b`, `b` is a field of each
 * item of `a`.
 */
const PATH_FIELDS: [string, PathRole][] = [
  ...["resources", "bases", "components"].map((field): [string, PathRole] => [field, "source"]),
  ...["patchesstrategicmerge", "patches.path", "patchesjson6902.path", "replacements.path"].map(
    (field): [string, PathRole] => [field, "yaml"],
  ),
  ...["crds", "configurations", "openapi.path"].map((field): [string, PathRole] => [field, "data"]),
  ...["configmapgenerator", "secretgenerator"].flatMap((generator) =>
    ["files", "envs", "env"].map((field): [string, PathRole] => [`${generator}.${field}`, "data"]),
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
/** The built-in transformers that read no file unless their `path` is set. */
const HARMLESS_TRANSFORMER =
  /^(Label|Annotations|Prefix|Suffix|PrefixSuffix|Namespace|ImageTag|ReplicaCount|Patch|PatchJson6902)Transformer$/;
const REMOTE = /:[:/]|^(https?|ssh|git|gh|file):|^[\w.-]+@|^github\.com/i;

/**
 * Returns the files that `kustomize build` will read, with their variables replaced. Forbidden features, such as
 * remote bases and plugins, are added to `context.problems`.
 */
export function prepareKustomization(tree: FileTree, { folder }: Build, context: ParseContext): FileTree {
  const files: FileTree = new Map();
  const include = (path: string): void =>
    void files.set(path, tree.get(path) ?? { data: new Uint8Array(), executable: false });
  const kustomizationsIn = (at: string): string[] =>
    KUSTOMIZATION_NAMES.map((name) => posix.join(at, name)).filter((path) => tree.has(path));
  const pending = new Set(kustomizationsIn(folder));
  for (const file of pending) {
    include(file);
    const [kustomization = {}] = substituteInFile(files, file, context);
    // Always rewrite the file, so that kustomize reads exactly what was checked here, even if its parser differs
    // from ours.
    putYaml(files, file, [kustomization]);
    collecting(context.problems, () => {
      const invalid = (message: string): ProblemError => new ProblemError("build", { file }, message);
      assertKnownFields(kustomization, invalid);
      for (const [field, role] of PATH_FIELDS) {
        for (const entry of stringsAt(kustomization, field.split("."))) {
          if (field === "patchesstrategicmerge" && /:\s/.test(entry)) continue;
          const name = field.endsWith(".files") ? entry.replace(/^[^=]*=/, "") : entry;
          const path = posix.join(posix.dirname(file), name).replace(/\/$/, "");
          if (name.includes(":") && role === "transformer")
            throw invalid(
              "a transformer must be a file in the bundle; move the inline transformer into a file",
            );
          if (REMOTE.test(name))
            throw invalid(
              `${name.replace(/\/\/[^/]*@/, "//")} is remote, and a bundle must contain everything that it applies; copy it into the bundle, for example with kustomize localize`,
            );
          if (posix.isAbsolute(name) || /^\.\.(\/|$)/.test(path))
            throw invalid(
              `${name} is outside the bundle; push a parent folder that contains it, and select this kustomization with spec.path or --path`,
            );
          const nested = role === "source" ? kustomizationsIn(path) : [];
          for (const next of nested) pending.add(next);
          if (nested.length > 0) continue;
          if (!tree.has(path))
            throw invalid(
              `${name} is neither a file of the bundle nor a folder with a kustomization; check the name and the ignore files`,
            );
          if (files.has(path) && role !== "transformer") continue;
          include(path);
          const documents = role === "data" ? [] : substituteInFile(files, path, context);
          if (role === "transformer" && !documents.every(isHarmlessTransformer))
            throw invalid(
              `${name} is a plugin or reads other files, so kubebundle does not run it; use the kustomization's own fields`,
            );
          if (role === "transformer") putYaml(files, path, documents);
        }
      }
    });
  }
  return files;
}

function assertKnownFields(kustomization: Json, invalid: (message: string) => ProblemError): void {
  if (!isJsonObject(kustomization)) throw invalid("a kustomization must be a mapping");
  const known = [...PLAIN_FIELDS, ...PATH_FIELDS.map(([field]) => field.replace(/\..*/, ""))];
  const isEmpty = (value: Json | undefined): boolean =>
    value === null || (Array.isArray(value) && value.length === 0);
  const other = Object.keys(kustomization).find(
    (field) => !known.includes(field.toLowerCase()) && !isEmpty(kustomization[field]),
  );
  if (other === undefined) return;
  if (/^helm/i.test(other))
    throw invalid(`${other} would fetch and run a chart; ship the chart as a separate Bundle`);
  throw invalid(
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
  // Go's case folding also matches the long s and the Kelvin sign. Converting to upper and then lower case does the
  // same.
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
  const context = newParseContext(limits);
  const objects = readObjects(`the output of ${describeBuild(build)}`, Buffer.from(output), context);
  failOnErrors(context.problems);
  return objects;
}
