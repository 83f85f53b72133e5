import type { Command } from "commander";
import { push } from "../src/index.ts";
import { type LimitFlags, limitOption, REF_HELP, referenceArgument } from "./shared/arguments.ts";
import { type OutputFlags, outputOption, printResult } from "./shared/output.ts";

export function define(command: Command): void {
  command
    .argument("<path>", "a folder of manifests, or one file")
    .argument("<ref>", REF_HELP, referenceArgument)
    .option("--insecure", "speak plain HTTP to the registry")
    .addOption(limitOption())
    .addOption(outputOption())
    .action(async (path: string, ref: string, flags: LimitFlags & OutputFlags & { insecure?: boolean }) => {
      const result = await push(path, ref, { insecure: flags.insecure, limits: flags.limit });
      printResult(flags, result, () => result.reference);
    });
}
