import type { Command } from "commander";
import { planSet, type SetPlan } from "../controller/plan.ts";
import { ResourceFile } from "../controller/resource-file.ts";
import { withWorkbench } from "../controller/workbench.ts";
import { listSome, plural } from "../src/failure.ts";
import { loadOwnAccess } from "../src/kube/own-access.ts";
import { addSourceOptions, loadBundle, type SourceFlags } from "./shared/bundle-source.ts";
import { formatObjectChange } from "./shared/changes.ts";
import { addClusterOptions, type ClusterFlags } from "./shared/cluster.ts";
import { readFileArgument } from "./shared/input.ts";
import { Misuse } from "./shared/misuse.ts";
import { type OutputFlags, outputOption, printResult, printWarning } from "./shared/output.ts";

interface Flags extends ClusterFlags, SourceFlags, OutputFlags {
  filename?: string;
  bundle?: string;
}

const VERBS = {
  changed: "would change",
  unchanged: "would not change",
  skipped: "would be passed over",
  failed: "would fail",
};

export function define(command: Command): void {
  command
    .description(
      "Show which clusters a changed BundleSet or a candidate bundle would change, and how. It writes nothing, and exits with 1 if any would change or fail.",
    )
    .argument("[set]", "a BundleSet (default: those that the file concerns)")
    .argument("[candidate]", "a folder, a file or a REF to try in place of what the set's Bundle holds")
    .option(
      "-f, --filename <file>",
      "BundleSets, Bundles, Secrets and ConfigMaps to try in place of those in the cluster",
    )
    .option("--bundle <name>", "the Bundle that the candidate is for, if the set has several")
    .addOption(outputOption());
  addSourceOptions(addClusterOptions(command, "the sets' namespace")).action(
    async (set: string | undefined, source: string | undefined, flags: Flags) => {
      const { filename, limit: limits } = flags;
      if (!set && !filename) throw new Misuse("name a BundleSet, or give a file with -f");
      if (flags.bundle && !source) throw new Misuse("--bundle needs a candidate");
      const access = await loadOwnAccess(flags);
      const fallback = flags.namespace ?? access.namespace;
      const file =
        filename === undefined
          ? undefined
          : new ResourceFile(filename, await readFileArgument(filename, limits), fallback, limits);
      const namespace = flags.namespace ?? file?.namespaces[0] ?? fallback;
      const candidate =
        source === undefined ? undefined : { tree: await loadBundle(source, flags), bundle: flags.bundle };
      const options = {
        access,
        namespace,
        set: set?.replace(/^(bundle)?sets?\//i, ""),
        file,
        candidate,
        limits,
        allowLinkLocal: flags.allowLinkLocal,
      };
      const sets = await withWorkbench(options, (bench) =>
        Promise.all(bench.sets.map((subject) => planSet(bench, subject))),
      );
      file?.describeLeftovers("plan").forEach(printWarning);

      const differs = sets.some(({ groups }) =>
        groups.some(({ outcome }) => outcome === "changed" || outcome === "failed"),
      );
      printResult(flags, { differs, sets }, () => sets.map(formatPlan).join("\n\n"));
      if (differs) process.exitCode = 1;
    },
  );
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
