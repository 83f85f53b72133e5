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
  /** Tags besides the reference's own. */
  tags?: string[] | undefined;
  /** Lets a tag that is a version, such as 1.2.3, move to other content. */
  force?: boolean | undefined;
  /** Signs it, before any tag moves. */
  sign?: Signing | undefined;
}

export interface PushResult extends PackReport, ArtifactRef {
  tags: string[];
  /** False if the repository already held all of this, so that nothing was written. */
  changed: boolean;
}

/** A destination with a digest must be that content. */
export function requireContent(destination: Reference, digest: string): void {
  if (destination.digest && destination.digest !== digest) {
    throw new Failure(
      "InvalidSpec",
      `${formatReference(destination)} names other content: the digest is ${digest}; name a tag instead`,
    );
  }
}

/** The tags to write for a destination. One with a digest needs none. */
export function tagsFor(destination: Reference, extra: string[] = [], fallback = DEFAULT_TAG): string[] {
  for (const tag of extra) {
    const problem = tagProblem(tag);
    if (problem) throw new Failure("InvalidSpec", `${JSON.stringify(tag)} is not a valid tag: ${problem}`);
  }
  const own = destination.tag ?? (destination.digest || extra.length > 0 ? undefined : fallback);
  return [...new Set([...(own ? [own] : []), ...extra])];
}

/** Lints, packs and uploads. No byte of a file leaves before the lint has passed, and no tag moves until all are in place. */
export async function push(input: Input, ref: string, options: PushOptions = {}): Promise<PushResult> {
  const destination = parseReference(ref);
  const tags = tagsFor(destination, options.tags);
  return withRegistries([destination], options, async (open) => {
    const repository = open(destination, "push");
    let looking: Promise<Found> | undefined;
    const look = (layer: Blob): Promise<Found> => (looking ??= lookAhead(repository, tags, layer, options));
    const { packed, report } = await packInput(
      input,
      options,
      (layer) => void look(layer).catch(() => undefined),
    );
    const signer = options.sign && (await signerFor(options.sign, options));
    const { digest } = report;
    requireContent(destination, digest);
    const { held, hasLayer } = await look(packed.layer);
    const moving = tagsToMove(repository, held, digest, options.force);
    // The config names the layer's content, so it is new whenever that is.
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

interface Found {
  held: ResolvedTag[];
  hasLayer: boolean;
}

/** The round trips that need not wait for the lint. */
async function lookAhead(
  repository: Repository,
  tags: string[],
  layer: Blob,
  { force }: PushOptions,
): Promise<Found> {
  const [held, hasLayer] = await Promise.all([
    readTags(repository, tags),
    repository.hasBlob(layer.descriptor.digest),
  ]);
  const isRefused = !force && held.some(({ tag, present }) => present && tagVersion(tag));
  if (!hasLayer && !isRefused) for (let blob = 0; blob < 2; blob++) repository.expectBlob?.();
  return { held, hasLayer };
}
