import type { Command } from "commander";
import { tag } from "../../src/operations/copy.ts";
import { REF_HELP, referenceArgument, tagArgument } from "../flags/arguments.ts";
import { addRegistryOptions, type RegistryFlags, usingRegistry } from "../flags/registry.ts";
import { type OutputFlags, outputOption, printResult } from "../output/print.ts";

export function define(command: Command): void {
  command
    .argument("<ref>", REF_HELP, referenceArgument)
    .argument("<tags...>", "the tags to add", tagArgument)
    .option("--force", "allow an existing version tag to be moved to different content")
    .addOption(outputOption());
  addRegistryOptions(command).action(
    async (ref: string, tags: string[], flags: RegistryFlags & OutputFlags & { force?: boolean }) => {
      const result = await usingRegistry(flags, (options) =>
        tag(ref, tags, { ...options, force: flags.force }),
      );
      printResult(flags, result, () => result.reference);
    },
  );
}
