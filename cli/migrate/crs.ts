import { join } from "node:path";
import type { Command } from "commander";
import type { KubeObject } from "../../schemas/external/object.ts";
import type { FileTree } from "../../schemas/file-tree.ts";
import { writeToFolder } from "../../src/archive/destination.ts";
import { Failure } from "../../src/base/failure.ts";
import { objectsAt, textAt } from "../../src/base/json.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import { CONFIG_MAP, SECRET } from "../../src/kube/resource-types.ts";
import { writeYaml } from "../../src/manifest/yaml/write.ts";
import {
  ADDONS_GROUP,
  FIRST_TAG,
  migrateResourceSet,
  type Migration,
  RESOURCE_SET_KIND,
} from "../../src/migrate/resource-sets.ts";
import { type OutputFlags, outputOption, printResult, printWarning } from "../output/print.ts";
import { addSourceOptions, readSources, registryArgument, type SourceFlags } from "./sources.ts";

interface Flags extends SourceFlags, OutputFlags {
  registry: string;
  includeSecrets?: boolean;
  force?: boolean;
}

const RESOURCES_FILE = "resources.yaml";

export function define(command: Command): void {
  command
    .description(
      "Convert ClusterResourceSets to bundle folders, Bundles and BundleSets that adopt the installed objects. This command changes nothing in any cluster.",
    )
    .argument("<dir>", "the folder to write the bundles and resources to")
    .requiredOption(
      "--registry <prefix>",
      "the registry prefix to which the bundles will be pushed, such as oci://registry.example/addons",
      registryArgument,
    )
    .option(
      "--include-secrets",
      "also write the content of Secrets into the bundles, where anyone who can pull them can read it",
    )
    .option("--force", "replace the folder even if it contains other files")
    .addOption(outputOption());
  addSourceOptions(command).action(async (dir: string, flags: Flags) => {
    const { resources: sets, origin } = await readSources(ADDONS_GROUP, RESOURCE_SET_KIND, flags);
    const objects = Array.isArray(origin) ? origin : await referencedBy(sets, origin);
    // Only clusterctl's templates have placeholders in the names of objects.
    const isTemplate = objects.some(({ metadata }) =>
      `${metadata.namespace ?? ""}${metadata.name}`.includes("${"),
    );
    const options = {
      registry: flags.registry,
      includeSecrets: flags.includeSecrets ?? false,
      isTemplate,
      limits: flags.limit,
    };
    const all = sets.map((set) => migrateResourceSet(set, objects, options));
    for (const { source, notes } of all) for (const note of notes) printWarning(`${source.name}: ${note}`);
    const migrations = all.filter(({ files }) => files.size > 0);
    assertUsable(migrations);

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

async function referencedBy(sets: KubeObject[], api: KubeApi): Promise<KubeObject[]> {
  const reads = sets.flatMap((set) =>
    objectsAt(set, "spec", "resources").map((reference) =>
      api.get(reference.kind === SECRET.kind ? SECRET : CONFIG_MAP, {
        namespace: set.metadata.namespace,
        name: textAt(reference, "name") ?? "",
      }),
    ),
  );
  return (await Promise.all(reads)).filter((object) => object !== undefined);
}

function assertUsable(migrations: Migration[]): void {
  if (migrations.length === 0)
    throw new Failure("InvalidSpec", "nothing is left to migrate; see the warnings");
  const duplicate = migrations.find(
    ({ name }, index) => migrations.findIndex((other) => other.name === name) !== index,
  );
  if (duplicate)
    throw new Failure(
      "InvalidSpec",
      `two ${RESOURCE_SET_KIND}s would both become ${duplicate.name}; rename one, or migrate one namespace at a time with -n`,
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
      why: "Review what the adoption would change. Manual edits in the clusters will be reverted.",
      commands: [`bundle plan -f ${resources}`],
    },
    {
      why: "Adopt the objects, wait until every cluster is healthy, and check that the number of matched clusters is what you expect.",
      commands: [
        `kubectl apply -f ${resources}`,
        ...migrations.flatMap((each) => [
          `kubectl wait --for=condition=Ready --timeout=30m bundleset/${each.name}${scope(each)}`,
          `kubectl get bundleset/${each.name}${scope(each)}`,
        ]),
      ],
    },
    {
      why: "After that, and after you have resolved all warnings, remove the ClusterResourceSets, also from your templates. Their ConfigMaps and Secrets are kept.",
      commands: migrations.map(
        (each) =>
          `kubectl delete --cascade=orphan clusterresourceset ${quoted(each.source.name)}${scope(each)}`,
      ),
    },
  ];
}

/** Quotes text as a single word for a shell. */
function quoted(text: string): string {
  return /^[\w./:@-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}
