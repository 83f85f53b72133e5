import { posix } from "node:path";
import type { Format } from "../../schemas/api/unpack-formats.ts";
import { parentsOf, type TreeFile } from "../../schemas/file-tree.ts";
import type { Limits } from "../../schemas/limits.ts";
import { BUNDLEFILE } from "../../schemas/stored/bundlefile.ts";
import { isGzip } from "../archive/decompress.ts";
import { unsafeEntry } from "../archive/entry-path.ts";
import { type Extracted, extractLayers, type Layer } from "../archive/extract.ts";
import { writeTarball } from "../archive/write.ts";
import { mapConcurrently } from "../base/concurrency.ts";
import { Failure } from "../base/failure.ts";
import { checkLimit } from "../base/limits.ts";
import { isManifestPath } from "../manifest/classify.ts";
import { type RawManifest, readBlob, type Repository } from "../oci/repository.ts";
import type { Driver } from "./drivers/driver.ts";
import { type LayerSelector, selectedLayer } from "./drivers/flux.ts";
import { findDriver, type Identified, identify, unknownFormat } from "./identify.ts";
import { decodeIgnoreFile, IgnoreRules, SOURCE_IGNORE } from "./ignore-rules.ts";

export interface UnpackOptions {
  limits: Limits;
  format?: Format | undefined;
  /** Selects a layer directly. No driver is detected when this is set. */
  layerSelector?: LayerSelector | undefined;
  /** Patterns of files to exclude. */
  ignore?: string | undefined;
  /** Also returns the files that another tool's artifact excludes with its own .sourceignore. */
  keepsIgnored?: boolean;
}

export interface Download {
  artifact: Identified;
  driver: Driver;
  layers: Layer[];
}

/** Downloads the layers that hold an artifact's files, and verifies every digest. */
export async function download(
  repository: Repository,
  version: string | RawManifest,
  { limits, format, layerSelector }: UnpackOptions,
): Promise<Download> {
  const artifact = await identify(repository, version, limits);
  const driver = layerSelector ? selectedLayer(layerSelector) : findDriver(artifact, format);
  const planned = driver?.layers(artifact) ?? [];
  if (!driver) throw unknownFormat(artifact, "is in no known format");
  if (planned.length === 0)
    throw unknownFormat(
      artifact,
      layerSelector
        ? "has no layer that spec.layerSelector selects"
        : `has no layer that the ${driver.name} driver reads`,
    );
  checkLimit(
    limits,
    "download",
    planned.reduce((sum, { descriptor }) => sum + descriptor.size, 0),
    artifact.name,
  );
  const layers = await mapConcurrently(planned, 4, async ({ descriptor, ...packaging }) => ({
    ...packaging,
    bytes: await readBlob(repository, descriptor),
  }));
  return { artifact, driver, layers };
}

export async function unpack(
  { artifact, driver, layers }: Download,
  options: UnpackOptions,
): Promise<Extracted> {
  const { keeps = () => true } = driver;
  const { tree, leftOut } = await extractLayers(layers, options);
  // Our own artifacts were already filtered by their ignore files when they were packed.
  const rules = rulesFor(
    options.keepsIgnored || driver.name === "kubebundle" ? [] : [...tree],
    options.ignore,
  );
  // A skipped manifest is an error, because continuing without it would prune its objects.
  const lost = leftOut.find(({ path }) => keeps(path) && isManifestPath(path) && !rules.excludedBy(path));
  if (lost) throw unsafeEntry(lost.path, lost.why);
  const foreign = new Set<string>();
  for (const path of tree.keys()) {
    if (!keeps(path)) {
      tree.delete(path);
      foreign.add(parentsOf(path)[0] ?? path);
      continue;
    }
    const origin = path !== BUNDLEFILE && rules.excludedBy(path);
    if (!origin) continue;
    tree.delete(path);
    leftOut.push({ path, why: `matches ${origin}` });
  }
  if (tree.size === 0 && leftOut.length > 0) {
    throw new Failure(
      "InvalidArchive",
      `every file of ${artifact.name} is excluded; check spec.ignore and the artifact's .sourceignore`,
      { permanent: true },
    );
  }
  if (tree.size === 0) throw unknownFormat(artifact, `holds no files for the ${driver.name} driver`);
  const others = [...foreign].map((path) => ({
    path,
    why: `is not part of a bundle in the ${driver.name} format`,
  }));
  return { tree, leftOut: [...leftOut.filter(({ path }) => keeps(path)), ...others] };
}

function rulesFor(candidates: [string, TreeFile][], patterns: string | undefined): IgnoreRules {
  const files = candidates.filter(([path]) => posix.basename(path) === SOURCE_IGNORE);
  return [
    ...files.map(([path, { data }]) => ({
      base: path.slice(0, -SOURCE_IGNORE.length),
      origin: path,
      text: decodeIgnoreFile(path, data),
    })),
    { base: "", origin: "spec.ignore", text: patterns ?? "" },
  ]
    .sort((left, right) => left.base.length - right.base.length)
    .reduce((rules, { base, origin, text }) => rules.add(base, origin, text), new IgnoreRules());
}

/** Returns the files as one validated tar.gz that is safe for any consumer. Our own layer is returned unchanged. */
export async function toServedTarball(fetched: Download, options: UnpackOptions): Promise<Uint8Array> {
  const [layer] = fetched.layers;
  const isCopy = options.layerSelector?.operation === "copy";
  if (layer && isCopy && !isGzip(layer.bytes)) {
    throw new Failure(
      "InvalidArchive",
      `the selected layer of ${fetched.artifact.name} is not a tar.gz, so it cannot be copied; set spec.layerSelector.operation to extract`,
      { permanent: true },
    );
  }
  if (layer && (isCopy || (layer.as === "strict" && isGzip(layer.bytes) && options.ignore === undefined))) {
    await extractLayers([layer], { limits: options.limits, wanted: () => false });
    return layer.bytes;
  }
  const { tree } = await unpack(fetched, options);
  return (await writeTarball(tree)).bytes;
}
