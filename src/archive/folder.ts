import { randomUUID } from "node:crypto";
import { chmod, mkdir, readdir, realpath, rename, rm, stat, writeFile } from "node:fs/promises";
import { basename, dirname, join, resolve, sep } from "node:path";
import { type FileTree, parentsOf } from "../../schemas/file-tree.ts";
import { mapConcurrently } from "../base/concurrency.ts";
import { ifPresent, onDisk } from "../base/disk.ts";
import { codeOf } from "../base/failure.ts";
import { safeEntryPath } from "./entry-path.ts";

/** Of the folder in which new content is put together. One is left behind if the process is killed. */
export const STAGE_PREFIX = ".kubebundle-";
/** A mount point, or a folder whose parent is not ours, cannot be swapped as a whole. */
const UNSWAPPABLE = ["EBUSY", "EACCES", "EPERM", "EROFS", "EXDEV"];

/** Makes a folder hold exactly these files. The old content goes only once the new is whole on disk. */
export function replaceFolder(folder: string, tree: FileTree): Promise<void> {
  return onDisk(`write to ${folder}`, async () => {
    const existing = await ifPresent(realpath(folder));
    // Swapping the working folder would leave the user's shell in one that is deleted.
    if (existing && `${process.cwd()}${sep}`.startsWith(`${existing}${sep}`))
      return swapContent(existing, tree);
    try {
      await swapFolder(existing ?? resolve(folder), existing !== undefined, tree);
    } catch (error) {
      if (!existing || !UNSWAPPABLE.includes(codeOf(error) ?? "")) throw error;
      await swapContent(existing, tree);
    }
  });
}

async function swapFolder(folder: string, exists: boolean, tree: FileTree): Promise<void> {
  await withStage(dirname(folder), tree, async (fresh, old) => {
    if (!exists) return rename(fresh, folder);
    await chmod(fresh, (await stat(folder)).mode);
    await renameAll([
      [folder, join(old, "folder")],
      [fresh, folder],
    ]);
  });
}

async function swapContent(folder: string, tree: FileTree): Promise<void> {
  await withStage(folder, tree, async (fresh, old) => {
    const present = (await readdir(folder)).filter((name) => name !== basename(dirname(fresh)));
    await renameAll([
      ...present.map((name): Move => [join(folder, name), join(old, name)]),
      ...(await readdir(fresh)).map((name): Move => [join(fresh, name), join(folder, name)]),
    ]);
  });
}

type Move = [from: string, to: string];

/** Makes every move, or none. */
async function renameAll(moves: Move[]): Promise<void> {
  const done: Move[] = [];
  try {
    for (const move of moves) {
      await rename(...move);
      done.push(move);
    }
  } catch (error) {
    for (const [from, to] of done.reverse()) await rename(to, from);
    throw error;
  }
}

async function withStage(
  parent: string,
  tree: FileTree,
  swap: (fresh: string, old: string) => Promise<void>,
): Promise<void> {
  const stage = join(parent, STAGE_PREFIX + randomUUID());
  const [fresh, old] = [join(stage, "new"), join(stage, "old")];
  await mkdir(old, { recursive: true });
  try {
    const folders = new Set(["", ...[...tree.keys()].map(safeEntryPath).flatMap(parentsOf)]);
    for (const folder of folders) await mkdir(join(fresh, folder));
    // "wx" makes two names that this file system takes for one an error, not an overwrite.
    await mapConcurrently([...tree], 16, ([path, { data, executable }]) =>
      writeFile(join(fresh, path), data, { flag: "wx", mode: executable ? 0o755 : 0o644 }),
    );
    await swap(fresh, old);
  } finally {
    await rm(stage, { recursive: true, force: true });
  }
}
