import { listSome } from "../../base/failure.ts";
import { compilePattern } from "../../base/regexp.ts";
import { parseRange } from "../../base/semver-range.ts";
import { compareTags, isAttachmentTag, tagVersion } from "../../oci/tags.ts";

export interface Choice {
  tag: string | undefined;
  /** Tags that look like versions and are not, such as `v1.14` or `1.2.0067`. */
  skipped: string[];
}

/** The highest version in the range, by number and not by text. */
export function chooseTag(tags: string[], range: string, filter: string | undefined): Choice {
  const isInRange = parseRange(range, "spec.ref.semver");
  const passes = filter === undefined ? () => true : compilePattern(filter, "spec.ref.semverFilter");
  const offered = tags.filter((tag) => !isAttachmentTag(tag) && passes(tag));
  const [tag] = offered
    .filter((candidate) => isInRange(tagVersion(candidate)?.version ?? ""))
    .sort(compareTags);
  return {
    tag,
    skipped: offered.filter((candidate) => /^v?\d+\.\d/.test(candidate) && !tagVersion(candidate)).sort(),
  };
}

export function describeSkipped({ skipped }: Pick<Choice, "skipped">): string {
  return skipped.length > 0
    ? `; these tags are not whole versions and were skipped: ${listSome(skipped, 3)}`
    : "";
}
