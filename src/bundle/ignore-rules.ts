import ignore, { type Ignore } from "ignore";
import { parentsOf } from "../../schemas/file-tree.ts";
import { decodeOrFail } from "../manifest/yaml/encoding.ts";

export const SOURCE_IGNORE = ".sourceignore";
export const IGNORE_FILES = [SOURCE_IGNORE, ".bundleignore"];

/** Files that are never meant for a cluster. A `!pattern` line in an ignore file includes such a file again. */
const DEFAULT_PATTERNS = [
  [".git", ".gitignore", ".gitmodules", ".gitattributes", ".gitkeep", ".hg/", ".svn/"],
  [".github/", ".gitlab/", ".gitlab-ci.yml", ".circleci/", ".travis.yml", ".drone.yml"],
  [".pre-commit-config.yaml", ".yamllint*", ".goreleaser.y*ml", ".sops.yaml", "renovate.json"],
  [".vscode/", ".idea/", "*.swp", "*~", ".#*", "*.orig", "node_modules/"],
  [".kubebundle-*/"],
  [".DS_Store", "._*", "__MACOSX/", "Thumbs.db", "desktop.ini"],
].flat();

/** Matches paths against patterns in .gitignore syntax. Patterns that are added later take precedence. */
export class IgnoreRules {
  /**
   * One matcher for each folder that has rules. It includes the rules of the parent folders, so a path is tested only
   * against the rules that can apply to it.
   */
  readonly #byFolder = new Map([["", newMatcher()]]);

  static defaults(): IgnoreRules {
    return new IgnoreRules().add("", "the default rules", DEFAULT_PATTERNS.join("\n"));
  }

  /**
   * Adds patterns that are relative to the folder `base`, which is empty or ends in a slash. Add parent folders
   * first.
   */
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

  /** Returns the origin of the rule that excludes a path, if there is one. A folder's path must end in a slash. */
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
