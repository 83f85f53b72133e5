import { dirname } from "node:path";
import type { Command } from "commander";
import { ResourceFile } from "../../controller/offline/resource-file.ts";
import { startServe } from "../../controller/offline/serve.ts";
import { createLog } from "../../controller/runtime/log.ts";
import { readFileArgument } from "../flags/input.ts";
import { addServingOptions, runUntilSignal, type ServingFlags, sourceSettings } from "../flags/serving.ts";

export function define(command: Command): void {
  command
    .description(
      "Serve the Bundles that a file defines over HTTP, with an index of their statuses at /. No cluster is needed.",
    )
    .requiredOption("-f, --filename <file>", "a file of Bundle documents, or - for stdin");
  addServingOptions(command).action(async (flags: ServingFlags & { filename: string }) => {
    const { filename, limit } = flags;
    const settings = sourceSettings(flags);
    const file = new ResourceFile(filename, await readFileArgument(filename, limit), "default", limit);
    await runUntilSignal(await startServe(file, dirname(filename), settings, createLog(flags.logLevel)));
  });
}
