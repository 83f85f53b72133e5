import { type FileTree, parentsOf } from "../../schemas/file-tree.ts";
import type { Limits } from "../../schemas/limits.ts";
import { checkLimit } from "../limit.ts";
import { safeEntryPath, unsafeEntry } from "./entry-path.ts";
import { readTarEntries } from "./tar-entries.ts";

/** Content is held only up to this size until the whole input is known to be within the limits. */
const UNPROVEN_BYTES = 16 * 1024 * 1024;
const EMPTY = new Uint8Array();

export interface ExtractOptions {
  limits: Limits;
  /** Files that this turns down are checked like the rest, and come back empty. */
  wanted?: (path: string) => boolean;
}

/** Reads a tarball of files and folders. Anything else in it, or any path that could leave it, is refused. */
export async function extractTarball(archive: Uint8Array, options: ExtractOptions): Promise<FileTree> {
  const first = await readOnce(archive, options, UNPROVEN_BYTES);
  return first.whole ? first.tree : (await readOnce(archive, options, Infinity)).tree;
}

async function readOnce(
  archive: Uint8Array,
  { limits, wanted = () => true }: ExtractOptions,
  room: number,
): Promise<{ tree: FileTree; whole: boolean }> {
  const tree: FileTree = new Map();
  const folders = new Set<string>();
  let [streamed, declared, held] = [0, 0, 0];
  const count = (bytes: number): void => checkLimit(limits, "unpacked", (streamed += bytes), "the archive");

  for await (const { header, read } of readTarEntries(archive, count)) {
    const path = safeEntryPath(header.name);
    for (const folder of parentsOf(path)) folders.add(folder);
    if (header.type === "directory") {
      folders.add(path);
    } else if (header.type !== "file") {
      throw unsafeEntry(header.name, "is a link or a device, not a file or folder");
    } else if (tree.has(path) || path === "") {
      throw unsafeEntry(header.name, "appears twice");
    } else {
      checkLimit(limits, "unpacked", (declared += header.size), "the archive");
      const data = wanted(path) && (held += header.size) <= room ? await read() : EMPTY;
      tree.set(path, { data, executable: (header.mode & 0o111) !== 0 });
    }
    checkLimit(limits, "files", Math.max(tree.size, folders.size), "the archive");
  }
  for (const folder of folders)
    if (tree.has(folder)) throw unsafeEntry(folder, "is both a file and a folder");
  return { tree, whole: held <= room };
}
