import { existsSync, readdirSync, readFileSync, realpathSync, type Stats, statSync } from "node:fs";
import { basename, join, sep } from "node:path";
import { compareText, type FileTree, type SkippedFile } from "../../schemas/file-tree.ts";
import type { Limits } from "../../schemas/limits.ts";
import { BUNDLEFILE } from "../../schemas/stored/bundlefile.ts";
import { pathProblem } from "../archive/entry-path.ts";
import { diskFailure } from "../base/disk.ts";
import { Failure } from "../base/failure.ts";
import { checkLimit } from "../base/limits.ts";
import { isManifestPath } from "../manifest/classify.ts";
import { decodeIgnoreFile, IGNORE_FILES, IgnoreRules } from "./ignore-rules.ts";

export interface CollectOptions {
  limits: Limits;
  /** Follows symbolic links that lead out of the folder. */
  allowOutsideLinks?: boolean | undefined;
}

export interface Collected {
  tree: FileTree;
  leftOut: SkippedFile[];
}

/** Reads a folder, or one file, as the files of a bundle. Links are followed, so that the tree has none. */
export function collectFiles(input: string, options: CollectOptions): Collected {
  const stats = attempt(input, () => statSync(input));
  const collector = new Collector(input, options);
  if (stats.isDirectory()) collector.addFolder(input, "", []);
  else collector.addFile(input, nameOfSingleFile(basename(input).normalize()), stats);
  return collector.read();
}

/** A file that is named on its own is meant as manifests, whatever its extension. */
function nameOfSingleFile(name: string): string {
  return isManifestPath(name) ? name : `${name}.yaml`;
}

// The calls are synchronous because on thousands of small files that is several times faster.
class Collector {
  readonly #input: string;
  readonly #root: string;
  readonly #options: CollectOptions;
  readonly #files = new Map<string, { source: string; executable: boolean }>();
  readonly #leftOut: SkippedFile[] = [];
  readonly #rules = IgnoreRules.defaults();
  #folders = 0;
  #bytes = 0;

  constructor(input: string, options: CollectOptions) {
    this.#input = input;
    this.#root = attempt(input, () => (statSync(input).isDirectory() ? realpathSync(input) : input));
    this.#options = options;
  }

  addFolder(folder: string, prefix: string, ancestors: string[]): void {
    const real = attempt(folder, () => realpathSync(folder));
    if (ancestors.includes(real)) throw refuse(folder, "links to a folder above itself, which never ends");
    checkLimit(this.#options.limits, "files", this.#folders++, this.#input);

    const entries = attempt(folder, () => readdirSync(folder, { withFileTypes: true }));
    for (const name of IGNORE_FILES) {
      if (!entries.some((entry) => entry.name === name)) continue;
      const path = join(folder, name);
      this.#rules.add(
        prefix,
        prefix + name,
        decodeIgnoreFile(
          path,
          attempt(path, () => readFileSync(path)),
        ),
      );
    }
    for (const entry of entries.sort((left, right) => compareText(left.name, right.name))) {
      const source = join(folder, entry.name);
      // macOS may hand out accented names decomposed, which would change the digest.
      const path = prefix + entry.name.normalize();
      const stats = attempt(source, () => statSync(source, { throwIfNoEntry: false }));
      const shown = stats?.isDirectory() ? `${path}/` : path;
      const why = this.#whyLeftOut(shown, source);
      if (why) {
        this.#leftOut.push({ path: shown, why });
        continue;
      }
      if (!stats)
        throw refuse(
          source,
          entry.isSymbolicLink() ? "is a link to nothing" : "has a name that is not UTF-8",
        );
      if (entry.isSymbolicLink()) this.#checkLink(source);
      if (stats.isDirectory()) this.addFolder(source, shown, [...ancestors, real]);
      else if (stats.isFile()) this.addFile(source, path, stats);
      else this.#leftOut.push({ path, why: "is not a regular file" });
    }
  }

  addFile(source: string, path: string, stats: Stats): void {
    const problem = this.#files.has(path)
      ? "differs from another name only in how its accents are encoded"
      : pathProblem(path);
    if (problem) throw refuse(source, problem);
    this.#files.set(path, { source, executable: process.platform !== "win32" && (stats.mode & 0o100) !== 0 });
    checkLimit(this.#options.limits, "files", this.#files.size, this.#input);
    checkLimit(this.#options.limits, "unpacked", (this.#bytes += stats.size), this.#input);
  }

  /** Comes last, so that input past a limit is refused before any of it is read. */
  read(): Collected {
    const tree: FileTree = new Map();
    for (const [path, { source, executable }] of this.#files) {
      tree.set(path, { data: attempt(source, () => readFileSync(source)), executable });
    }
    return { tree, leftOut: this.#leftOut };
  }

  #whyLeftOut(path: string, source: string): string | undefined {
    // A list of what to keep would drop the Bundlefile, and with it every variable.
    const origin = path === BUNDLEFILE ? undefined : this.#rules.excludedBy(path);
    if (origin) return `matches ${origin}`;
    return path.endsWith("/") && existsSync(join(source, "oci-layout")) ? "is an OCI layout" : undefined;
  }

  #checkLink(link: string): void {
    const target = attempt(link, () => realpathSync(link));
    if (this.#options.allowOutsideLinks || `${target}${sep}`.startsWith(join(this.#root, sep))) return;
    throw new Failure(
      "InvalidSpec",
      `${link} links to ${target}, outside ${this.#input}; pass --allow-outside-links to pack what it points to, or list it in .bundleignore`,
    );
  }
}

function attempt<T>(path: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw diskFailure(`read ${path}`, error);
  }
}

function refuse(path: string, problem: string): Failure {
  return new Failure(
    "InvalidSpec",
    `${JSON.stringify(path)} ${problem}; mend it, or list it in .bundleignore`,
  );
}
