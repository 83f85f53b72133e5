import { type Command, Option } from "commander";
import { durationMs } from "../../schemas/api/duration.ts";
import { writeToFolder } from "../../src/archive/destination.ts";
import { connect } from "../../src/client/client.ts";
import type { Via } from "../../src/client/cluster-backend.ts";
import { durationArgument, type LimitFlags, limitOption, urlArgument } from "../flags/arguments.ts";
import { addClusterOptions, type ClusterFlags } from "../flags/cluster.ts";
import { type OutputFlags, outputOption, printNote, printResult } from "../output/print.ts";

interface Flags extends ClusterFlags, LimitFlags, OutputFlags {
  from?: string;
  via?: Via;
  follow?: boolean;
  force?: boolean;
  timeout: string;
}

export function define(command: Command): void {
  command
    .description("Wait until a Bundle is Ready, download its artifact, check the digest, and extract it.")
    .argument("<name>", "the Bundle's name")
    .argument("<dir>", "the destination folder; its content is replaced with the artifact's files")
    .option("--follow", "keep running, and replace the folder with each new revision")
    .option("--force", "replace the folder even if it contains files that were not fetched")
    .addOption(
      new Option("--timeout <duration>", "how long to wait for the Bundle")
        .argParser(durationArgument)
        .default("5m")
        .conflicts("follow"),
    )
    .addOption(
      new Option("--from <url>", "read from `bundle serve` at this URL instead of from a cluster")
        .argParser(urlArgument)
        .conflicts(["kubeconfig", "context", "via"]),
    )
    .addOption(
      new Option(
        "--via <route>",
        "download the artifact directly, or through the API server's proxy (default: direct in a pod, otherwise proxy)",
      ).choices(["direct", "proxy"]),
    )
    .addOption(limitOption())
    .addOption(outputOption());
  addClusterOptions(command, "the Bundle's namespace").action(
    async (name: string, dir: string, flags: Flags) => {
      const client = await connect({ ...flags, limits: flags.limit });
      const onWaiting = (message: string): void => printNote(`waiting for the Bundle ${name}: ${message}`);
      if (flags.follow) {
        for await (const { artifact, files } of client.follow(name, { onWaiting })) {
          await writeToFolder(dir, files, flags.force ?? false);
          printResult(flags, artifact, () => artifact.revision);
        }
      } else {
        const artifact = await client.fetch(name, dir, {
          onWaiting,
          force: flags.force,
          timeoutMs: durationMs(flags.timeout),
        });
        printResult(flags, artifact, () => artifact.revision);
      }
    },
  );
}
