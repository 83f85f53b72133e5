import { type Command, InvalidArgumentError, Option } from "commander";
import type { SourceSettings } from "../../controller/bundle/server.ts";
import type { Running } from "../../controller/manager/manager.ts";
import { durationMs } from "../../schemas/api/duration.ts";
import type { Failure } from "../../src/base/failure.ts";
import type { ListenAddress } from "../../src/net/server.ts";
import {
  durationArgument,
  type LimitFlags,
  limitOption,
  ListOption,
  sizeArgument,
  urlArgument,
} from "./arguments.ts";
import { UsageError } from "./usage-error.ts";

export interface ServingFlags
  extends
    Pick<SourceSettings, "storageDir" | "storageLimit" | "artifactAddr" | "artifactUrl" | "allowLinkLocal">,
    LimitFlags {
  retention: string;
  webhookAddr?: ListenAddress;
  webhookTokenFile?: string;
  allowRegistry?: string[];
  requireVerification?: boolean;
  cloudIdentityNamespace?: string[];
  logLevel: string;
}

export function sourceSettings(flags: ServingFlags): SourceSettings {
  const { webhookAddr: address, webhookTokenFile: tokenFile } = flags;
  if (!address !== !tokenFile)
    throw new UsageError("--webhook-addr and --webhook-token-file must be given together");
  const split = (values: string[] = []): string[] =>
    values.flatMap((value) => value.split(",")).map((value) => value.trim());
  return {
    ...flags,
    limits: flags.limit,
    retentionMs: durationMs(flags.retention),
    webhook: address && tokenFile ? { address, tokenFile } : undefined,
    policy: {
      allowedRegistries: split(flags.allowRegistry),
      requireVerification: flags.requireVerification ?? false,
      cloudIdentityNamespaces: split(flags.cloudIdentityNamespace),
    },
  };
}

export function addServingOptions(command: Command): Command {
  return command
    .option("--storage-dir <dir>", "the folder in which artifacts are cached (default: a temporary folder)")
    .addOption(
      new Option("--storage-limit <size>", "the maximum size of the artifact cache")
        .argParser(sizeArgument)
        .default(2 * 1024 ** 3, "2Gi"),
    )
    .option(
      "--retention <duration>",
      "how long an artifact is still served after a new revision replaces it",
      durationArgument,
      "5m",
    )
    .addOption(
      new Option("--artifact-addr <host:port>", "the address on which the artifact server listens")
        .argParser(addressArgument)
        .default({ host: "127.0.0.1", port: 9090 }, "127.0.0.1:9090"),
    )
    .option("--artifact-url <url>", "the URL at which consumers reach the artifact server", urlArgument)
    .addOption(
      new Option("--log-level <level>", "the lowest level of messages to log")
        .choices(["debug", "info", "warn", "error"])
        .default("info"),
    )
    .addOption(limitOption())
    .option(
      "--webhook-addr <host:port>",
      "listen on this address for webhooks with which registries and pipelines announce a push",
      addressArgument,
    )
    .option("--webhook-token-file <file>", "a file with the token that webhook requests must send")
    .optionsGroup("What Bundles may do:")
    .addOption(
      new ListOption(
        "--allow-registry <prefix>",
        "allow Bundles to pull only from this host, *.domain or repository prefix",
      ),
    )
    .option("--require-verification", "reject Bundles that have no spec.verify")
    .addOption(
      new ListOption(
        "--cloud-identity-namespace <name>",
        "allow Bundles in this namespace to use the controller's cloud identity through spec.provider",
      ),
    )
    .option("--allow-link-local", "allow connections to link-local addresses");
}

export function addressArgument(text: string): ListenAddress {
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]*)):(\d{1,5})$/.exec(text) ?? [];
  if (port === undefined || Number(port) > 65_535)
    throw new InvalidArgumentError("Write it as HOST:PORT, or :PORT for every interface.");
  return { host: bracketed ?? plain ?? "", port: Number(port) };
}

/** Shuts down gracefully on the first SIGINT or SIGTERM, and immediately on a second. */
export async function runUntilSignal(running: Running): Promise<void> {
  const signals = ["SIGINT", "SIGTERM"] as const;
  const failure = await new Promise<Failure | undefined>((resolve) => {
    for (const signal of signals) process.once(signal, () => resolve(undefined));
    void running.failed?.then(resolve);
  });
  for (const signal of signals) process.removeAllListeners(signal);
  await running.stop();
  if (failure) throw failure;
}
