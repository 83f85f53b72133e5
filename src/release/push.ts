import { Failure } from "../failure.ts";
import {
  DEFAULT_TAG,
  formatReference,
  parseReference,
  type Reference,
  tagProblem,
} from "../oci/reference.ts";
import { putMissingBlobs } from "../oci/repository.ts";
import { moveTags, tagsToMove } from "../oci/tags.ts";
import { type Located, type RegistryOptions, withRegistries } from "./options.ts";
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

export interface PushResult extends PackReport, Located {
  tags: string[];
  /** False if the repository already held all of this, so that nothing was written. */
  changed: boolean;
}

/** The tags to write for a destination. One with a digest must be that content, and needs no tag. */
export function tagsFor(
  destination: Reference,
  digest: string,
  extra: string[] = [],
  fallback = DEFAULT_TAG,
): string[] {
  if (destination.digest && destination.digest !== digest) {
    throw new Failure(
      "InvalidSpec",
      `${formatReference(destination)} names other content: the digest is ${digest}; name a tag instead`,
    );
  }
  for (const tag of extra) {
    const problem = tagProblem(tag);
    if (problem) throw new Failure("InvalidSpec", `${JSON.stringify(tag)} is not a valid tag: ${problem}`);
  }
  const own = destination.tag ?? (destination.digest || extra.length > 0 ? undefined : fallback);
  return [...new Set([...(own ? [own] : []), ...extra])];
}

/** Lints, packs and uploads. No tag moves until all the content is in place. */
export async function push(input: Input, ref: string, options: PushOptions = {}): Promise<PushResult> {
  const destination = parseReference(ref);
  const { packed, report } = await packInput(input, options);
  const signer = options.sign && (await signerFor(options.sign, options));
  const { digest } = report;
  const tags = tagsFor(destination, digest, options.tags);
  return withRegistries([destination], options, async (open) => {
    const repository = open(destination, "push");
    const moving = await tagsToMove(repository, tags, digest, options.force);
    const uploaded = await putMissingBlobs(repository, [packed.config, packed.layer]);
    const isUntagged = (tags.length === 0 || signer !== undefined) && !(await repository.resolve(digest));
    if (isUntagged) await repository.putManifest(digest, packed.manifest);
    const signed = (await signer?.(repository, packed.manifest)) ?? [];
    await moveTags(repository, moving, packed.manifest);
    const reference = formatReference({ ...destination, tag: tags[0], digest });
    return {
      ...report,
      reference,
      tags,
      changed: uploaded + moving.length + signed.length > 0 || isUntagged,
    };
  });
}
