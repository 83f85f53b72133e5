import { randomUUID } from "node:crypto";
import { mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { codeOf, Failure, messageOf } from "./failure.ts";

export const PARTIAL_SUFFIX = ".partial";

const CAUSES: Record<string, string> = {
  ENOENT: "no such file or folder",
  EACCES: "permission denied",
  EPERM: "permission denied",
  ENOSPC: "the disk is full",
  EDQUOT: "the disk quota is used up",
  EROFS: "the file system is read-only",
  EISDIR: "it is a folder",
  ENOTDIR: "part of the path is a file, not a folder",
  EEXIST: "something else is already there",
  ELOOP: "its symbolic links form a loop",
  ENAMETOOLONG: "a name is too long for this file system",
};

/** Converts a file system error to a Failure. `action` follows the word "cannot", as in "cannot read x". */
export function diskFailure(action: string, error: unknown): Failure {
  if (error instanceof Failure) return error;
  const cause = CAUSES[codeOf(error) ?? ""] ?? messageOf(error);
  return new Failure("StorageOperationFailed", `cannot ${action}: ${cause}`, { cause: error });
}

export async function onDisk<T>(action: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw diskFailure(action, error);
  }
}

/** Returns the result of a file operation, or undefined if the path does not exist. */
export async function ifPresent<T>(operation: Promise<T>): Promise<T | undefined> {
  try {
    return await operation;
  } catch (error) {
    if (codeOf(error) === "ENOENT") return undefined;
    throw error;
  }
}

export function readWholeFile(path: string): Promise<Buffer> {
  return onDisk(`read ${path}`, () => readFile(path));
}

export function readFileIfPresent(path: string): Promise<Buffer | undefined> {
  return onDisk(`read ${path}`, () => ifPresent(readFile(path)));
}

/**
 * Writes a file so that readers see either the old or the complete new content, even if the process is killed or the
 * `content` stream fails.
 */
export function writeFileAtomically(
  path: string,
  content: string | Uint8Array | AsyncIterable<Uint8Array>,
  mode = 0o644,
): Promise<void> {
  const partial = `${path}.${randomUUID()}${PARTIAL_SUFFIX}`;
  return onDisk(`write ${path}`, async () => {
    await mkdir(dirname(path), { recursive: true });
    try {
      await writeFile(partial, content, { mode });
      await rename(partial, path);
    } catch (error) {
      await rm(partial, { force: true });
      throw error;
    }
  });
}
