import ignore, { type Ignore } from "ignore";

export const IGNORE_FILES = [".sourceignore", ".bundleignore"];

/** What is never meant for a cluster. A `!pattern` in an ignore file brings one back. */
const DEFAULT_PATTERNS = [
  [".git", ".gitignore", ".gitmodules", ".gitattributes", ".gitkeep", ".hg/", ".svn/"],
  [".github/", ".gitlab/", ".gitlab-ci.yml", ".circleci/", ".travis.yml", ".drone.yml"],
  [".pre-commit-config.yaml", ".yamllint*", ".goreleaser.y*ml", ".sops.yaml", "renovate.json"],
  [".vscode/", ".idea/", "*.swp", "*~", ".#*", "*.orig", "node_modules/"],
  [".DS_Store", "._*", "__MACOSX/", "Thumbs.db", "desktop.ini"],
].flat();

interface RuleSet {
  /** The folder that the patterns are relative to: empty, or ending in a slash. */
  base: string;
  origin: string;
  patterns: Ignore;
}

/** Patterns as in .gitignore, where the rules added last have the last word. */
export class IgnoreRules {
  readonly #sets: RuleSet[];

  constructor(sets: RuleSet[] = []) {
    this.#sets = sets;
  }

  static defaults(): IgnoreRules {
    return new IgnoreRules().with("", "the default rules", DEFAULT_PATTERNS.join("\n"));
  }

  with(base: string, origin: string, text: string): IgnoreRules {
    const patterns = ignore({ ignorecase: false, allowRelativePaths: true }).add(text);
    return new IgnoreRules([...this.#sets, { base, origin, patterns }]);
  }

  /** The origin of the rule that leaves a path out, if one does. A folder's path ends in a slash. */
  excludedBy(path: string): string | undefined {
    for (const { base, origin, patterns } of this.#sets.toReversed()) {
      const { ignored, unignored } = patterns.test(path.slice(base.length));
      if (ignored) return origin;
      if (unignored) return undefined;
    }
    return undefined;
  }
}
