import { join } from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import type { FileTree } from "../schemas/file-tree.ts";
import type { KubeObject } from "../schemas/object.ts";
import { writeToFolder } from "../src/archive/destination.ts";
import { Failure } from "../src/failure.ts";
import { objectsAt, textAt } from "../src/json.ts";
import { Discovery } from "../src/kube/discovery.ts";
import { CONFIG_MAP, SECRET } from "../src/kube/types.ts";
import { listAll } from "../src/kube/watch.ts";
import { startReading } from "../src/manifest/documents.ts";
import { readObjects } from "../src/manifest/objects.ts";
import { failOnErrors } from "../src/manifest/problem.ts";
import { writeYaml } from "../src/manifest/write.ts";
import {
  ADDONS_GROUP,
  FIRST_TAG,
  isResourceSet,
  migrateResourceSet,
  type Migration,
  RESOURCE_SET_KIND,
} from "../src/migrate/resource-sets.ts";
import { parseReference } from "../src/oci/reference.ts";
import { asArgument, type LimitFlags, limitOption } from "./shared/arguments.ts";
import { addClusterOptions, type ClusterFlags, connectToCluster } from "./shared/cluster.ts";
import { readFileArgument } from "./shared/input.ts";
import { Misuse } from "./shared/misuse.ts";
import { type OutputFlags, outputOption, printResult, printWarning } from "./shared/output.ts";

interface Flags extends ClusterFlags, LimitFlags, OutputFlags {
  filename?: string;
  registry: string;
  includeSecrets?: boolean;
  force?: boolean;
}

const RESOURCES_FILE = "resources.yaml";

export function define(command: Command): void {
  const crs = command
    .command("crs")
    .description(
      "Turn ClusterResourceSets into bundle folders, Bundles and BundleSets that adopt what is installed. It changes no cluster.",
    )
    .argument("<dir>", "the folder to write")
    .requiredOption(
      "--registry <prefix>",
      "where the bundles will be pushed, such as oci://registry.example/addons",
      registryArgument,
    )
    .option("-f, --filename <file>", "read a cluster template or an export, not the management cluster")
    .option("--include-secrets", "write the content of Secrets into the bundles too")
    .option("--force", "replace the folder even if it holds other files")
    .addOption(limitOption())
    .addOption(outputOption());
  addClusterOptions(crs, "the ClusterResourceSets' namespace").action(async (dir: string, flags: Flags) => {
    const objects =
      flags.filename === undefined ? await fromCluster(flags) : await fromFile(flags.filename, flags);
    const options = {
      registry: flags.registry,
      includeSecrets: flags.includeSecrets ?? false,
      limits: flags.limit,
    };
    const all = objects.filter(isResourceSet).map((set) => migrateResourceSet(set, objects, options));
    for (const { source, notes } of all) for (const note of notes) printWarning(`${source.name}: ${note}`);
    const migrations = all.filter(({ files }) => files.size > 0);
    refuseUnusable(migrations, all.length);

    const tree: FileTree = new Map(
      migrations.flatMap(({ name, files }) =>
        [...files].map(([path, file]) => [`bundles/${name}/${path}`, file]),
      ),
    );
    tree.set(RESOURCES_FILE, {
      data: Buffer.from(writeYaml(migrations.flatMap(({ resources }) => resources))),
      executable: false,
    });
    await writeToFolder(dir, tree, flags.force ?? false);
    const steps = stepsFor(dir, migrations);
    const bundles = migrations.map(({ name, url, source, notes }) => ({
      name,
      path: join(dir, "bundles", name),
      url,
      source,
      notes,
    }));
    printResult(flags, { bundles, resources: join(dir, RESOURCES_FILE), steps }, () =>
      steps
        .map(({ why, commands }, index) => [`# ${index + 1}. ${why}`, ...commands].join("\n"))
        .join("\n\n"),
    );
  });
}

function registryArgument(text: string): string {
  const prefix = (text.startsWith("oci://") ? text : `oci://${text}`).replace(/\/+$/, "");
  if (asArgument(() => parseReference(`${prefix}/name`)).kind !== "registry")
    throw new InvalidArgumentError("Write it as oci://HOST/PREFIX.");
  return prefix;
}

async function fromFile(filename: string, flags: Flags): Promise<KubeObject[]> {
  if (flags.kubeconfig ?? flags.context)
    throw new Misuse("-f reads no cluster, so --kubeconfig and --context do not go with it");
  const reading = { ...startReading(flags.limit), keepsPlaceholders: true };
  const objects = readObjects(filename, await readFileArgument(filename, flags.limit), reading).map(
    ({ object }) => object,
  );
  failOnErrors(reading.problems);
  for (const { metadata } of objects) metadata.namespace ||= flags.namespace;
  return objects.filter(
    ({ metadata }) =>
      !flags.namespace || metadata.namespace === flags.namespace || metadata.namespace?.includes("${"),
  );
}

async function fromCluster(flags: Flags): Promise<KubeObject[]> {
  const { api, namespace } = await connectToCluster(flags);
  const type = await new Discovery(api, new Map()).findInGroup(ADDONS_GROUP, RESOURCE_SET_KIND);
  const sets = type ? (await listAll(api, { type, namespace })).objects : [];
  const referenced = await Promise.all(
    sets
      .flatMap((set) => objectsAt(set, "spec", "resources"))
      .map((reference) =>
        api.get(reference.kind === SECRET.kind ? SECRET : CONFIG_MAP, {
          namespace,
          name: textAt(reference, "name") ?? "",
        }),
      ),
  );
  return [...sets, ...referenced.filter((object) => object !== undefined)];
}

function refuseUnusable(migrations: Migration[], found: number): void {
  if (migrations.length === 0)
    throw new Failure(
      "InvalidSpec",
      found > 0
        ? "nothing is left to migrate; see the warnings"
        : `no ${RESOURCE_SET_KIND} was found; check the file, or -n`,
    );
  const twice = migrations.find(
    ({ name }, index) => migrations.findIndex((other) => other.name === name) !== index,
  );
  if (twice)
    throw new Failure(
      "InvalidSpec",
      `two ${RESOURCE_SET_KIND}s would both become ${twice.name}; rename one, or take one namespace at a time with -n`,
    );
}

function stepsFor(dir: string, migrations: Migration[]): { why: string; commands: string[] }[] {
  const resources = quoted(join(dir, RESOURCES_FILE));
  const scope = ({ source: { namespace } }: Migration): string =>
    namespace && !namespace.includes("${") ? ` -n ${quoted(namespace)}` : "";
  return [
    {
      why: "Push the bundles.",
      commands: migrations.map(
        ({ name, url }) => `bundle push ${quoted(join(dir, "bundles", name))} ${url}:${FIRST_TAG}`,
      ),
    },
    {
      why: "See what adopting would change. Edits that were made by hand in the clusters will be undone.",
      commands: [`bundle plan -f ${resources}`],
    },
    {
      why: "Adopt, and wait until every cluster is healthy.",
      commands: [
        `kubectl apply -f ${resources}`,
        ...migrations.map(
          (each) => `kubectl wait --for=condition=Ready --timeout=30m bundleset/${each.name}${scope(each)}`,
        ),
      ],
    },
    {
      why: "Only then, and once any warning is dealt with, remove the old sets, from your templates too. Their ConfigMaps and Secrets stay.",
      commands: migrations.map(
        (each) =>
          `kubectl delete --cascade=orphan clusterresourceset ${quoted(each.source.name)}${scope(each)}`,
      ),
    },
  ];
}

/** One word for a shell. */
function quoted(text: string): string {
  return /^[\w./:@-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}
