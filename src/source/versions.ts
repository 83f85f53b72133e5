import Range from "semver/classes/range.js";
import { Failure, listSome } from "../failure.ts";
import { compareTags, isAttachmentTag, tagVersion } from "../oci/tags.ts";
import { compilePattern } from "../pattern.ts";

export interface Choice {
  tag: string | undefined;
  /** Tags that look like versions and are not, such as `v1.14` or `1.2.0067`. */
  skipped: string[];
}

/** A range as Flux reads it: commas and `!=` are allowed, and naming any prerelease lets all prereleases in. */
export function parseRange(text: string): (version: string) => boolean {
  try {
    const alternatives = text
      .replaceAll("=>", ">=")
      .replaceAll("=<", "<=")
      .split("||")
      .map((alternative) => {
        // To the library an empty range means every version, so a stray "||" would bring a major upgrade.
        if (!/[\dxX*]/.test(alternative)) throw new Error("empty");
        const options = { includePrerelease: /[\dxX*]-[0-9A-Za-z]/.test(alternative) };
        const exclusion = /!=\s*([^\s,]+)/g;
        const excluded = Array.from(
          alternative.matchAll(exclusion),
          ([, version = ""]) => new Range(version, options),
        );
        return {
          range: new Range(
            alternative
              .replaceAll(exclusion, " ")
              .replaceAll(",", " ")
              .replaceAll(/(?<=[xX*])-0/g, ""),
            options,
          ),
          excluded,
        };
      });
    return (version) =>
      alternatives.some(
        ({ range, excluded }) => range.test(version) && !excluded.some((other) => other.test(version)),
      );
  } catch {
    throw new Failure(
      "InvalidSpec",
      `spec.ref.semver (${text}) is not a range; write one such as 3.31.x or ">=1.2.0 <2.0.0"`,
      { permanent: true },
    );
  }
}

/** The highest version in the range, by number and not by text. */
export function chooseTag(tags: string[], range: string, filter: string | undefined): Choice {
  const isInRange = parseRange(range);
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
