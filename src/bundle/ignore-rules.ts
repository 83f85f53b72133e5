import ignore from "ignore";
import { collecting, failOnErrors, type Problem } from "../manifest/problem.ts";
import { decodeText } from "../manifest/text.ts";

export const IGNORE_FILES = [".sourceignore", ".bundleignore"];

/** What is never meant for a cluster. A `!pattern` in an ignore file brings one back. */
const DEFAULT_PATTERNS = [
  [".git", ".gitignore", ".gitmodules", ".gitattributes", ".gitkeep", ".hg/", ".svn/"],
  [".github/", ".gitlab/", ".gitlab-ci.yml", ".circleci/", ".travis.yml", ".drone.yml"],
  [".pre-commit-config.yaml", ".yamllint*", ".goreleaser.y*ml", ".sops.yaml", "renovate.json"],
  [".vscode/", ".idea/", "*.swp", "*~", ".#*", "*.orig", "node_modules/"],
  [".DS_Store", "._*", "__MACOSX/", "Thumbs.db", "desktop.ini"],
].flat();

/** Patterns as in .gitignore, where those added last have the last word. */
export class IgnoreRules {
  readonly #patterns = ignore({ ignorecase: false, allowRelativePaths: true });

  static defaults(): IgnoreRules {
    return new IgnoreRules().add("", "the default rules", DEFAULT_PATTERNS.join("\n"));
  }

  /** `base` is the folder that the patterns are relative to: empty, or ending in a slash. */
  add(base: string, origin: string, text: string): this {
    const folder = base.replaceAll(/[*?[\]\\]/g, "\\$&");
    for (const line of text
      .split(/\r?\n/)
      .filter((candidate) => /^[^#]/.test(candidate) && candidate.trim() !== "")) {
      const [, negation = "", glob = ""] = /^(!?)(.*)$/s.exec(line) ?? [];
      const isAnchored = /\/./.test(glob.trimEnd());
      const pattern = base
        ? `${negation}/${folder}${isAnchored ? glob.replace(/^\//, "") : `**/${glob}`}`
        : line;
      this.#patterns.add({ pattern, mark: origin });
    }
    return this;
  }

  /** The origin of the rule that leaves a path out, if one does. A folder's path ends in a slash. */
  excludedBy(path: string): string | undefined {
    const { ignored, rule } = this.#patterns.test(path);
    return ignored ? rule?.mark : undefined;
  }
}

export function decodeIgnoreFile(path: string, bytes: Uint8Array): string {
  const problems: Problem[] = [];
  const text = collecting(problems, () => decodeText(path, bytes));
  failOnErrors(problems);
  return (text ?? "").normalize();
}
