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
  /** Follows symbolic links that point outside the folder. */
  allowOutsideLinks?: boolean | undefined;
}

export interface Collected {
  tree: FileTree;
  leftOut: SkippedFile[];
}

/** Reads a folder, or one file, as the files of a bundle. Links are followed, so the tree contains no links. */
export function collectFiles(input: string, options: CollectOptions): Collected {
  const stats = onDiskSync(input, () => statSync(input));
  const collector = new Collector(input, options);
  if (stats.isDirectory()) collector.addFolder(input, "", []);
  else collector.addFile(input, nameOfSingleFile(basename(input).normalize()), stats);
  return collector.read();
}

/** A single input file is treated as a manifest, so it gets the extension `.yaml` if it has no manifest extension. */
function nameOfSingleFile(name: string): string {
  return isManifestPath(name) ? name : `${name}.yaml`;
}

// The file system calls are synchronous, because that is several times faster for thousands of small files.
class Collector {
  readonly #input: string;
  readonly #root: string;
  readonly #options: CollectOptions;
  readonly #files = new Map<string, { source: string; executable: boolean }>();
  readonly #skipped: SkippedFile[] = [];
  readonly #rules = IgnoreRules.defaults();
  #folders = 0;
  #bytes = 0;

  constructor(input: string, options: CollectOptions) {
    this.#input = input;
    this.#root = onDiskSync(input, () => (statSync(input).isDirectory() ? realpathSync(input) : input));
    this.#options = options;
  }

  addFolder(folder: string, prefix: string, ancestors: string[]): void {
    const real = onDiskSync(folder, () => realpathSync(folder));
    if (ancestors.includes(real))
      throw invalidPath(folder, "links to a folder above itself, which forms a loop");
    checkLimit(this.#options.limits, "files", this.#folders, this.#input);
    this.#folders++;

    const entries = onDiskSync(folder, () => readdirSync(folder, { withFileTypes: true }));
    for (const name of IGNORE_FILES) {
      if (!entries.some((entry) => entry.name === name)) continue;
      const path = join(folder, name);
      this.#rules.add(
        prefix,
        prefix + name,
        decodeIgnoreFile(
          path,
          onDiskSync(path, () => readFileSync(path)),
        ),
      );
    }
    for (const entry of entries.sort((left, right) => compareText(left.name, right.name))) {
      const source = join(folder, entry.name);
      // macOS can return accented names in decomposed Unicode form, which would change the digest.
      const path = prefix + entry.name.normalize();
      const stats = onDiskSync(source, () => statSync(source, { throwIfNoEntry: false }));
      const shown = stats?.isDirectory() ? `${path}/` : path;
      const why = this.#skipReason(shown, source);
      if (why) {
        this.#skipped.push({ path: shown, why });
        continue;
      }
      if (!stats)
        throw invalidPath(
          source,
          entry.isSymbolicLink() ? "is a link to nothing" : "has a name that is not UTF-8",
        );
      if (entry.isSymbolicLink()) this.#checkLink(source);
      if (stats.isDirectory()) this.addFolder(source, shown, [...ancestors, real]);
      else if (stats.isFile()) this.addFile(source, path, stats);
      else this.#skipped.push({ path, why: "is not a regular file" });
    }
  }

  addFile(source: string, path: string, stats: Stats): void {
    const problem = this.#files.has(path)
      ? "differs from another name only in how its accents are encoded"
      : pathProblem(path);
    if (problem) throw invalidPath(source, problem);
    this.#files.set(path, { source, executable: process.platform !== "win32" && (stats.mode & 0o100) !== 0 });
    checkLimit(this.#options.limits, "files", this.#files.size, this.#input);
    this.#bytes += stats.size;
    checkLimit(this.#options.limits, "unpacked", this.#bytes, this.#input);
  }

  /** Reads the content of the files. Call it last, so that input that exceeds a limit is rejected before it is read. */
  read(): Collected {
    const tree: FileTree = new Map();
    for (const [path, { source, executable }] of this.#files) {
      tree.set(path, { data: onDiskSync(source, () => readFileSync(source)), executable });
    }
    return { tree, leftOut: this.#skipped };
  }

  #skipReason(path: string, source: string): string | undefined {
    // The Bundlefile is never excluded. An ignore file that lists only what to keep would otherwise drop it, and all
    // variables with it.
    const origin = path === BUNDLEFILE ? undefined : this.#rules.excludedBy(path);
    if (origin) return `matches ${origin}`;
    return path.endsWith("/") && existsSync(join(source, "oci-layout")) ? "is an OCI layout" : undefined;
  }

  #checkLink(link: string): void {
    const target = onDiskSync(link, () => realpathSync(link));
    if (this.#options.allowOutsideLinks || `${target}${sep}`.startsWith(join(this.#root, sep))) return;
    throw new Failure(
      "InvalidSpec",
      `${link} links to ${target}, outside ${this.#input}; pass --allow-outside-links to pack what it points to, or list it in .bundleignore`,
    );
  }
}

function onDiskSync<T>(path: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw diskFailure(`read ${path}`, error);
  }
}

function invalidPath(path: string, problem: string): Failure {
  return new Failure(
    "InvalidSpec",
    `${JSON.stringify(path)} ${problem}; fix it, or list it in .bundleignore`,
  );
}
