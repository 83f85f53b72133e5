import { dirname } from "node:path";
import type { Command } from "commander";
import { ResourceFile } from "../controller/resource-file.ts";
import { createLog } from "../controller/runtime/log.ts";
import { startStandalone } from "../controller/standalone.ts";
import { readFileArgument } from "./shared/input.ts";
import { addServingOptions, runUntilSignal, type ServingFlags } from "./shared/serving.ts";

export function define(command: Command): void {
  command
    .description(
      "Serve the Bundles of a file over HTTP, with an index of their statuses at /. It needs no cluster.",
    )
    .requiredOption("-f, --filename <file>", "a file of Bundle documents, or - for stdin");
  addServingOptions(command).action(
    async ({ filename, limit: limits, ...flags }: ServingFlags & { filename: string }) => {
      const file = new ResourceFile(filename, await readFileArgument(filename, limits), "default", limits);
      await runUntilSignal(
        await startStandalone(file, dirname(filename), { ...flags, limits }, createLog(flags.logLevel)),
      );
    },
  );
}
