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
  command.description("Reconcile Bundles, BundleDeployments and BundleSets, and serve artifacts.");
  addServingOptions(addClusterOptions(command, "watch only this namespace (default: all)"))
    .optionsGroup("Operations:")
    .option("--config <file>", "a ControllerConfig, whose keys are these flags; a flag wins")
    .addOption(new ListOption("--notify-json <file>", "post failures and recoveries to the URL in this file"))
    .addOption(new ListOption("--notify-slack <file>", "the same, for a Slack webhook"))
    .option("--metrics-addr <host:port>", "serve /metrics, /healthz and /readyz here", addressArgument)
    .option("--leader-elect", "reconcile only while this replica holds the Lease of its role or shard")
    .option(
      "--leader-elect-namespace <name>",
      "where that Lease is (default: -n, or else the controller's own)",
      nameArgument(NamespaceName),
    )
    .option(
      "--leader-elect-lease-duration <duration>",
      "how long the others wait for a silent leader",
      durationArgument,
      "15s",
    )
    .optionsGroup("Splitting the work:")
    .addOption(
      new Option("--role <role>", "reconcile only Bundles (source), or all else (applier)")
        .choices(ROLES)
        .default("all"),
    )
    .option(
      "--shard <name>",
      "reconcile only the deployments with this kubebundle.dev/shard label",
      shardArgument,
    )
    .addOption(
      new ListOption("--shards <name>", "have sets spread their deployments over this shard", (text) =>
        text.split(",").map(shardArgument),
      ),
    )
    .optionsGroup("Clusters' life cycle:")
    .option(
      "--extension-addr <host:port>",
      "serve Cluster API's Runtime SDK hooks here, over HTTPS",
      addressArgument,
    )
    .option("--extension-cert-dir <dir>", "its tls.crt and tls.key, which are read again when they change")
    .option(
      "--node-lease-namespace <name>",
      "where workload clusters keep their nodes' maintenance leases",
      nameArgument(NamespaceName),
      DEFAULT_LEASE_NAMESPACE,
    )
    .action(async ({ config }: Flags) => {
      if (config !== undefined) await applyConfigFile(command, config);
      const flags = command.opts<Flags>();
      const { extensionAddr: address, extensionCertDir: certDir } = flags;
      if (!address !== !certDir)
        throw new UsageError("--extension-addr and --extension-cert-dir go together");
      const extension = address && certDir ? { address, certDir } : undefined;
      const leaseMs = durationMs(flags.leaderElectLeaseDuration);
      if (leaseMs < 1000 || leaseMs > 3_600_000)
        throw new UsageError("--leader-elect-lease-duration must be between 1s and 1h");
      const [source, role] = [sourceSettings(flags), roleOf(command)];
      // Left to itself, V8 lets garbage grow to three times what is in use. Much less than once keeps an idle fleet collecting.
      setFlagsFromString("--heap-growing-percent=100");
      const access = await loadKubeconfig(flags);
      const settings = {
        metricsAddr: flags.metricsAddr,
        recipients: [
          ...(flags.notifyJson ?? []).map((urlFile) => ({ format: "json" as const, urlFile })),
          ...(flags.notifySlack ?? []).map((urlFile) => ({ format: "slack" as const, urlFile })),
        ],
        isElected: flags.leaderElect ?? false,
        leases: { namespace: flags.leaderElectNamespace ?? flags.namespace ?? access.namespace, leaseMs },
        ...source,
        ...role,
        namespace: flags.namespace,
        extension,
        nodeLeaseNamespace: flags.nodeLeaseNamespace,
      };
      await runUntilSignal(await startController(access, settings, createLog(flags.logLevel)));
    });
}
