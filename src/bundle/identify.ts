import { Format } from "../../schemas/api/unpack-formats.ts";
import { type Descriptor, type ImageManifest, MEDIA_TYPES } from "../../schemas/external/oci.ts";
import { isJsonObject } from "../../schemas/json.ts";
import type { Limits } from "../../schemas/limits.ts";
import { CONFIG_LABEL } from "../../schemas/stored/artifact-config.ts";
import { Failure, listSome } from "../base/failure.ts";
import { textAt, tryParseJson, valueAt } from "../base/json.ts";
import { checkLimit } from "../base/limits.ts";
import { isIndex, parseImageManifest, parseIndex } from "../oci/manifest.ts";
import {
  nameVersion,
  type RawManifest,
  readBlob,
  type Repository,
  requireManifest,
} from "../oci/repository.ts";
import type { Driver, Image } from "./drivers/driver.ts";
import { flux } from "./drivers/flux.ts";
import { helm } from "./drivers/helm.ts";
import { image, imgpkg, isContainerImage, olm, plain } from "./drivers/image.ts";
import { kubebundle } from "./drivers/kubebundle.ts";
import { oras } from "./drivers/oras.ts";

/** The order matters: the first driver that recognises an artifact reads it. */
const DRIVERS: Driver[] = [kubebundle, flux, helm, olm, plain, imgpkg, image, oras];
const MAX_INDEX_DEPTH = 4;

export interface Identified extends Image {
  /** The name to use in messages. */
  name: string;
  /** The digest of the requested manifest, which may be an index. */
  digest: string;
  annotations: Record<string, string>;
}

/** Reads an artifact's manifest and labels, following indexes if necessary. */
export async function identify(
  repository: Repository,
  version: string | RawManifest,
  limits: Limits,
): Promise<Identified> {
  const name = nameVersion(repository, typeof version === "string" ? version : version.digest);
  let raw = typeof version === "string" ? await requireManifest(repository, version) : version;
  const { digest } = raw;
  let annotations: Record<string, string> = {};
  for (let depth = 0; isIndex(raw); depth++) {
    const index = parseIndex(raw);
    const child = depth < MAX_INDEX_DEPTH ? chooseChild(index.manifests) : undefined;
    if (!child)
      throw new Failure(
        "UnknownFormat",
        `${name} is an index that leads to no artifact; name the artifact by its digest`,
        { permanent: true },
      );
    annotations = { ...index.annotations, ...annotations };
    raw = await requireManifest(repository, child.digest);
  }
  const manifest = parseImageManifest(raw);
  const labels = isContainerImage(manifest)
    ? valueAt(await readConfig(repository, manifest, limits), "config", "Labels")
    : {};
  return {
    name,
    digest,
    manifest,
    labels: isJsonObject(labels) ? labels : {},
    annotations: { ...manifest.annotations, ...annotations },
  };
}

/** Selects a manifest from an index. The local platform is ignored, so that every machine unpacks the same files. */
function chooseChild(children: Descriptor[]): Descriptor | undefined {
  const usable = children.filter(({ platform }) => platform?.os !== "unknown");
  const isDefaultPlatform = ({ platform }: Descriptor): boolean =>
    !platform || (platform.os === "linux" && platform.architecture === "amd64");
  const attestations = children.filter(({ annotations }) => annotations?.["vnd.docker.reference.type"]);
  return (
    usable.find(isDefaultPlatform) ?? usable[0] ?? children.find((child) => !attestations.includes(child))
  );
}

async function readConfig(
  repository: Repository,
  { config }: ImageManifest,
  limits: Limits,
): Promise<unknown> {
  checkLimit(limits, "manifest", config.size, `the config of ${repository.name}`);
  return tryParseJson(await readBlob(repository, config));
}

/** Reads the config of a kubebundle artifact: the config blob, or a label if it was pushed with `--format image`. */
export async function readOwnConfig(
  repository: Repository,
  { manifest, labels }: Image,
  limits: Limits,
): Promise<unknown> {
  if (manifest.config.mediaType === MEDIA_TYPES.bundleConfig) return readConfig(repository, manifest, limits);
  return tryParseJson(textAt(labels, CONFIG_LABEL) ?? "");
}

export function findDriver(artifact: Image, format: Format = "auto"): Driver | undefined {
  return DRIVERS.find((driver) => (format === "auto" ? driver.recognises(artifact) : driver.name === format));
}

export function unknownFormat({ name, manifest }: Identified, finding: string): Failure {
  const layers = listSome([...new Set(manifest.layers.map(({ mediaType }) => mediaType))], 10) || "none";
  const types = [
    manifest.artifactType && `artifactType ${manifest.artifactType}`,
    `config ${manifest.config.mediaType}`,
    `layers ${layers}`,
  ];
  return new Failure(
    "UnknownFormat",
    `${name} ${finding}: it has ${types.filter(Boolean).join("; ")}. Name a driver with --format or spec.format: ${Format.options.slice(1).join(", ")}`,
    { permanent: true },
  );
}
