import type SemVer from "semver/classes/semver.js";
import parseSemver from "semver/functions/parse.js";
import { compareText } from "../../schemas/file-tree.ts";
import { Failure } from "../base/failure.ts";
import { nameVersion, type RawManifest, type Repository } from "./repository.ts";

/**
 * Parses a tag as a full semantic version, with or without a `v`. As in Helm, `_` stands for `+`, which a tag cannot
 * contain.
 */
export function tagVersion(tag: string): SemVer | undefined {
  return parseSemver(tag.replace("_", "+")) ?? undefined;
}

/** Reports whether cosign or the referrers fallback uses this tag for attachments. Such tags are not releases. */
export function isAttachmentTag(tag: string): boolean {
  return /^sha256-[0-9a-f]{64}(\.[a-z]+)?$/.test(tag);
}

/** Sorts version tags first, from highest to lowest, and then the other tags by name. */
export function compareTags(left: string, right: string): number {
  const a = tagVersion(left);
  const b = tagVersion(right);
  return (a && b ? b.compare(a) || b.compareBuild(a) : Number(!a) - Number(!b)) || compareText(left, right);
}

export interface ResolvedTag {
  tag: string;
  /** The digest that the tag points to, or undefined if the tag does not exist. */
  currentDigest: string | undefined;
}

export function readTags(repository: Repository, tags: string[]): Promise<ResolvedTag[]> {
  return Promise.all(
    [...new Set(tags)].map(async (tag) => ({ tag, currentDigest: await repository.resolve(tag) })),
  );
}

/**
 * Returns the tags that do not point to this digest yet. Without `force`, throws if an existing version tag would
 * change. Call it before writing anything.
 */
export function tagsToMove(
  repository: Repository,
  resolved: ResolvedTag[],
  digest: string,
  force = false,
): string[] {
  const taken = resolved.find(
    ({ tag, currentDigest }) => currentDigest && currentDigest !== digest && tagVersion(tag),
  );
  if (taken && !force) {
    throw new Failure(
      "InvalidSpec",
      `${nameVersion(repository, taken.tag)} already holds other content (${taken.currentDigest ?? ""}); release a new version, or pass --force to replace it`,
    );
  }
  return resolved.filter(({ currentDigest }) => currentDigest !== digest).map(({ tag }) => tag);
}

/**
 * Points the tags to a manifest. Checks the version tags again first, because another pipeline may have pushed one
 * during the upload.
 */
export async function moveTags(
  repository: Repository,
  tags: string[],
  manifest: RawManifest,
  force: boolean | undefined,
): Promise<void> {
  const versions = force ? [] : tags.filter((tag) => tagVersion(tag));
  tagsToMove(repository, await readTags(repository, versions), manifest.digest);
  for (const tag of tags) await repository.putManifest(tag, manifest);
}
