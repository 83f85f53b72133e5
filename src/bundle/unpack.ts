import { parentsOf } from "../../schemas/file-tree.ts";
import type { Format } from "../../schemas/formats.ts";
import type { Limits } from "../../schemas/limits.ts";
import { isGzip } from "../archive/decompress.ts";
import { unsafeEntry } from "../archive/entry-path.ts";
import { type Extracted, extractLayers, type Layer } from "../archive/extract.ts";
import { writeTarball } from "../archive/write.ts";
import { checkLimit } from "../limit.ts";
import { isManifestPath } from "../manifest/objects.ts";
import { readBlob, type Repository } from "../oci/repository.ts";
import { mapConcurrently } from "../waiting.ts";
import type { Driver } from "./drivers/driver.ts";
import { findDriver, type Identified, identify, unknownFormat } from "./identify.ts";

export interface UnpackOptions {
  limits: Limits;
  format?: Format | undefined;
}

export interface Download {
  artifact: Identified;
  driver: Driver;
  layers: Layer[];
}

/** Fetches what an artifact's files are made from, with every digest checked. */
export async function download(
  repository: Repository,
  version: string,
  { limits, format }: UnpackOptions,
): Promise<Download> {
  const artifact = await identify(repository, version, limits);
  const driver = findDriver(artifact, format);
  const planned = driver?.layers(artifact) ?? [];
  if (!driver) throw unknownFormat(artifact, "is in no known format");
  if (planned.length === 0)
    throw unknownFormat(artifact, `has no layer that the ${driver.name} driver reads`);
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
  { limits }: UnpackOptions,
): Promise<Extracted> {
  const { keeps = () => true } = driver;
  const { tree, leftOut } = await extractLayers(layers, { limits });
  // Going on without a manifest would prune its objects.
  const lost = leftOut.find(({ path }) => keeps(path) && isManifestPath(path));
  if (lost) throw unsafeEntry(lost.path, lost.why);
  const foreign = new Set<string>();
  for (const path of tree.keys()) {
    if (!keeps(path) && tree.delete(path)) foreign.add(parentsOf(path)[0] ?? path);
  }
  if (tree.size === 0) throw unknownFormat(artifact, `holds no files for the ${driver.name} driver`);
  const others = [...foreign].map((path) => ({
    path,
    why: `is not part of a bundle in the ${driver.name} format`,
  }));
  return { tree, leftOut: [...leftOut.filter(({ path }) => keeps(path)), ...others] };
}

/** The files as one tar.gz that is safe to hand to any consumer. Our own layer is kept byte for byte. */
export async function toServedTarball(fetched: Download, options: UnpackOptions): Promise<Uint8Array> {
  const [layer] = fetched.layers;
  if (layer?.as === "strict" && isGzip(layer.bytes)) {
    await extractLayers([layer], { limits: options.limits, wanted: () => false });
    return layer.bytes;
  }
  const { tree } = await unpack(fetched, options);
  return (await writeTarball(tree)).bytes;
}
