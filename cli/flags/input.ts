import type { Command } from "commander";
import type { Limits } from "../../schemas/limits.ts";
import { readWholeFile } from "../../src/base/disk.ts";
import { limitExceeded, readAtMost } from "../../src/base/limits.ts";

export const STDIN = "-";

export async function readStdin(limits: Limits): Promise<Buffer> {
  const bytes = await readAtMost(process.stdin, limits.unpacked);
  if (!bytes) throw limitExceeded(limits, "unpacked", "the standard input");
  return bytes;
}

export function readFileArgument(path: string, limits: Limits): Promise<Buffer> {
  return path === STDIN ? readStdin(limits) : readWholeFile(path);
}

export const PATH_HELP = "a folder, a file, or - for stdin";

export interface PathFlags {
  allowOutsideLinks?: boolean;
}

export function addPathOptions(command: Command): Command {
  return command.option("--allow-outside-links", "follow symbolic links that point outside the folder");
}

export function readPathArgument(path: string, limits: Limits): Promise<string | Buffer> {
  return path === STDIN ? readStdin(limits) : Promise.resolve(path);
}
