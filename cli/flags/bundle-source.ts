import { existsSync } from "node:fs";
import { type Command, Option } from "commander";
import { Format } from "../../schemas/api/unpack-formats.ts";
import type { FileTree } from "../../schemas/file-tree.ts";
import { parseReference, type Reference } from "../../src/oci/reference.ts";
import { withRegistries } from "../../src/operations/options.ts";
import { readInput } from "../../src/operations/pack.ts";
import { readArtifact } from "../../src/operations/pull.ts";
import { addPathOptions, type PathFlags, readPathArgument, STDIN } from "./input.ts";
import { addRegistryOptions, type RegistryFlags, usingRegistry } from "./registry.ts";
import { UsageError } from "./usage-error.ts";

export const SOURCE_HELP = "a folder, a file, - for stdin, or an OCI reference";

export interface FormatFlags {
  format?: Format;
}

export interface SourceFlags extends RegistryFlags, PathFlags, FormatFlags {}

export function formatOption(): Option {
  return new Option(
    "--format <driver>",
    "the artifact's format, which decides how it is unpacked (default: detected from its media types)",
  ).choices(Format.options);
}

export function addSourceOptions(command: Command): Command {
  return addRegistryOptions(addPathOptions(command).addOption(formatOption()));
}

/** Parses the text as an OCI reference. Text without a scheme counts as a path if that path exists. */
function tryParseReference(text: string): Reference | undefined {
  if (/^oci(:\/\/|-layout:)/.test(text)) return parseReference(text);
  try {
    return existsSync(text) ? undefined : parseReference(text);
  } catch {
    return undefined;
  }
}

/** Reads the files of each argument, which is a path or an OCI reference. */
export function loadBundles(sources: string[], flags: SourceFlags): Promise<FileTree[]> {
  if (sources.filter((source) => source === STDIN).length + Number(flags.passwordStdin ?? 0) > 1)
    throw new UsageError("stdin can be read only once");
  const references = sources.map(tryParseReference);
  return usingRegistry(flags, (options) =>
    withRegistries(
      references.filter((reference) => reference !== undefined),
      options,
      (open) =>
        Promise.all(
          sources.map(async (source, index) => {
            const reference = references[index];
            if (reference)
              return (await readArtifact(open, reference, { ...options, format: flags.format })).tree;
            return readInput(await readPathArgument(source, flags.limit), { ...flags, limits: flags.limit })
              .tree;
          }),
        ),
    ),
  );
}

export async function loadBundle(source: string, flags: SourceFlags): Promise<FileTree> {
  const [tree] = await loadBundles([source], flags);
  return tree as FileTree;
}
