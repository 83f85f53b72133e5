import ignore, { type Ignore } from "ignore";
import { parentsOf } from "../../schemas/file-tree.ts";
import { decodeOrFail } from "../manifest/yaml/encoding.ts";

export const SOURCE_IGNORE = ".sourceignore";
export const IGNORE_FILES = [SOURCE_IGNORE, ".bundleignore"];

/** What is never meant for a cluster. A `!pattern` in an ignore file brings one back. */
const DEFAULT_PATTERNS = [
  [".git", ".gitignore", ".gitmodules", ".gitattributes", ".gitkeep", ".hg/", ".svn/"],
  [".github/", ".gitlab/", ".gitlab-ci.yml", ".circleci/", ".travis.yml", ".drone.yml"],
  [".pre-commit-config.yaml", ".yamllint*", ".goreleaser.y*ml", ".sops.yaml", "renovate.json"],
  [".vscode/", ".idea/", "*.swp", "*~", ".#*", "*.orig", "node_modules/"],
  [".kubebundle-*/"],
  [".DS_Store", "._*", "__MACOSX/", "Thumbs.db", "desktop.ini"],
].flat();

/** Patterns as in .gitignore, where those added last have the last word. */
export class IgnoreRules {
  /** Each folder that has rules holds those above it too, so that a path is tested against no others. */
  readonly #byFolder = new Map([["", newMatcher()]]);

  static defaults(): IgnoreRules {
    return new IgnoreRules().add("", "the default rules", DEFAULT_PATTERNS.join("\n"));
  }

  /** `base` is the folder that the patterns are relative to: empty, or ending in a slash. Add outer folders first. */
  add(base: string, origin: string, text: string): this {
    const matcher = this.#byFolder.get(base) ?? newMatcher().add(this.#matcherFor(base));
    this.#byFolder.set(base, matcher);
    const folder = base.replaceAll(/[*?[\]\\]/g, "\\$&");
    for (const line of text
      .split(/\r\n?|\n/)
      .filter((candidate) => /^[^#]/.test(candidate) && candidate.trim() !== "")) {
      const [, negation = "", glob = ""] = /^(!?)(.*)$/s.exec(line) ?? [];
      const isAnchored = /\/./.test(glob.trimEnd());
      const pattern = base
        ? `${negation}/${folder}${isAnchored ? glob.replace(/^\//, "") : `**/${glob}`}`
        : line;
      matcher.add({ pattern, mark: origin });
    }
    return this;
  }

  /** The origin of the rule that leaves a path out, if one does. A folder's path ends in a slash. */
  excludedBy(path: string): string | undefined {
    const { ignored, rule } = this.#matcherFor(path).test(path);
    return ignored ? rule?.mark : undefined;
  }

  #matcherFor(path: string): Ignore {
    return ["", ...parentsOf(path).map((folder) => `${folder}/`)]
      .map((base) => this.#byFolder.get(base))
      .findLast(Boolean) as Ignore;
  }
}

function newMatcher(): Ignore {
  return ignore({ ignorecase: false, allowRelativePaths: true });
}

export function decodeIgnoreFile(path: string, bytes: Uint8Array): string {
  return decodeOrFail(path, bytes).normalize();
}
