import { dirname } from "node:path";
import type { Command } from "commander";
import { ResourceFile } from "../controller/resource-file.ts";
import { createLog } from "../controller/runtime/log.ts";
import { startStandalone } from "../controller/standalone.ts";
import { readFileArgument } from "./shared/input.ts";
import { addServingOptions, runUntilSignal, type ServingFlags, sourceSettings } from "./shared/serving.ts";

export function define(command: Command): void {
  command
    .description(
      "Serve the Bundles of a file over HTTP, with an index of their statuses at /. It needs no cluster.",
    )
    .requiredOption("-f, --filename <file>", "a file of Bundle documents, or - for stdin");
  addServingOptions(command).action(async (flags: ServingFlags & { filename: string }) => {
    const { filename, limit } = flags;
    const settings = sourceSettings(flags);
    const file = new ResourceFile(filename, await readFileArgument(filename, limit), "default", limit);
    await runUntilSignal(await startStandalone(file, dirname(filename), settings, createLog(flags.logLevel)));
  });
}
