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
import { draftBundlefile } from "../lint/init-bundlefile.ts";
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
  /** clusterctl has yet to replace the placeholders. Otherwise any that there are are text. */
  isTemplate: boolean;
  limits: Limits;
}

/** What one ClusterResourceSet becomes. */
export interface Migration {
  /** Of the ClusterResourceSet. */
  source: { namespace: string | undefined; name: string };
  name: string;
  url: string;
  files: FileTree;
  resources: JsonObject[];
  /** What needs a person's eye. */
  notes: string[];
}

/** `objects` holds the ConfigMaps and Secrets that the set refers to. With nothing left to ship, there are no files and no resources. */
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
    const obstacle = obstacleTo(found, options);
    if (obstacle)
      notes.push(
        `the ${textAt(reference, "kind") ?? ""} ${textAt(reference, "name") ?? ""} is left out: ${obstacle}`,
      );
    if (!found || obstacle) continue;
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
    ? draftBundlefile(name, files, options.limits).bundlefile.variables
    : undefined;
  const required = Object.entries(variables ?? {}).flatMap(([variable, spec]) =>
    spec?.default === undefined ? [variable] : [],
  );
  if (required.length > 0)
    notes.push(
      `these variables have no default; unless they are built in, give them in spec.template.spec.variables: ${required.join(", ")}`,
    );
  const hasPlaceholders = [...files.values()].some(({ data }) => /\$[${]/.test(Buffer.from(data).toString()));
  if (hasPlaceholders)
    notes.push(
      options.isTemplate
        ? "the file is a clusterctl template, so its placeholders stay variables"
        : "its placeholders are kept as text; if they are variables, set substitution: all in its Bundlefile",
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

function obstacleTo(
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

/** The text is kept as it is, comments and all, unless something in it has to change. */
function toFile(
  path: string,
  text: string,
  { includeSecrets, limits }: MigrationOptions,
  notes: string[],
): { text: string; objects: KubeObject[] } {
  const items = tryParseJson(text);
  const whole = Array.isArray(items) ? toJson({ apiVersion: "v1", kind: "List", items }, 2) : text;
  const reading = { ...newParseContext(limits), keepsPlaceholders: true };
  const objects = readObjects(path, Buffer.from(whole), reading).map(({ object }) => object);
  const error = reading.problems.find(({ severity }) => severity === "error");
  // It might hold a Secret that could not be told from the rest.
  if (error) throw new Failure("InvalidManifest", `${path}, line ${error.line ?? 1}: ${error.message}`);
  const withheld = includeSecrets ? [] : objects.filter((object) => isSecret(object) && holdsValues(object));
  for (const secret of withheld)
    notes.push(
      `${describeId(idOf(secret))} is left out; copy it with spec.template.spec.secrets, or add --include-secrets`,
    );
  const kept = objects.filter((object) => !withheld.includes(object));
  return { text: kept.length === 0 ? "" : withheld.length > 0 ? writeYaml(kept) : whole, objects: kept };
}

/** An empty value, or a placeholder, gives nothing away. */
function holdsValues({ data, stringData }: KubeObject): boolean {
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
      "its clusterSelector is empty or holds a placeholder; give the BundleSet a label that its clusters share",
    );
  // Under ApplyOnce people fill in such Secrets by hand afterwards, and a repair would undo that.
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

/** Fit for a file and for a resource, without the placeholders of a template. */
function plainName(text: string): string {
  return (
    text
      .replaceAll(/\$\{[^}]*\}/g, "")
      .replaceAll(/[^\w.-]+/g, "-")
      .replace(/^[._-]+/, "")
      .replace(/[._-]+$/, "") || "addon"
  );
}
