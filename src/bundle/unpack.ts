import type { FileTree } from "../../schemas/file-tree.ts";
import type { Limits } from "../../schemas/limits.ts";
import { extractTarball } from "../archive/extract.ts";
import { Failure } from "../failure.ts";
import { checkLimit } from "../limit.ts";
import { parseImageManifest } from "../oci/manifest.ts";
import { nameVersion, readBlob, type Repository, requireManifest } from "../oci/repository.ts";
import type { Driver } from "./drivers/driver.ts";
import { kubebundle } from "./drivers/kubebundle.ts";

const DRIVERS: Driver[] = [kubebundle];

export interface Download {
  digest: string;
  format: string;
  annotations: Record<string, string>;
  layer: Uint8Array;
}

/** Fetches what an artifact's files are made from, with every digest checked. */
export async function download(repository: Repository, version: string, limits: Limits): Promise<Download> {
  const raw = await requireManifest(repository, version);
  const manifest = parseImageManifest(raw);
  const driver = DRIVERS.find((candidate) => candidate.recognises(manifest));
  const [layer] = driver?.layers(manifest) ?? [];
  if (!driver || !layer) {
    const types = [manifest.config, ...manifest.layers].map(({ mediaType }) => mediaType).join(", ");
    throw new Failure(
      "UnknownFormat",
      `${nameVersion(repository, version)} is in no known format: it has ${types}`,
      { permanent: true },
    );
  }
  checkLimit(limits, "download", layer.size, nameVersion(repository, version));
  return {
    digest: raw.digest,
    format: driver.name,
    annotations: manifest.annotations ?? {},
    layer: await readBlob(repository, layer),
  };
}

export function unpack({ layer }: Download, limits: Limits): Promise<FileTree> {
  return extractTarball(layer, { limits });
}

/** The files as one tar.gz that is safe to hand to any consumer. Our own layer is kept byte for byte. */
export async function toServedTarball({ layer }: Download, limits: Limits): Promise<Uint8Array> {
  await extractTarball(layer, { limits, wanted: () => false });
  return layer;
}
