import type { Command } from "commander";
import { writeToFolder } from "../src/archive/destination.ts";
import { extractTarball } from "../src/archive/extract.ts";
import { Failure } from "../src/failure.ts";
import { downloadArtifact, readIndex } from "../src/source/consumer.ts";
import { type LimitFlags, limitOption } from "./shared/arguments.ts";
import { type OutputFlags, outputOption, printResult } from "./shared/output.ts";
import { urlArgument } from "./shared/serving.ts";

export function define(command: Command): void {
  command
    .argument("<name>", "the Bundle")
    .argument("<dir>", "the folder that will hold exactly the artifact's files")
    .requiredOption("--from <url>", "the address of a `bundle serve`", urlArgument)
    .option("--force", "replace the folder even if it holds files that were not fetched")
    .addOption(limitOption())
    .addOption(outputOption())
    .action(
      async (
        name: string,
        dir: string,
        flags: LimitFlags & OutputFlags & { from: string; force?: boolean },
      ) => {
        const artifact = (await readIndex(flags.from)).find(({ metadata }) => metadata.name === name)?.status
          ?.artifact;
        if (!artifact)
          throw new Failure("BundleNotReady", `${flags.from} serves no artifact for a Bundle named ${name}`);
        const tree = await extractTarball(await downloadArtifact(artifact, flags.limit), {
          limits: flags.limit,
        });
        await writeToFolder(dir, tree, flags.force ?? false);
        printResult(flags, artifact, () => artifact.revision);
      },
    );
}
