// This folder converts between tar archives, file trees in memory, and folders on disk. To read, `extractLayers`
// decompresses each layer, validates every entry and merges the entries in an `Overlay`. Nothing reaches the disk
// until `replaceFolder` writes the finished tree. To pack, `writeTarball` creates a reproducible tar.gz.
import { posix } from "node:path";
import type { FileTree, SkippedFile } from "../../schemas/file-tree.ts";
import type { Limits } from "../../schemas/limits.ts";
import { checkLimit } from "../base/limits.ts";
import { safeEntryPath, unsafeEntry } from "./entry-path.ts";
import { Overlay } from "./overlay.ts";
import { readTarEntries, type TarEntry } from "./tar-entries.ts";

/**
 * The first read keeps at most this much content in memory. A larger archive is read a second time, after the first
 * read has shown that it is within the limits.
 */
const FIRST_READ_BYTES = 16 * 1024 * 1024;
const MAX_LINK_LENGTH = 1024;
const WHITEOUT = ".wh.";
const OPAQUE = ".wh..wh..opq";
const EMPTY = new Uint8Array();

/**
 * How a layer is read. `strict` is a tar with only files and folders, and no duplicates. `tar` also allows links.
 * `image` also allows whiteouts and absolute names. `file` is not an archive but the content of one file.
 */
export type Packaging = { as: "strict" | "tar" | "image" } | { as: "file"; path: string };

export type Layer = Packaging & { bytes: Uint8Array };

export interface ExtractOptions {
  limits: Limits;
  /** Selects the files whose content is needed. The other files are still validated, and are returned empty. */
  wanted?: ((path: string) => boolean) | undefined;
}

export interface Extracted {
  tree: FileTree;
  leftOut: SkippedFile[];
}

/** Merges the layers into one tree, lowest layer first. Rejects any path that could leave the folder. */
export async function extractLayers(layers: Layer[], options: ExtractOptions): Promise<Extracted> {
  const first = new Extraction(options, FIRST_READ_BYTES);
  const result = await first.read(layers);
  return first.isComplete ? result : new Extraction(options, Infinity).read(layers);
}

/** Reads a tarball from the artifact server: either our own, or an unchanged layer from another tool. */
export async function extractTarball(bytes: Uint8Array, options: ExtractOptions): Promise<FileTree> {
  return (await extractLayers([{ as: "tar", bytes }], options)).tree;
}

type Step = (overlay: Overlay) => void;

class Extraction {
  readonly #options: ExtractOptions;
  readonly #maxBufferedBytes: number;
  readonly #counts = { streamed: 0, declared: 0, buffered: 0, files: 0, folders: 0 };
  readonly #skipped: SkippedFile[] = [];

  constructor(options: ExtractOptions, maxBufferedBytes: number) {
    this.#options = options;
    this.#maxBufferedBytes = maxBufferedBytes;
  }

  get isComplete(): boolean {
    return this.#counts.buffered <= this.#maxBufferedBytes;
  }

  async read(layers: Layer[]): Promise<Extracted> {
    const overlay = new Overlay(
      this.#options.limits,
      layers.every(({ as }) => as !== "strict"),
    );
    for (const layer of layers) {
      if (layer.as === "file") {
        this.#count("files", "files", 1);
        overlay.add(safeEntryPath(layer.path), {
          kind: "file",
          data: layer.bytes,
          size: layer.bytes.length,
          executable: false,
        });
        continue;
      }
      // Whiteouts are applied first and the other entries afterwards. A whiteout then hides only files of lower
      // layers, wherever it appears in its own layer.
      const steps: Step[] = [];
      for await (const entry of readTarEntries(layer.bytes, (bytes) =>
        this.#count("streamed", "unpacked", bytes),
      )) {
        const path = entryPath(entry.header.name, layer.as);
        this.#count(entry.header.type === "directory" ? "folders" : "files", "files", path ? 1 : 0);
        const name = posix.basename(path);
        if (layer.as === "image" && name.startsWith(WHITEOUT)) {
          overlay.whiteOut(
            path.slice(0, Math.max(0, path.length - name.length - 1)),
            name === OPAQUE ? undefined : name.slice(WHITEOUT.length),
          );
        } else if (path || entry.header.type !== "directory") {
          steps.push(await this.#stepFor(path, entry, layer.as));
        }
      }
      for (const step of steps) step(overlay);
    }
    const { tree, leftOut } = overlay.flatten();
    return { tree, leftOut: [...this.#skipped, ...leftOut] };
  }

  async #stepFor(path: string, { header, read }: TarEntry, as: Packaging["as"]): Promise<Step> {
    const { type, size, mode } = header;
    if (type === "directory") return (overlay) => overlay.addFolder(path);
    if (type === "file") {
      this.#count("declared", "unpacked", size);
      const isWanted = this.#options.wanted?.(path) ?? true;
      if (isWanted) this.#counts.buffered += size;
      const isKept = isWanted && this.isComplete;
      const data = isKept ? await read() : EMPTY;
      return (overlay) => overlay.add(path, { kind: "file", data, size, executable: (mode & 0o111) !== 0 });
    }
    if (as === "strict") throw unsafeEntry(path, "is a link or a device, not a file or folder");
    if (type !== "link" && type !== "symlink") {
      this.#skipped.push({ path, why: "is not a regular file" });
      return () => undefined;
    }
    const target = (header.linkname as string | null) ?? "";
    if (!target || target.length > MAX_LINK_LENGTH)
      throw unsafeEntry(path, "is a link with no usable target");
    if (type === "symlink") return (overlay) => overlay.add(path, { kind: "symlink", target });
    return (overlay) => overlay.addHardLink(path, entryPath(target, as));
  }

  #count(
    counter: "streamed" | "declared" | "files" | "folders",
    limit: "unpacked" | "files",
    amount: number,
  ): void {
    this.#counts[counter] += amount;
    checkLimit(this.#options.limits, limit, this.#counts[counter], "the archive");
  }
}

/** Some image builders write absolute names. These are relative to the root of the image. */
function entryPath(name: string, as: Packaging["as"]): string {
  return safeEntryPath(as === "image" ? name.replace(/^\/+/, "") : name);
}
