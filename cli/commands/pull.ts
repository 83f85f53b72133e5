import type { Command } from "commander";
import { plural } from "../../src/base/failure.ts";
import { pull } from "../../src/operations/pull.ts";
import { REF_HELP, referenceArgument } from "../flags/arguments.ts";
import { type FormatFlags, formatOption } from "../flags/bundle-source.ts";
import { addTrustOptions, type TrustFlags, trustFrom } from "../flags/keys.ts";
import { addRegistryOptions, type RegistryFlags, usingRegistry } from "../flags/registry.ts";
import { type OutputFlags, outputOption, printExcluded, printNote, printResult } from "../output/print.ts";

interface Flags extends RegistryFlags, FormatFlags, TrustFlags, OutputFlags {
  force?: boolean;
}

export function define(command: Command): void {
  command
    .argument("<ref>", REF_HELP, referenceArgument)
    .argument("<dir>", "the destination folder; its content is replaced with the artifact's files")
    .option("--force", "replace the folder even if it contains files that were not pulled")
    .addOption(formatOption())
    .addOption(outputOption());
  addRegistryOptions(addTrustOptions(command)).action(async (ref: string, dir: string, flags: Flags) => {
    const verify = await trustFrom(flags);
    const result = await usingRegistry(flags, (options) =>
      pull(ref, dir, { ...options, format: flags.format, force: flags.force, verify }),
    );
    printExcluded(result.leftOut);
    printNote(`pulled ${plural(result.files, "file")} into ${dir}`);
    printResult(flags, result, () => result.reference);
  });
}
