import { join, resolve } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { RESOURCES, toCrd } from "../../schemas/api/crd.ts";
import { NamespaceName } from "../../schemas/api/resource.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import { writeFileAtomically } from "../../src/base/disk.ts";
import { COMPONENTS_FILE, PROVIDER_FOLDER, providerFiles } from "../../src/install/clusterctl.ts";
import {
  assertNoOtherInstallation,
  assertSchemaIsNotOlder,
  installController,
  installCrd,
} from "../../src/install/install.ts";
import { installationObjects, namespaceObject } from "../../src/install/manifests.ts";
import { componentsOf } from "../../src/install/pods.ts";
import { readInstallation } from "../../src/install/previous.ts";
import { type SettingChange, settingChanges, withSettings } from "../../src/install/setting-changes.ts";
import {
  DEFAULT_INSTALLATION,
  DEFAULT_NAMESPACE,
  type Installation,
  INSTALLED_NAME,
} from "../../src/install/settings.ts";
import { writeYaml } from "../../src/manifest/yaml/write.ts";
import { collect, nameArgument } from "../flags/arguments.ts";
import { addClusterOptions, type ClusterFlags, connectToCluster } from "../flags/cluster.ts";
import { UsageError } from "../flags/usage-error.ts";
import { type OutputFlags, outputOption, printNote, printResult } from "../output/print.ts";

interface Flags extends ClusterFlags, OutputFlags {
  crdsOnly?: boolean;
  export?: boolean;
  image?: string;
  replicas: number;
  consumerNamespace?: string[];
  extensionSecret?: string;
  controllerArg?: string[];
  shards: number;
  shardArg?: string[];
  mountSecret?: string[];
  providerDir?: string;
  reuseFlags?: boolean;
  resetFlags?: boolean;
  force?: boolean;
}

const NO_IMAGE = "no image is published; build the Dockerfile and pass --image, or use --crds-only";

export function define(command: Command): void {
  const controllerOption = (flags: string, help: string): Option =>
    new Option(flags, help).conflicts("crdsOnly");
  command
    .option("--crds-only", "install only the CRDs; run the controller yourself with `bundle controller`")
    .option("--export", "print the manifests instead of applying them")
    .addOption(
      controllerOption(
        "--provider-dir <dir>",
        "write the manifests to this folder as a clusterctl add-on provider, instead of applying them",
      ).conflicts("export"),
    )
    .addOption(
      controllerOption("--image <image>", "the controller's image, which you build from the Dockerfile"),
    )
    .addOption(
      controllerOption("--replicas <count>", "the number of replicas of the controller, and of each shard")
        .argParser(countArgument(1))
        .default(DEFAULT_INSTALLATION.replicas),
    )
    .addOption(
      controllerOption(
        "--shards <count>",
        "the number of shards: additional Deployments that share the work of applying",
      )
        .argParser(countArgument(0))
        .default(DEFAULT_INSTALLATION.shards),
    )
    .addOption(
      controllerOption(
        "--consumer-namespace <name>",
        "allow pods in this namespace to download artifacts (repeatable)",
      ).argParser((text, previous?: string[]) => collect(nameArgument(NamespaceName)(text), previous)),
    )
    .addOption(
      controllerOption(
        "--extension-secret <name>",
        "enable Cluster API's Runtime SDK hooks, and serve them with this TLS Secret",
      ).argParser(nameArgument()),
    )
    .addOption(
      controllerOption(
        "--controller-arg <flag>",
        "pass this flag to `bundle controller` (repeatable)",
      ).argParser(collect),
    )
    .addOption(
      controllerOption("--shard-arg <flag>", "pass this flag to each shard (repeatable)").argParser(collect),
    )
    .addOption(
      controllerOption(
        "--mount-secret <name>",
        "mount this Secret at /secrets/NAME, for use by a flag that takes a file (repeatable)",
      ).argParser((text, previous?: string[]) => collect(nameArgument()(text), previous)),
    )
    .addOption(
      controllerOption(
        "--reuse-flags",
        "keep the installed value of every setting that is not given; this is the default if --image is the only setting given",
      ),
    )
    .addOption(
      controllerOption(
        "--reset-flags",
        "use the default for every setting that is not given, even if --image is the only setting given",
      ).conflicts("reuseFlags"),
    )
    .option("--force", "replace the CRDs even if the installed CRDs have a newer schema")
    .addOption(outputOption());
  addClusterOptions(
    command,
    `the namespace to install the controller in (default: ${DEFAULT_NAMESPACE})`,
  ).action((flags: Flags) => install(flags, givenSettings(flags, command)));
}

async function install(flags: Flags, given: Partial<Installation>): Promise<void> {
  const { namespace = DEFAULT_NAMESPACE } = flags;
  if (!NamespaceName.safeParse(namespace).success)
    throw new UsageError(`"${namespace}" is not a valid namespace name`);
  if (!flags.crdsOnly && !flags.image && !flags.reuseFlags) throw new UsageError(NO_IMAGE);
  const isOffline = flags.export === true || flags.providerDir !== undefined;
  const api = isOffline && !flags.reuseFlags ? undefined : (await connectToCluster(flags)).api;
  if (api && !flags.crdsOnly) await assertNoOtherInstallation(api, namespace);
  const previous = api && !flags.crdsOnly ? await readInstallation(api, namespace) : undefined;
  const isReused =
    flags.reuseFlags ?? (!flags.resetFlags && Object.keys(given).every((field) => field === "image"));
  const base = previous && isReused ? previous : { ...DEFAULT_INSTALLATION, namespace };
  const installation = flags.crdsOnly ? undefined : withSettings(base, given);
  if (installation) await checkSettings(installation, flags);

  const crds = RESOURCES.map(toCrd);
  const items = installation
    ? [...crds, namespaceObject(namespace), ...installationObjects(installation)]
    : crds;
  if (api && !isOffline && !flags.force) await assertSchemaIsNotOlder(api, crds);
  const changes = previous && installation ? settingChanges(previous, installation) : [];
  for (const change of changes) printNote(describeChange(change));
  if (flags.providerDir !== undefined)
    return writeProvider(flags, resolve(flags.providerDir, PROVIDER_FOLDER), items);
  if (!api || isOffline) {
    printResult(flags, { apiVersion: "v1", kind: "List", items }, () => writeYaml(items));
    return;
  }

  await Promise.all(crds.map((crd) => installCrd(api, crd)));
  for (const { kind, name } of installation ? await installController(api, installation) : [])
    printNote(`${kind} ${name} is removed; its deployments move to the remaining shards`);
  const installed = items.map(({ kind, metadata: { name } }) => ({ kind, name }));
  printResult(flags, { installed, changes }, () =>
    installed.map(({ kind, name }) => `${kind} ${name} is installed`).join("\n"),
  );
  if (installation)
    printNote(`to wait for its pods: kubectl rollout status -n ${namespace} deployment/${INSTALLED_NAME}`);
}

function describeChange({ flag, before, after }: SettingChange): string {
  if (before === undefined) return `${flag} ${after ?? ""} is added`;
  return after === undefined ? `${flag} ${before} is removed` : `${flag} changes from ${before} to ${after}`;
}

function countArgument(minimum: number): (text: string) => number {
  return (text) => {
    if (!/^\d\d?$/.test(text) || Number(text) < minimum)
      throw new InvalidArgumentError(`It must be a number from ${minimum} to 99.`);
    return Number(text);
  };
}

/** Returns the settings that were given on the command line, without the defaults. */
function givenSettings(flags: Flags, command: Command): Partial<Installation> {
  const count = (name: "replicas" | "shards"): number | undefined =>
    command.getOptionValueSource(name) === "default" ? undefined : flags[name];
  const settings = {
    image: flags.image,
    replicas: count("replicas"),
    shards: count("shards"),
    extensionSecret: flags.extensionSecret,
    consumerNamespaces: flags.consumerNamespace,
    mountedSecrets: flags.mountSecret,
    controllerArgs: flags.controllerArg,
    shardArgs: flags.shardArg,
  };
  return Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined));
}

async function checkSettings(installation: Installation, flags: Flags): Promise<void> {
  if (!installation.image) throw new UsageError(NO_IMAGE);
  if (flags.shardArg && installation.shards === 0) throw new UsageError("--shard-arg needs --shards");
  await checkPodArguments(installation);
}

async function writeProvider(flags: Flags, folder: string, objects: KubeObject[]): Promise<void> {
  for (const [name, text] of Object.entries(providerFiles(objects)))
    await writeFileAtomically(join(folder, name), text);
  const provider = { name: INSTALLED_NAME, type: "AddonProvider", url: join(folder, COMPONENTS_FILE) };
  printResult(flags, { providers: [provider] }, () => writeYaml([{ providers: [provider] }]));
  printNote(`add that to clusterctl.yaml, and run: clusterctl init --addon ${INSTALLED_NAME}`);
}

/**
 * Parses the pods' arguments as the controller would. An invalid flag would otherwise only show as a crashing
 * pod.
 */
async function checkPodArguments(installation: Installation): Promise<void> {
  if (installation.controllerArgs.length + installation.shardArgs.length === 0) return;
  const [controller, { roleOf }] = await Promise.all([
    import("./controller.ts"),
    import("../flags/roles.ts"),
  ]);
  for (const { args } of componentsOf(installation)) {
    const parser = new Command().exitOverride();
    controller.define(parser);
    await parser
      .action(() => void roleOf(parser))
      .parseAsync(
        args.slice(1).map((arg) => arg.replace("$(POD_NAMESPACE)", installation.namespace)),
        { from: "user" },
      );
  }
}
