import { sortedFiles } from "../../schemas/file-tree.ts";
import type { Json } from "../../schemas/json.ts";
import { mapConcurrently } from "../base/concurrency.ts";
import { Failure } from "../base/failure.ts";
import { valueAt } from "../base/json.ts";
import { findDriver, identify, readOwnConfig } from "../bundle/identify.ts";
import { formatReference, parseReference, versionOf } from "../oci/reference.ts";
import { compareTags, isAttachmentTag } from "../oci/tags.ts";
import { type ArtifactRef, limitsOf, type RegistryOptions, withRegistries } from "./options.ts";
import { readArtifact, type ReadOptions } from "./pull.ts";

export interface Inspection extends ArtifactRef {
  /** The name of the driver, or null if no driver recognises the artifact. */
  format: string | null;
  artifactType: string | undefined;
  configType: string;
  layers: { mediaType: string; digest: string; size: number }[];
  annotations: Record<string, string>;
  /** `bundlefile` and `images` are set only for kubebundle's own artifacts. */
  bundlefile: Json | undefined;
  images: Json | undefined;
  files?: { path: string; size: number }[];
}

/** Describes an artifact. Layers are downloaded only if `files` is set. */
export function inspect(
  ref: string,
  options: ReadOptions & { files?: boolean | undefined },
): Promise<Inspection> {
  const reference = parseReference(ref);
  return withRegistries([reference], options, async (open) => {
    const repository = open(reference);
    const limits = limitsOf(options);
    const artifact = await identify(repository, versionOf(reference), limits);
    const { digest, manifest, annotations } = artifact;
    const config = await readOwnConfig(repository, artifact, limits);
    const tree = options.files
      ? (await readArtifact(open, { ...reference, digest }, options)).tree
      : undefined;
    return {
      reference: formatReference({ ...reference, digest }),
      digest,
      format: findDriver(artifact, options.format)?.name ?? null,
      artifactType: manifest.artifactType,
      configType: manifest.config.mediaType,
      layers: manifest.layers.map((layer) => ({
        mediaType: layer.mediaType,
        digest: layer.digest,
        size: layer.size,
      })),
      annotations,
      bundlefile: valueAt(config, "bundlefile"),
      images: valueAt(config, "images"),
      ...(tree && { files: sortedFiles(tree).map(([path, { data }]) => ({ path, size: data.length })) }),
    };
  });
}

/** Lists a repository's tags with their digests, highest version first. Attachment tags are skipped. */
export function listReleases(
  ref: string,
  options: RegistryOptions,
): Promise<{ tag: string; digest: string }[]> {
  const location = parseReference(ref);
  return withRegistries([location], options, async (open) => {
    const repository = open(location);
    const tags = await repository.listTags();
    if (!tags)
      throw new Failure(
        "ArtifactNotFound",
        `${repository.name} was not found; check its name, or push to it first`,
      );
    const releases = await mapConcurrently(
      tags.filter((tag) => !isAttachmentTag(tag)).sort(compareTags),
      8,
      async (tag) => {
        const digest = await repository.resolve(tag);
        return digest ? [{ tag, digest }] : [];
      },
    );
    return releases.flat();
  });
}
