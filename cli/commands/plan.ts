import type { Command } from "commander";
import { withFleetReader } from "../../controller/offline/fleet-reader.ts";
import { planSet, type SetPlan } from "../../controller/offline/plan.ts";
import { ResourceFile } from "../../controller/offline/resource-file.ts";
import { listSome, plural } from "../../src/base/failure.ts";
import { loadKubeconfig } from "../../src/kube/config/load.ts";
import { versionArgument } from "../flags/arguments.ts";
import { addSourceOptions, loadBundle, type SourceFlags } from "../flags/bundle-source.ts";
import { addClusterOptions, type ClusterFlags } from "../flags/cluster.ts";
import { readFileArgument } from "../flags/input.ts";
import { UsageError } from "../flags/usage-error.ts";
import { formatObjectChange } from "../output/diff.ts";
import { type OutputFlags, outputOption, printResult, printWarning } from "../output/print.ts";

interface Flags extends ClusterFlags, SourceFlags, OutputFlags {
  filename?: string;
  bundle?: string;
  kubernetes?: string;
}

const VERBS = {
  changed: "would change",
  unchanged: "would not change",
  skipped: "would be skipped",
  failed: "would fail",
};

export function define(command: Command): void {
  command
    .description(
      "Show which clusters a changed BundleSet or a candidate bundle would change, and how. Writes nothing. Exits with 1 if any cluster would change or fail.",
    )
    .argument("[set]", "the BundleSet to plan (default: the sets that the file affects)")
    .argument("[candidate]", "a folder, a file or a REF to use instead of the content of the set's Bundle")
    .option(
      "-f, --filename <file>",
      "a file of BundleSets, Bundles, Secrets and ConfigMaps to use instead of those in the cluster",
    )
    .option("--bundle <name>", "the Bundle that the candidate replaces, if the set has several")
    .option(
      "--kubernetes <version>",
      "check an upgrade to this Kubernetes version instead, and exit with 0 if every cluster can be upgraded",
      versionArgument,
    )
    .addOption(outputOption());
  addSourceOptions(addClusterOptions(command, "the namespace of the BundleSets")).action(
    async (set: string | undefined, source: string | undefined, flags: Flags) => {
      const { filename, limit: limits, kubernetes: targetVersion } = flags;
      if (!set && !filename && !targetVersion)
        throw new UsageError("specify a BundleSet, a file with -f, or a version with --kubernetes");
      if (flags.bundle && !source) throw new UsageError("--bundle needs a candidate");
      const clusterConfig = await loadKubeconfig(flags);
      const fallback = flags.namespace ?? clusterConfig.namespace;
      const file =
        filename === undefined
          ? undefined
          : new ResourceFile(filename, await readFileArgument(filename, limits), fallback, limits);
      const namespace = flags.namespace ?? file?.namespaces[0] ?? fallback;
      const candidate =
        source === undefined ? undefined : { tree: await loadBundle(source, flags), bundle: flags.bundle };
      const options = {
        clusterConfig: clusterConfig,
        namespace,
        set: set?.replace(/^(bundle)?sets?\//i, ""),
        everySet: targetVersion !== undefined,
        file,
        candidate,
        limits,
        allowLinkLocal: flags.allowLinkLocal,
      };
      const sets = await withFleetReader(options, (reader) =>
        Promise.all(reader.sets.map((subject) => planSet(reader, subject, targetVersion))),
      );
      file?.describeLeftovers("plan").forEach(printWarning);

      if (targetVersion) return printUpgrade(targetVersion, sets, flags);
      const differs = sets.some(({ groups }) =>
        groups.some(({ outcome }) => outcome === "changed" || outcome === "failed"),
      );
      printResult(flags, { differs, sets }, () => sets.map(formatPlan).join("\n\n"));
      if (differs) process.exitCode = 1;
    },
  );
}

function printUpgrade(kubernetes: string, sets: SetPlan[], flags: OutputFlags): void {
  const blockers = new Map<string, string[]>();
  for (const { name, groups } of sets) {
    for (const { clusters, outcome } of groups)
      for (const cluster of clusters)
        blockers.set(cluster, [...(blockers.get(cluster) ?? []), ...(outcome === "failed" ? [name] : [])]);
  }
  const clusters = [...blockers].map(([name, blockedBy]) => ({
    name,
    canUpgrade: blockedBy.length === 0,
    blockedBy,
  }));
  const summary = (can: boolean): string[] => {
    const names = clusters.filter(({ canUpgrade }) => canUpgrade === can).map(({ name }) => name);
    return names.length > 0
      ? [
          `${plural(names.length, "cluster")} ${can ? "can" : "cannot"} be upgraded to ${kubernetes} (${listSome(names, 20)})`,
        ]
      : [];
  };
  printResult(flags, { kubernetes, clusters, sets }, () =>
    [...sets.map(formatPlan), [...summary(true), ...summary(false)].join("\n")].join("\n\n"),
  );
  if (clusters.some(({ canUpgrade }) => !canUpgrade)) process.exitCode = 1;
}

function formatPlan({ name, groups }: SetPlan): string {
  const blocks = groups.map(({ clusters, outcome, message, objects }) =>
    [
      `${name}: ${plural(clusters.length, "cluster")} ${VERBS[outcome]} (${listSome(clusters, 20)})`,
      ...[...(message ? [message] : []), ...objects.map(formatObjectChange)].map((text) =>
        text.replaceAll(/^/gm, "  "),
      ),
    ].join("\n"),
  );
  return blocks.join("\n\n") || `${name}: no Cluster is selected`;
}
