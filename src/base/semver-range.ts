import Range from "semver/classes/range.js";
import { Failure } from "./failure.ts";

/**
 * Parses a semver range as Flux does. Commas and `!=` are allowed, and a range that names any prerelease matches all
 * prereleases.
 */
export function parseRange(text: string, what: string): (version: string) => boolean {
  try {
    const alternatives = text
      .replaceAll("=>", ">=")
      .replaceAll("=<", "<=")
      .split("||")
      .map((alternative) => {
        // The semver library reads an empty range as "every version", so a stray "||" would allow a major upgrade.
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
      `${what} (${text}) is not a range of versions; write a semver range such as 3.31.x or ">=1.2.0 <2.0.0"`,
      { permanent: true },
    );
  }
}

/** Normalizes a version that a provider reports, such as `1.31` or `v1.31.2-eks-7f9249a`, to the form `v1.31.2`. */
export function toKubernetesVersion(text: string | undefined): string | undefined {
  const [, major, minor = "", patch = "0"] = /^v?(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4}))?/.exec(text ?? "") ?? [];
  return major && `v${Number(major)}.${Number(minor)}.${Number(patch)}`;
}
