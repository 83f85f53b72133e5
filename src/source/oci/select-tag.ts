import { listSome } from "../../base/failure.ts";
import { compilePattern } from "../../base/regexp.ts";
import { parseRange } from "../../base/semver-range.ts";
import { compareTags, isAttachmentTag, tagVersion } from "../../oci/tags.ts";

export interface Choice {
  tag: string | undefined;
  /** Tags that look like versions but are not valid semver, such as `v1.14` or `1.2.0067`. */
  skipped: string[];
}

/** Selects the highest version in the range, in semver order. */
export function chooseTag(tags: string[], range: string, filter: string | undefined): Choice {
  const isInRange = parseRange(range, "spec.ref.semver");
  const matchesFilter = filter === undefined ? () => true : compilePattern(filter, "spec.ref.semverFilter");
  const candidates = tags.filter((tag) => !isAttachmentTag(tag) && matchesFilter(tag));
  const [tag] = candidates
    .filter((candidate) => isInRange(tagVersion(candidate)?.version ?? ""))
    .sort(compareTags);
  return {
    tag,
    skipped: candidates.filter((candidate) => /^v?\d+\.\d/.test(candidate) && !tagVersion(candidate)).sort(),
  };
}

export function describeSkipped({ skipped }: Pick<Choice, "skipped">): string {
  return skipped.length > 0
    ? `; these tags are not whole versions and were skipped: ${listSome(skipped, 3)}`
    : "";
}
