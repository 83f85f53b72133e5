import { Failure } from "../base/failure.ts";
import {
  DEFAULT_TAG,
  formatReference,
  parseReference,
  type Reference,
  tagProblem,
} from "../oci/reference.ts";
import type { Blob, Repository } from "../oci/repository.ts";
import { moveTags, readTags, type ResolvedTag, tagsToMove, tagVersion } from "../oci/tags.ts";
import { type ArtifactRef, type RegistryOptions, withRegistries } from "./options.ts";
import { type Input, packInput, type PackOptions, type PackReport } from "./pack.ts";
import { signerFor, type Signing } from "./signing.ts";

export interface PushOptions extends PackOptions, RegistryOptions {
  /** Tags to set in addition to the tag in the reference. */
  tags?: string[] | undefined;
  /** Allows moving a version tag, such as 1.2.3, to different content. */
  force?: boolean | undefined;
  /** Signs the artifact before any tag is set. */
  sign?: Signing | undefined;
}

export interface PushResult extends PackReport, ArtifactRef {
  tags: string[];
  /** False if the repository already had everything, so that nothing was written. */
  changed: boolean;
}

/** Throws if the destination names a digest that differs from the content's digest. */
export function requireContent(destination: Reference, digest: string): void {
  if (destination.digest && destination.digest !== digest) {
    throw new Failure(
      "InvalidSpec",
      `${formatReference(destination)} names other content: the digest is ${digest}; name a tag instead`,
    );
  }
}

/** Returns the tags to write for a destination. A destination with a digest gets no default tag. */
export function tagsFor(destination: Reference, extra: string[] = [], fallback = DEFAULT_TAG): string[] {
  for (const tag of extra) {
    const problem = tagProblem(tag);
    if (problem) throw new Failure("InvalidSpec", `${JSON.stringify(tag)} is not a valid tag: ${problem}`);
  }
  const own = destination.tag ?? (destination.digest || extra.length > 0 ? undefined : fallback);
  return [...new Set([...(own ? [own] : []), ...extra])];
}

/**
 * Lints, packs and uploads. No file content is sent before the lint has passed, and no tag is set before the upload
 * is complete.
 */
export async function push(input: Input, ref: string, options: PushOptions = {}): Promise<PushResult> {
  const destination = parseReference(ref);
  const tags = tagsFor(destination, options.tags);
  return withRegistries([destination], options, async (open) => {
    const repository = open(destination, "push");
    let prefetching: Promise<RemoteState> | undefined;
    const prefetch = (layer: Blob): Promise<RemoteState> => {
      prefetching ??= readRemoteState(repository, tags, layer, options);
      return prefetching;
    };
    const { packed, report } = await packInput(
      input,
      options,
      (layer) => void prefetch(layer).catch(() => undefined),
    );
    const signer = options.sign && (await signerFor(options.sign, options));
    const { digest } = report;
    requireContent(destination, digest);
    const { resolvedTags, hasLayer } = await prefetch(packed.layer);
    const moving = tagsToMove(repository, resolvedTags, digest, options.force);
    // The config contains the content's digest, so a new layer always has a new config.
    const missing = !hasLayer
      ? [packed.config, packed.layer]
      : (await repository.hasBlob(packed.config.descriptor.digest))
        ? []
        : [packed.config];
    await Promise.all(missing.map(({ descriptor, bytes }) => repository.putBlob(descriptor, bytes)));
    const isUntagged = (tags.length === 0 || signer !== undefined) && !(await repository.resolve(digest));
    if (isUntagged) await repository.putManifest(digest, packed.manifest);
    const signed = (await signer?.(repository, packed.manifest)) ?? [];
    await moveTags(repository, moving, packed.manifest, options.force);
    const reference = formatReference({ ...destination, tag: tags[0], digest });
    return {
      ...report,
      reference,
      tags,
      changed: missing.length + moving.length + signed.length > 0 || isUntagged,
    };
  });
}

interface RemoteState {
  resolvedTags: ResolvedTag[];
  hasLayer: boolean;
}

/**
 * Makes the requests that do not need to wait for the lint: resolves the tags, checks for the layer, and starts the
 * uploads without sending content.
 */
async function readRemoteState(
  repository: Repository,
  tags: string[],
  layer: Blob,
  { force }: PushOptions,
): Promise<RemoteState> {
  const [resolvedTags, hasLayer] = await Promise.all([
    readTags(repository, tags),
    repository.hasBlob(layer.descriptor.digest),
  ]);
  const isRefused =
    !force && resolvedTags.some(({ tag, currentDigest: present }) => present && tagVersion(tag));
  if (!hasLayer && !isRefused) for (let blob = 0; blob < 2; blob++) repository.expectBlob?.();
  return { resolvedTags, hasLayer };
}
