import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import type { FileTree } from "../../schemas/file-tree.ts";
import { digestOf, hexOf } from "../base/digest.ts";
import { ifPresent, onDisk, writeFileAtomically } from "../base/disk.ts";
import { Failure } from "../base/failure.ts";
import { textAt, tryParseJson } from "../base/json.ts";
import { replaceFolder, STAGE_PREFIX } from "./folder.ts";

/**
 * Replaces a folder's content, unless that would delete a file that kubebundle did not write or that the user edited.
 * The list of written files is kept in the user's state folder, so that the destination holds only the bundle's
 * files.
 */
export async function writeToFolder(folder: string, tree: FileTree, force: boolean): Promise<void> {
  const existing = await onDisk(`read ${folder}`, () => ifPresent(realpath(folder)));
  if (folder === "" || (existing && !(await stat(existing)).isDirectory())) {
    throw new Failure(
      "InvalidSpec",
      `${JSON.stringify(folder)} is not a folder; name a folder, or a path that does not exist yet`,
    );
  }
  if (existing && force) await assertNotHomeOrRoot(folder, existing);
  else if (existing) await onDisk(`read ${folder}`, () => assertNoUserFiles(folder, existing, tree));

  await replaceFolder(folder, tree);
  const files = Object.fromEntries([...tree].map(([path, { data }]) => [path, digestOf(data)]));
  // A failure to save the record is ignored. Its only effect is that the next write asks for --force.
  await writeFileAtomically(
    recordPath(await realpath(folder)),
    JSON.stringify({ version: 1, files }),
    0o600,
  ).catch(() => undefined);
}

function recordPath(realFolder: string): string {
  const state = process.env.XDG_STATE_HOME || join(homedir(), ".local", "state");
  return join(state, "kubebundle", "folders", `${hexOf(digestOf(realFolder))}.json`);
}

async function assertNotHomeOrRoot(folder: string, realFolder: string): Promise<void> {
  const home = await realpath(homedir()).catch(() => "");
  if (realFolder === dirname(realFolder) || `${home}/`.startsWith(`${realFolder}/`)) {
    throw new Failure(
      "InvalidSpec",
      `${folder} is or contains your home folder, which is never replaced; name another folder`,
    );
  }
}

async function assertNoUserFiles(folder: string, realFolder: string, tree: FileTree): Promise<void> {
  const record = tryParseJson(await readFile(recordPath(realFolder)).catch(() => ""));
  const pending = [""];
  for (const prefix of pending) {
    for (const entry of await readdir(join(realFolder, prefix), { withFileTypes: true })) {
      const path = prefix + entry.name;
      if (entry.isDirectory()) {
        if (!path.startsWith(STAGE_PREFIX)) pending.push(`${path}/`);
        continue;
      }
      const incoming = tree.get(path);
      const written = textAt(record, "files", path);
      if (entry.isFile() && (incoming ?? written)) {
        const data = await readFile(join(realFolder, path));
        if ((incoming && data.equals(incoming.data)) || digestOf(data) === written) continue;
      }
      const finding = written ? "was changed since it was pulled" : "was not written by kubebundle";
      throw new Failure(
        "InvalidSpec",
        `${join(folder, path)} ${finding} and would be lost; name an empty folder, or pass --force to replace all of ${folder}`,
      );
    }
  }
}
