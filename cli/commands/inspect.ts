import type { Command } from "commander";
import { formatBytes } from "../../src/base/limits.ts";
import { writeYaml } from "../../src/manifest/yaml/write.ts";
import { inspect } from "../../src/operations/inspect.ts";
import { REF_HELP, referenceArgument } from "../flags/arguments.ts";
import { type FormatFlags, formatOption } from "../flags/bundle-source.ts";
import { addRegistryOptions, type RegistryFlags, usingRegistry } from "../flags/registry.ts";
import { type OutputFlags, outputOption, printResult } from "../output/print.ts";

export function define(command: Command): void {
  command
    .argument("<ref>", REF_HELP, referenceArgument)
    .option("--files", "also download the artifact and list its files")
    .addOption(formatOption())
    .addOption(outputOption());
  addRegistryOptions(command).action(
    async (ref: string, flags: RegistryFlags & FormatFlags & OutputFlags & { files?: boolean }) => {
      const result = await usingRegistry(flags, (options) =>
        inspect(ref, { ...options, format: flags.format, files: flags.files }),
      );
      const layers = result.layers.map(({ mediaType, size }) => `${mediaType} (${formatBytes(size)})`);
      const files = result.files?.map(({ path, size }) => `${path} (${formatBytes(size)})`);
      printResult(flags, result, () =>
        writeYaml([{ ...result, format: result.format ?? "unknown", layers, files }]),
      );
    },
  );
}
