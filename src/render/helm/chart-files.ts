import { posix } from "node:path";
import type { FileTree } from "../../../schemas/file-tree.ts";
import { isJsonObject, type Json } from "../../../schemas/json.ts";
import type { Limits } from "../../../schemas/limits.ts";
import { extractTarball } from "../../archive/extract.ts";
import { objectsAt, textAt, tryParseJson } from "../../base/json.ts";
import { checkLimit } from "../../base/limits.ts";
import { isManifestPath } from "../../manifest/classify.ts";
import { newParseContext, readDocuments } from "../../manifest/yaml/documents.ts";

export interface ExpandedChart {
  files: FileTree;
  /**
   * For the chart and each subchart, an unused template path that Helm renders before all other templates of that
   * chart.
   */
  firstTemplates: string[];
  /** The path of a values schema that would make Helm fetch a URL or read a file. */
  schemaWithExternalRefs: string | undefined;
}

const IN_CHART = String.raw`^(charts/[^/]+/)*`;
const PACKED_SUBCHART = new RegExp(String.raw`${IN_CHART}charts/[^/]+\.tgz$`);

/** Unpacks packaged subcharts within the limits, so that every file that Helm will read can be checked first. */
export async function expandSubcharts(source: FileTree, limits: Limits): Promise<ExpandedChart> {
  const files = new Map(source);
  let size = 0;
  for (const [path, { data }] of files) {
    size += data.length;
    checkLimit(limits, "unpacked", size, "the chart with its subcharts");
    if (!PACKED_SUBCHART.test(path)) continue;
    files.delete(path);
    for (const [inner, file] of await extractTarball(data, { limits }))
      files.set(`${path.slice(0, -".tgz".length)}-packed/${inner.replace(/^[^/]*\//, "")}`, file);
    checkLimit(limits, "files", files.size, "the chart with its subcharts");
  }
  const pathsNamed = (name: string): string[] =>
    [...files.keys()].filter((path) => new RegExp(`${IN_CHART}${name}$`).test(path));
  // Helm renders the template with the deepest path first.
  const depth = [...files.keys()].reduce((deepest, path) => Math.max(deepest, path.split("/").length), 0);
  return {
    files,
    firstTemplates: pathsNamed("Chart.yaml").map((path) =>
      posix.join(posix.dirname(path), "templates", "k/".repeat(depth), "apis.yaml"),
    ),
    schemaWithExternalRefs: pathsNamed("values.schema.json").find((path) =>
      hasExternalRef((tryParseJson(files.get(path)?.data ?? "") ?? { $ref: "" }) as Json),
    ),
  };
}

function hasExternalRef(schema: Json | undefined): boolean {
  if (Array.isArray(schema)) return schema.some(hasExternalRef);
  if (!isJsonObject(schema)) return false;
  return Object.entries(schema).some(([key, value]) => {
    if (typeof value !== "string") return hasExternalRef(value);
    if (key === "$schema")
      return !/^https?:\/\/json-schema\.org\/(draft-0[467]\/|draft\/20(19-09|20-12)\/)?schema#?$/.test(value);
    return /^\$(dynamic|recursive)?ref$/i.test(key) && !value.startsWith("#");
  });
}

/** Returns the APIs that the chart's own `crds/` folder defines. */
export function crdApisOf(files: FileTree, limits: Limits): string[] {
  // Subcharts are skipped, because a subchart can be disabled and then its CRDs are not installed.
  const definitions = [...files]
    .filter(([path]) => path.startsWith("crds/") && isManifestPath(path))
    .flatMap(([path, { data }]) => readDocuments(path, data, newParseContext(limits)));
  return definitions.flatMap(({ value }) =>
    objectsAt(value, "spec", "versions").flatMap((version) => {
      const api = `${textAt(value, "spec", "group") ?? ""}/${textAt(version, "name") ?? ""}`;
      return version.served === true && /^[\w.-]+\/\w+$/.test(api)
        ? [api, `${api}/${(textAt(value, "spec", "names", "kind") ?? "").replaceAll(/\W/g, "")}`]
        : [];
    }),
  );
}
