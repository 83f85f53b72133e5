import type { Command } from "commander";
import { pull } from "../src/index.ts";
import { type LimitFlags, limitOption, REF_HELP, referenceArgument } from "./shared/arguments.ts";
import { type OutputFlags, outputOption, printResult } from "./shared/output.ts";

export function define(command: Command): void {
  command
    .argument("<ref>", REF_HELP, referenceArgument)
    .argument("<dir>", "the folder that will hold exactly the artifact's files")
    .option("--force", "replace the folder even if it holds files that were not pulled")
    .option("--insecure", "speak plain HTTP to the registry")
    .addOption(limitOption())
    .addOption(outputOption())
    .action(
      async (
        ref: string,
        dir: string,
        flags: LimitFlags & OutputFlags & { insecure?: boolean; force?: boolean },
      ) => {
        const result = await pull(ref, dir, { ...flags, limits: flags.limit });
        printResult(flags, result, () => result.reference);
      },
    );
}
