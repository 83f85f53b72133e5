import Range from "semver/classes/range.js";
import { Failure } from "./failure.ts";

/** A range as Flux reads it: commas and `!=` are allowed, and naming any prerelease lets all prereleases in. */
export function parseRange(text: string, what: string): (version: string) => boolean {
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
      `${what} (${text}) is not a range; write one such as 3.31.x or ">=1.2.0 <2.0.0"`,
      { permanent: true },
    );
  }
}

/** As `v1.34.3`, from whatever a provider reports, such as `1.31` or `v1.31.2-eks-7f9249a`. */
export function toKubernetesVersion(text: string | undefined): string | undefined {
  const [, major, minor = "", patch = "0"] = /^v?(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4}))?/.exec(text ?? "") ?? [];
  return major && `v${Number(major)}.${Number(minor)}.${Number(patch)}`;
}
