import { type Command, InvalidArgumentError, Option } from "commander";
import type { SourceSettings } from "../../controller/bundle/service.ts";
import type { Running } from "../../controller/in-cluster.ts";
import type { ListenAddress } from "../../src/http-server.ts";
import { type LimitFlags, limitOption } from "./arguments.ts";

export interface ServingFlags extends Omit<SourceSettings, "limits">, LimitFlags {
  logLevel: string;
}

export function addServingOptions(command: Command): Command {
  return command
    .option("--storage-dir <dir>", "where artifacts are cached (default: a temporary folder)")
    .addOption(
      new Option("--artifact-addr <host:port>", "where artifacts are served")
        .argParser(addressArgument)
        .default({ host: "127.0.0.1", port: 9090 }, "127.0.0.1:9090"),
    )
    .option("--artifact-url <url>", "the address at which consumers reach that server", urlArgument)
    .addOption(
      new Option("--log-level <level>", "what is logged")
        .choices(["debug", "info", "warn", "error"])
        .default("info"),
    )
    .addOption(limitOption());
}

export function addressArgument(text: string): ListenAddress {
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]*)):(\d{1,5})$/.exec(text) ?? [];
  if (port === undefined || Number(port) > 65_535)
    throw new InvalidArgumentError("Write it as HOST:PORT, or :PORT for every interface.");
  return { host: bracketed ?? plain ?? "", port: Number(port) };
}

export function urlArgument(text: string): string {
  if (!/^https?:\/\/[^?#]+$/.test(text) || !URL.canParse(text))
    throw new InvalidArgumentError("Write it as http://HOST[:PORT].");
  return text;
}

/** Stops gently on the first SIGINT or SIGTERM, and at once on a second. */
export async function runUntilSignal(running: Running): Promise<void> {
  const signals = ["SIGINT", "SIGTERM"] as const;
  await new Promise((resolve) => {
    for (const signal of signals) process.once(signal, resolve);
  });
  for (const signal of signals) process.removeAllListeners(signal);
  await running.stop();
}
