import { type Command, Option } from "commander";
import type { FileTree } from "../schemas/file-tree.ts";
import { loadOwnAccess } from "../src/kube/own-access.ts";
import { writeYaml } from "../src/manifest/write.ts";
import { render, type Rendering } from "../src/render/render.ts";
import { addSourceOptions, loadBundle, SOURCE_HELP, type SourceFlags } from "./shared/bundle-source.ts";
import { addClusterOptions, type ClusterFlags } from "./shared/cluster.ts";
import { Misuse } from "./shared/misuse.ts";
import { type OutputFlags, outputOption, printResult, printWarning } from "./shared/output.ts";
import { addRenderOptions, type RenderFlags, renderInputs } from "./shared/render-inputs.ts";

interface Flags extends SourceFlags, RenderFlags, OutputFlags, ClusterFlags {
  cluster?: string;
  bundleset?: string;
  bundle?: string;
}

const NO_FILES: FileTree = new Map();

type Result = Pick<Rendering, "objects" | "warnings">;

export function define(command: Command): void {
  command
    .argument("[source]", SOURCE_HELP)
    .addOption(outputOption(["yaml", "json"]))
    .option("--cluster <name>", "take the built-in variables from this Cluster")
    .addOption(
      new Option(
        "--bundleset <name>",
        "with --cluster, take all inputs from this BundleSet, and the bundle too unless a source is given",
      ).conflicts(["set", "setFile", "part", "path", "substitution"]),
    )
    .option("--bundle <name>", "the set's Bundle that the source stands in for, if it has several");
  addSourceOptions(addClusterOptions(addRenderOptions(command), "the Cluster's namespace")).action(
    async (source: string | undefined, flags: Flags) => {
      const { cluster, bundleset, bundle, kubeconfig, context, namespace } = flags;
      if (!cluster && (bundleset ?? kubeconfig ?? context ?? namespace))
        throw new Misuse("--bundleset, --kubeconfig, --context and -n go with --cluster");
      if (bundle && !(bundleset && source)) throw new Misuse("--bundle goes with --bundleset and a source");
      if (!source && !bundleset) throw new Misuse("give a source, or --cluster with --bundleset");
      const tree = source === undefined ? undefined : await loadBundle(source, flags);
      const { objects, warnings } = cluster
        ? await renderFor(cluster, tree, flags)
        : await render(tree ?? NO_FILES, await renderInputs(flags), flags.limit);
      warnings.forEach(printWarning);
      printResult(flags, { apiVersion: "v1", kind: "List", items: objects }, () => writeYaml(objects));
    },
  );
}

async function renderFor(cluster: string, tree: FileTree | undefined, flags: Flags): Promise<Result> {
  const [{ withWorkbench }, { builtInsOfCluster, renderForCluster }] = await Promise.all([
    import("../controller/workbench.ts"),
    import("../controller/plan.ts"),
  ]);
  const access = await loadOwnAccess(flags);
  const { namespace = access.namespace, bundleset: set, bundle, limit: limits, allowLinkLocal } = flags;
  const candidate = set && tree ? { tree, bundle } : undefined;
  return withWorkbench({ access, namespace, set, candidate, limits, allowLinkLocal }, async (bench) => {
    if (bench.sets[0]) return renderForCluster(bench, bench.sets[0], cluster);
    const builtIns = await builtInsOfCluster(bench, namespace, cluster);
    return render(tree ?? NO_FILES, { ...(await renderInputs(flags)), builtIns }, limits);
  });
}
