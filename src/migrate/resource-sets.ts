import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import { BUNDLE_SET, BundleSetSpec } from "../../schemas/api/bundle-set.ts";
import { BUNDLE } from "../../schemas/api/bundle.ts";
import { dataOf, describeId, idOf, isSecret, type KubeObject } from "../../schemas/external/object.ts";
import { compareText, type FileTree } from "../../schemas/file-tree.ts";
import type { Json, JsonObject } from "../../schemas/json.ts";
import type { Limits } from "../../schemas/limits.ts";
import { BUNDLEFILE } from "../../schemas/stored/bundlefile.ts";
import { Failure } from "../base/failure.ts";
import { objectsAt, textAt, toJson, tryParseJson, valueAt } from "../base/json.ts";
import { generateBundlefile } from "../lint/init-bundlefile.ts";
import { isManifestPath } from "../manifest/classify.ts";
import { readObjects } from "../manifest/objects.ts";
import { newParseContext } from "../manifest/yaml/documents.ts";
import { writeYaml } from "../manifest/yaml/write.ts";

export const ADDONS_GROUP = "addons.cluster.x-k8s.io";
export const RESOURCE_SET_KIND = "ClusterResourceSet";
export const FIRST_TAG = "0.1.0";
const RESOURCE_SET_SECRET = `${ADDONS_GROUP}/resource-set`;

export interface MigrationOptions {
  /** Where the bundles will be pushed, as `oci://HOST/PREFIX`. */
  registry: string;
  includeSecrets: boolean;
  /** The input is a clusterctl template, so its placeholders are variables. Otherwise they are literal text. */
  isTemplate: boolean;
  limits: Limits;
}

/** The result of converting one ClusterResourceSet. */
export interface Migration {
  /** The namespace and name of the ClusterResourceSet. */
  source: { namespace: string | undefined; name: string };
  name: string;
  url: string;
  files: FileTree;
  resources: JsonObject[];
  /** Messages about what the user must check or do. */
  notes: string[];
}

/**
 * Converts a ClusterResourceSet. `objects` contains the ConfigMaps and Secrets that it refers to. If all of them
 * are skipped, the result has no files and no resources.
 */
export function migrateResourceSet(
  set: KubeObject,
  objects: KubeObject[],
  options: MigrationOptions,
): Migration {
  const { namespace, name: sourceName } = set.metadata;
  const notes: string[] = [];
  const files: FileTree = new Map();
  const shipped: KubeObject[] = [];
  for (const [index, reference] of objectsAt(set, "spec", "resources").entries()) {
    const found = objects.find(
      ({ kind, metadata }) =>
        kind === reference.kind && metadata.name === reference.name && metadata.namespace === namespace,
    );
    const skipReason = skipReasonFor(found, options);
    if (skipReason)
      notes.push(
        `the ${textAt(reference, "kind") ?? ""} ${textAt(reference, "name") ?? ""} is skipped: ${skipReason}`,
      );
    if (!found || skipReason) continue;
    for (const [key, text] of dataOf(found).sort(([left], [right]) => compareText(left, right))) {
      const path = `${String(index + 1).padStart(2, "0")}-${plainName(found.metadata.name)}/${plainName(key)}${isManifestPath(key) ? "" : ".yaml"}`;
      const content = toFile(path, text, options, notes);
      shipped.push(...content.objects);
      if (content.text && !files.has(path))
        files.set(path, { data: Buffer.from(content.text), executable: false });
      else if (content.text)
        throw new Failure(
          "InvalidSpec",
          `two keys of ${describeId(idOf(found))} would both become ${path}; rename one`,
        );
    }
  }

  const name = plainName(sourceName)
    .toLowerCase()
    .replaceAll("_", "-")
    .slice(0, 63)
    .replace(/[.-]+$/, "");
  const variables = options.isTemplate
    ? generateBundlefile(name, files, options.limits).bundlefile.variables
    : undefined;
  const required = Object.entries(variables ?? {}).flatMap(([variable, spec]) =>
    spec?.default === undefined ? [variable] : [],
  );
  if (required.length > 0)
    notes.push(
      `these variables have no default; unless they are built in, set them in spec.template.spec.variables: ${required.join(", ")}`,
    );
  const hasPlaceholders = [...files.values()].some(({ data }) => /\$[${]/.test(Buffer.from(data).toString()));
  if (hasPlaceholders)
    notes.push(
      options.isTemplate
        ? "the file is a clusterctl template, so its placeholders stay variables"
        : "the placeholders in the manifests are kept as text; if they are variables, set substitution: all in the Bundlefile",
    );
  if (files.size > 0) {
    const bundlefile = {
      name,
      version: FIRST_TAG,
      substitution: hasPlaceholders && options.isTemplate ? "all" : undefined,
      variables,
    };
    files.set(BUNDLEFILE, { data: Buffer.from(writeYaml([bundlefile])), executable: false });
  }
  const url = [options.registry.replace(/\/+$/, ""), name].join("/");
  return {
    source: { namespace, name: sourceName },
    name,
    url,
    files,
    resources: files.size > 0 ? resourcesFor(set, name, url, shipped, notes) : [],
    notes,
  };
}

function skipReasonFor(
  object: KubeObject | undefined,
  { includeSecrets }: MigrationOptions,
): string | undefined {
  if (!object) return "it was not found";
  if (!isSecret(object)) return undefined;
  if (object.type !== RESOURCE_SET_SECRET)
    return `its type is not ${RESOURCE_SET_SECRET}, so Cluster API does not apply it either`;
  return includeSecrets
    ? undefined
    : "anyone who can pull a bundle can read it; copy Secrets with spec.template.spec.secrets, or add --include-secrets";
}

/**
 * Converts one key of a ConfigMap or Secret to a file. The text keeps its formatting and comments unless it must
 * change.
 */
function toFile(
  path: string,
  text: string,
  { includeSecrets, limits }: MigrationOptions,
  notes: string[],
): { text: string; objects: KubeObject[] } {
  const items = tryParseJson(text);
  const manifest = Array.isArray(items) ? toJson({ apiVersion: "v1", kind: "List", items }, 2) : text;
  const context = { ...newParseContext(limits), keepsPlaceholders: true };
  const objects = readObjects(path, Buffer.from(manifest), context).map(({ object }) => object);
  const error = context.problems.find(({ severity }) => severity === "error");
  // A file that cannot be parsed is an error, because it might contain a Secret that would be published unnoticed.
  if (error) throw new Failure("InvalidManifest", `${path}, line ${error.line ?? 1}: ${error.message}`);
  const skippedSecrets = includeSecrets
    ? []
    : objects.filter((object) => isSecret(object) && hasSecretData(object));
  for (const secret of skippedSecrets)
    notes.push(
      `${describeId(idOf(secret))} is skipped; copy it with spec.template.spec.secrets, or add --include-secrets`,
    );
  const kept = objects.filter((object) => !skippedSecrets.includes(object));
  return {
    text: kept.length === 0 ? "" : skippedSecrets.length > 0 ? writeYaml(kept) : manifest,
    objects: kept,
  };
}

/** Whether a Secret contains real data. An empty value or a placeholder reveals nothing. */
function hasSecretData({ data, stringData }: KubeObject): boolean {
  return [data, stringData]
    .flatMap((values) => Object.values<Json>((values ?? {}) as Record<string, Json>))
    .some((value) => !/^(null|"(\$\{\w+\})?")$/.test(toJson(value)));
}

function resourcesFor(
  set: KubeObject,
  name: string,
  url: string,
  shipped: KubeObject[],
  notes: string[],
): JsonObject[] {
  const { namespace } = set.metadata;
  const metadata = { name, namespace: namespace?.includes("${") ? undefined : namespace };
  const clusterSelector = valueAt(set, "spec", "clusterSelector");
  if (
    !BundleSetSpec.shape.clusterSelector.safeParse(clusterSelector).success ||
    toJson(clusterSelector).includes("${")
  )
    notes.push(
      "the clusterSelector is empty or contains a placeholder; in the BundleSet, select a label that the clusters share",
    );
  // With the ApplyOnce strategy, users often fill in Secrets by hand afterwards, and drift repair would undo that.
  const keepsSecrets = textAt(set, "spec", "strategy") !== "Reconcile" && shipped.some(isSecret);
  const patch = writeYaml([{ metadata: { annotations: { [ANNOTATIONS.apply.key]: "IfAbsent" } } }]);
  const spec: JsonObject = {
    deletionPolicy: "Orphan",
    patches: keepsSecrets ? [{ target: { version: "v1", kind: "Secret" }, patch }] : undefined,
  };
  return [
    { apiVersion: BUNDLE.apiVersion, kind: BUNDLE.kind, metadata, spec: { url, ref: { tag: FIRST_TAG } } },
    {
      apiVersion: BUNDLE_SET.apiVersion,
      kind: BUNDLE_SET.kind,
      metadata,
      spec: { clusterSelector, bundles: [{ name }], template: { spec } },
    },
  ];
}

/** Converts text to a name for a file or a resource, and removes template placeholders from it. */
function plainName(text: string): string {
  return (
    text
      .replaceAll(/\$\{[^}]*\}/g, "")
      .replaceAll(/[^\w.-]+/g, "-")
      .replace(/^[._-]+/, "")
      .replace(/[._-]+$/, "") || "addon"
  );
}
