import { randomUUID } from "node:crypto";
import { chmod, mkdir, readdir, realpath, rename, rm, stat, writeFile } from "node:fs/promises";
import { basename, dirname, join, resolve, sep } from "node:path";
import { type FileTree, parentsOf } from "../../schemas/file-tree.ts";
import { mapConcurrently } from "../base/concurrency.ts";
import { ifPresent, onDisk } from "../base/disk.ts";
import { codeOf } from "../base/failure.ts";
import { safeEntryPath } from "./entry-path.ts";

/** The name prefix of the staging folder for new content. A killed process leaves this folder behind. */
export const STAGE_PREFIX = ".kubebundle-";
/** The errors that mean that a folder cannot be renamed: it is a mount point, or its parent is not writable. */
const UNSWAPPABLE = ["EBUSY", "EACCES", "EPERM", "EROFS", "EXDEV"];

/** Makes a folder hold exactly these files. The old content is removed only after all new files are on disk. */
export function replaceFolder(folder: string, tree: FileTree): Promise<void> {
  return onDisk(`write to ${folder}`, async () => {
    const existing = await ifPresent(realpath(folder));
    // Renaming the working directory would leave the user's shell in a deleted folder, so replace only its content.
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
  await withStagingFolder(dirname(folder), tree, async (fresh, old) => {
    if (!exists) return rename(fresh, folder);
    await chmod(fresh, (await stat(folder)).mode);
    await renameAll([
      [folder, join(old, "folder")],
      [fresh, folder],
    ]);
  });
}

async function swapContent(folder: string, tree: FileTree): Promise<void> {
  await withStagingFolder(folder, tree, async (fresh, old) => {
    const current = (await readdir(folder)).filter((name) => name !== basename(dirname(fresh)));
    await renameAll([
      ...current.map((name): Move => [join(folder, name), join(old, name)]),
      ...(await readdir(fresh)).map((name): Move => [join(fresh, name), join(folder, name)]),
    ]);
  });
}

type Move = [from: string, to: string];

/** Performs all the renames. If one fails, the completed ones are undone. */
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

async function withStagingFolder(
  parent: string,
  tree: FileTree,
  swap: (fresh: string, old: string) => Promise<void>,
): Promise<void> {
  const stage = join(parent, STAGE_PREFIX + randomUUID());
  const fresh = join(stage, "new");
  const old = join(stage, "old");
  await mkdir(old, { recursive: true });
  try {
    const folders = new Set(["", ...[...tree.keys()].map(safeEntryPath).flatMap(parentsOf)]);
    for (const folder of folders) await mkdir(join(fresh, folder));
    // With "wx", two names that this file system treats as equal cause an error instead of an overwrite.
    await mapConcurrently([...tree], 16, ([path, { data, executable }]) =>
      writeFile(join(fresh, path), data, { flag: "wx", mode: executable ? 0o755 : 0o644 }),
    );
    await swap(fresh, old);
  } finally {
    await rm(stage, { recursive: true, force: true });
  }
}
