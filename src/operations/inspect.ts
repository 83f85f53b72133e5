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
  /** Null if no driver recognises it. */
  format: string | null;
  artifactType: string | undefined;
  configType: string;
  layers: { mediaType: string; digest: string; size: number }[];
  annotations: Record<string, string>;
  /** These two are known only for our own artifacts. */
  bundlefile: Json | undefined;
  images: Json | undefined;
  files?: { path: string; size: number }[];
}

/** Downloads no layer unless `files` asks for their list. */
export function inspect(
  ref: string,
  options: ReadOptions & { files?: boolean | undefined },
): Promise<Inspection> {
  const reference = parseReference(ref);
  return withRegistries([reference], options, async (open) => {
    const [repository, limits] = [open(reference), limitsOf(options)];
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

/** A repository's releases, the highest version first. */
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
