import { type Command, InvalidArgumentError, Option } from "commander";
import { messageOf } from "../../src/base/failure.ts";
import { listen } from "../../src/net/server.ts";
import { addClusterOptions, type ClusterFlags, connectToCluster } from "../flags/cluster.ts";
import { type OutputFlags, outputOption, printNote, printResult, printWarning } from "../output/print.ts";
import { EventStream } from "../ui/event-stream.ts";
import { pageRoute } from "../ui/route.ts";
import { watchResources } from "../wait/watch-resources.ts";

interface Flags extends ClusterFlags, OutputFlags {
  allNamespaces?: boolean;
  port?: number;
}

export function define(command: Command): void {
  command
    .description(
      "Serve a read-only web page on 127.0.0.1 that shows the live status of every add-on in every cluster.",
    )
    .addOption(new Option("-A, --all-namespaces", "show every namespace").conflicts("namespace"))
    .option("--port <number>", "listen on this port (default: any free port)", portArgument)
    .addOption(outputOption());
  addClusterOptions(command, "the namespace to show").action(async (flags: Flags) => {
    const { api, namespace: own } = await connectToCluster(flags);
    const namespace = flags.allNamespaces ? undefined : own;
    const events = new EventStream({ server: api.server.host, namespace });
    let url: string | undefined;
    for await (const snapshot of watchResources(api, namespace)) {
      events.show(snapshot);
      if (url) continue;
      const address = { host: "127.0.0.1", port: flags.port ?? 0 };
      const served = await listen(address, [await pageRoute(events)], (error) =>
        printWarning(messageOf(error)),
      );
      url = served.url;
      printResult(flags, { url }, () => served.url);
      printNote("open this URL in a browser; press Ctrl-C to stop");
    }
  });
}

function portArgument(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65535)
    throw new InvalidArgumentError("It must be a number up to 65535.");
  return Number(text);
}
