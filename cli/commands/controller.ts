import { setFlagsFromString } from "node:v8";
import { type Command, Option } from "commander";
import { ROLES, startController } from "../../controller/manager/manager.ts";
import { createLog } from "../../controller/runtime/log.ts";
import { durationMs } from "../../schemas/api/duration.ts";
import { DEFAULT_LEASE_NAMESPACE } from "../../schemas/api/lifecycle.ts";
import { NamespaceName } from "../../schemas/api/resource.ts";
import { loadKubeconfig } from "../../src/kube/config/load.ts";
import type { ListenAddress } from "../../src/net/server.ts";
import { durationArgument, ListOption, nameArgument } from "../flags/arguments.ts";
import { addClusterOptions, type ClusterFlags } from "../flags/cluster.ts";
import { applyConfigFile } from "../flags/config-file.ts";
import { roleOf, shardArgument } from "../flags/roles.ts";
import {
  addressArgument,
  addServingOptions,
  runUntilSignal,
  type ServingFlags,
  sourceSettings,
} from "../flags/serving.ts";
import { UsageError } from "../flags/usage-error.ts";

interface Flags extends ClusterFlags, ServingFlags {
  extensionAddr?: ListenAddress;
  extensionCertDir?: string;
  nodeLeaseNamespace: string;
  metricsAddr?: ListenAddress;
  config?: string;
  notifyJson?: string[];
  notifySlack?: string[];
  leaderElect?: boolean;
  leaderElectNamespace?: string;
  leaderElectLeaseDuration: string;
}

export function define(command: Command): void {
  command.description(
    "Run the controller, which reconciles Bundles, BundleDeployments and BundleSets, and serves artifacts.",
  );
  addServingOptions(addClusterOptions(command, "watch only this namespace (default: all)"))
    .optionsGroup("Operations:")
    .option(
      "--config <file>",
      "read settings from a ControllerConfig file, whose keys are these flags in camelCase; flags override the file",
    )
    .addOption(
      new ListOption("--notify-json <file>", "post failures and recoveries as JSON to the URL in this file"),
    )
    .addOption(
      new ListOption(
        "--notify-slack <file>",
        "post failures and recoveries to the Slack webhook URL in this file",
      ),
    )
    .option(
      "--metrics-addr <host:port>",
      "serve /metrics, /healthz and /readyz on this address",
      addressArgument,
    )
    .option(
      "--leader-elect",
      "enable leader election: reconcile only while this replica holds the Lease of its role or shard",
    )
    .option(
      "--leader-elect-namespace <name>",
      "the namespace of the leader election Lease (default: -n, or else the controller's own namespace)",
      nameArgument(NamespaceName),
    )
    .option(
      "--leader-elect-lease-duration <duration>",
      "how long standby replicas wait before they replace a leader that has stopped renewing its Lease",
      durationArgument,
      "15s",
    )
    .optionsGroup("Splitting the work:")
    .addOption(
      new Option(
        "--role <role>",
        "what to reconcile: only Bundles (source), everything except Bundles (applier), or all",
      )
        .choices(ROLES)
        .default("all"),
    )
    .option(
      "--shard <name>",
      "run as this shard: reconcile only the deployments whose kubebundle.dev/shard label has this value",
      shardArgument,
    )
    .addOption(
      new ListOption(
        "--shards <name>",
        "a shard over which BundleSets distribute their deployments",
        (text) => text.split(",").map(shardArgument),
      ),
    )
    .optionsGroup("Cluster lifecycle:")
    .option(
      "--extension-addr <host:port>",
      "serve Cluster API's Runtime SDK hooks over HTTPS on this address",
      addressArgument,
    )
    .option(
      "--extension-cert-dir <dir>",
      "the folder with tls.crt and tls.key for --extension-addr; they are reloaded when they change",
    )
    .option(
      "--node-lease-namespace <name>",
      "the namespace of the node maintenance Leases in workload clusters",
      nameArgument(NamespaceName),
      DEFAULT_LEASE_NAMESPACE,
    )
    .action(async ({ config }: Flags) => {
      if (config !== undefined) await applyConfigFile(command, config);
      const flags = command.opts<Flags>();
      const { extensionAddr: address, extensionCertDir: certDir } = flags;
      if (!address !== !certDir)
        throw new UsageError("--extension-addr and --extension-cert-dir must be given together");
      const extension = address && certDir ? { address, certDir } : undefined;
      const leaseMs = durationMs(flags.leaderElectLeaseDuration);
      if (leaseMs < 1000 || leaseMs > 3_600_000)
        throw new UsageError("--leader-elect-lease-duration must be between 1s and 1h");
      const source = sourceSettings(flags);
      const role = roleOf(command);
      // By default, V8 lets garbage grow to three times the live heap. This limits it to the size of the live
      // heap; a much lower limit causes constant garbage collection even when the fleet is idle.
      setFlagsFromString("--heap-growing-percent=100");
      const clusterConfig = await loadKubeconfig(flags);
      const settings = {
        metricsAddr: flags.metricsAddr,
        recipients: [
          ...(flags.notifyJson ?? []).map((urlFile) => ({ format: "json" as const, urlFile })),
          ...(flags.notifySlack ?? []).map((urlFile) => ({ format: "slack" as const, urlFile })),
        ],
        isElected: flags.leaderElect ?? false,
        leases: {
          namespace: flags.leaderElectNamespace ?? flags.namespace ?? clusterConfig.namespace,
          leaseMs,
        },
        ...source,
        ...role,
        namespace: flags.namespace,
        extension,
        nodeLeaseNamespace: flags.nodeLeaseNamespace,
      };
      await runUntilSignal(await startController(clusterConfig, settings, createLog(flags.logLevel)));
    });
}
