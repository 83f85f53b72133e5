import type SemVer from "semver/classes/semver.js";
import parseSemver from "semver/functions/parse.js";
import { compareText } from "../../schemas/file-tree.ts";
import { Failure } from "../base/failure.ts";
import { nameVersion, type RawManifest, type Repository } from "./repository.ts";

/** A whole version, with or without a `v`. A tag cannot hold `+`, so `_` stands for it, as in Helm. */
export function tagVersion(tag: string): SemVer | undefined {
  return parseSemver(tag.replace("_", "+")) ?? undefined;
}

/** Where cosign and the referrers fallback keep what belongs to a digest. These are not releases. */
export function isAttachmentTag(tag: string): boolean {
  return /^sha256-[0-9a-f]{64}(\.[a-z]+)?$/.test(tag);
}

/** Versions first, the highest leading; then the other tags by name. */
export function compareTags(left: string, right: string): number {
  const [a, b] = [tagVersion(left), tagVersion(right)];
  return (a && b ? b.compare(a) || b.compareBuild(a) : Number(!a) - Number(!b)) || compareText(left, right);
}

export interface ResolvedTag {
  tag: string;
  /** The digest that it names. */
  present: string | undefined;
}

export function readTags(repository: Repository, tags: string[]): Promise<ResolvedTag[]> {
  return Promise.all(
    [...new Set(tags)].map(async (tag) => ({ tag, present: await repository.resolve(tag) })),
  );
}

/** The tags that do not name this digest yet. Fails, before anything is written, if a released version would change. */
export function tagsToMove(
  repository: Repository,
  held: ResolvedTag[],
  digest: string,
  force = false,
): string[] {
  const taken = held.find(({ tag, present }) => present && present !== digest && tagVersion(tag));
  if (taken && !force) {
    throw new Failure(
      "InvalidSpec",
      `${nameVersion(repository, taken.tag)} already holds other content (${taken.present ?? ""}); release a new version, or pass --force to replace it`,
    );
  }
  return held.filter(({ present }) => present !== digest).map(({ tag }) => tag);
}

/** Looks at the versions once more, since another pipeline may have released one during the upload. */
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
