import { posix } from "node:path";
import type { FileTree, SkippedFile } from "../../schemas/file-tree.ts";
import type { Limits } from "../../schemas/limits.ts";
import { checkLimit } from "../base/limits.ts";
import { safeEntryPath, unsafeEntry } from "./entry-path.ts";
import { Overlay } from "./overlay.ts";
import { readTarEntries, type TarEntry } from "./tar-entries.ts";

/** Content is held only up to this size until the whole input is known to be within the limits. */
const UNPROVEN_BYTES = 16 * 1024 * 1024;
const MAX_LINK_LENGTH = 1024;
const WHITEOUT = ".wh.";
const OPAQUE = ".wh..wh..opq";
const EMPTY = new Uint8Array();

/**
 * How a layer is read. `strict` is a tar of files and folders alone, each once. `tar` may also have links, and
 * `image` also whiteouts and absolute names. `file` is no archive, but the content of one file.
 */
export type Packaging = { as: "strict" | "tar" | "image" } | { as: "file"; path: string };

export type Layer = Packaging & { bytes: Uint8Array };

export interface ExtractOptions {
  limits: Limits;
  /** Files that this turns down are checked like the rest, and come back empty. */
  wanted?: ((path: string) => boolean) | undefined;
}

export interface Extracted {
  tree: FileTree;
  leftOut: SkippedFile[];
}

/** Lays layers over one another, lowest first. Any path that could leave the folder is refused. */
export async function extractLayers(layers: Layer[], options: ExtractOptions): Promise<Extracted> {
  const first = new Extraction(options, UNPROVEN_BYTES);
  const result = await first.read(layers);
  return first.isWhole ? result : new Extraction(options, Infinity).read(layers);
}

/** Reads a tarball as we serve them: our own, or another tool's layer that was copied. */
export async function extractTarball(bytes: Uint8Array, options: ExtractOptions): Promise<FileTree> {
  return (await extractLayers([{ as: "tar", bytes }], options)).tree;
}

type Step = (overlay: Overlay) => void;

class Extraction {
  readonly #options: ExtractOptions;
  readonly #room: number;
  readonly #counts = { streamed: 0, declared: 0, held: 0, files: 0, folders: 0 };
  readonly #leftOut: SkippedFile[] = [];

  constructor(options: ExtractOptions, room: number) {
    this.#options = options;
    this.#room = room;
  }

  get isWhole(): boolean {
    return this.#counts.held <= this.#room;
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
      // Whiteouts act at once and the rest afterwards, so that wherever one stands it hides only lower layers.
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
    return { tree, leftOut: [...this.#leftOut, ...leftOut] };
  }

  async #stepFor(path: string, { header, read }: TarEntry, as: Packaging["as"]): Promise<Step> {
    const { type, size, mode } = header;
    if (type === "directory") return (overlay) => overlay.addFolder(path);
    if (type === "file") {
      this.#count("declared", "unpacked", size);
      const isKept = (this.#options.wanted?.(path) ?? true) && (this.#counts.held += size) <= this.#room;
      const data = isKept ? await read() : EMPTY;
      return (overlay) => overlay.add(path, { kind: "file", data, size, executable: (mode & 0o111) !== 0 });
    }
    if (as === "strict") throw unsafeEntry(path, "is a link or a device, not a file or folder");
    if (type !== "link" && type !== "symlink") {
      this.#leftOut.push({ path, why: "is not a regular file" });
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
    checkLimit(this.#options.limits, limit, (this.#counts[counter] += amount), "the archive");
  }
}

/** Some image builders write absolute names, which mean the image's own root. */
function entryPath(name: string, as: Packaging["as"]): string {
  return safeEntryPath(as === "image" ? name.replace(/^\/+/, "") : name);
}
