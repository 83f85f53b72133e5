import { type Command, Option } from "commander";
import type { FileTree } from "../../schemas/file-tree.ts";
import { loadKubeconfig } from "../../src/kube/config/load.ts";
import { listApis } from "../../src/kube/discovery.ts";
import { holdsChart } from "../../src/manifest/classify.ts";
import { writeYaml } from "../../src/manifest/yaml/write.ts";
import { render, type Rendering } from "../../src/render/render.ts";
import type { BuiltIns } from "../../src/render/variables/built-ins.ts";
import { collect, versionArgument } from "../flags/arguments.ts";
import { addSourceOptions, loadBundle, SOURCE_HELP, type SourceFlags } from "../flags/bundle-source.ts";
import { addClusterOptions, type ClusterFlags } from "../flags/cluster.ts";
import { addChartOptions, addRenderOptions, readRenderInputs, type RenderFlags } from "../flags/render.ts";
import { UsageError } from "../flags/usage-error.ts";
import { type OutputFlags, outputOption, printResult, printWarning } from "../output/print.ts";

interface Flags extends SourceFlags, RenderFlags, OutputFlags, ClusterFlags {
  cluster?: string;
  bundleset?: string;
  bundle?: string;
  kubeVersion?: string;
  apiVersions?: string[];
  defaultNamespace?: string;
}

const NO_FILES: FileTree = new Map();

type Result = Pick<Rendering, "objects" | "warnings">;

export function define(command: Command): void {
  command
    .argument("[source]", SOURCE_HELP)
    .addOption(outputOption(["yaml", "json"]))
    .addOption(
      new Option("--kube-version <version>", "the Kubernetes version to render for")
        .argParser(versionArgument)
        .conflicts("cluster"),
    )
    .addOption(
      new Option(
        "--api-versions <api>",
        "an API version that the cluster serves; a chart then sees only the listed ones (repeatable)",
      )
        .argParser(collect)
        .conflicts("cluster"),
    )
    .option("--default-namespace <name>", "the Helm release namespace for a chart")
    .option("--cluster <name>", "take the built-in variables from this Cluster")
    .addOption(
      new Option(
        "--bundleset <name>",
        "with --cluster, take all inputs from this BundleSet, including the bundle unless a source is specified",
      ).conflicts([
        "set",
        "setFile",
        "part",
        "path",
        "substitution",
        "values",
        "releaseName",
        "defaultNamespace",
      ]),
    )
    .option("--bundle <name>", "the Bundle that the source replaces, if the set has several");
  addSourceOptions(
    addClusterOptions(addChartOptions(addRenderOptions(command)), "the Cluster's namespace"),
  ).action(async (source: string | undefined, flags: Flags) => {
    const { cluster, bundleset, bundle, kubeconfig, context, namespace } = flags;
    if (!cluster && (bundleset ?? kubeconfig ?? context ?? namespace))
      throw new UsageError("--bundleset, --kubeconfig, --context and -n require --cluster");
    if (bundle && !(bundleset && source)) throw new UsageError("--bundle requires --bundleset and a source");
    if (!source && !bundleset) throw new UsageError("specify a source, or --cluster with --bundleset");
    const tree = source === undefined ? undefined : await loadBundle(source, flags);
    const { objects, warnings } = cluster
      ? await renderFor(cluster, tree, flags)
      : await renderWith(
          tree,
          { KUBERNETES_VERSION: flags.kubeVersion },
          flags.apiVersions?.flatMap((apis) => apis.split(",")),
          flags,
        );
    warnings.forEach(printWarning);
    printResult(flags, { apiVersion: "v1", kind: "List", items: objects }, () => writeYaml(objects));
  });
}

async function renderWith(
  tree: FileTree | undefined,
  builtIns: BuiltIns,
  apis: string[] | undefined,
  flags: Flags,
): Promise<Result> {
  return render(tree ?? NO_FILES, { ...(await readRenderInputs(flags)), builtIns }, flags.limit, {
    namespace: flags.defaultNamespace,
    apis,
  });
}

async function renderFor(cluster: string, tree: FileTree | undefined, flags: Flags): Promise<Result> {
  const [{ withFleetReader }, { builtInsOfCluster, renderForCluster }] = await Promise.all([
    import("../../controller/offline/fleet-reader.ts"),
    import("../../controller/offline/plan.ts"),
  ]);
  const clusterConfig = await loadKubeconfig(flags);
  const {
    namespace = clusterConfig.namespace,
    bundleset: set,
    bundle,
    limit: limits,
    allowLinkLocal,
  } = flags;
  const candidate = set && tree ? { tree, bundle } : undefined;
  return withFleetReader(
    { clusterConfig, namespace, set, candidate, limits, allowLinkLocal },
    async (reader) => {
      if (reader.sets[0]) return renderForCluster(reader, reader.sets[0], cluster);
      const builtIns = await builtInsOfCluster(reader, namespace, cluster);
      const apis =
        tree && holdsChart(tree)
          ? await listApis(await reader.targets.apiOf({ namespace, name: cluster }, reader.signal))
          : undefined;
      return renderWith(tree, builtIns, apis, flags);
    },
  );
}
