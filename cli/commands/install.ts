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
  establish,
  installController,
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

const NO_IMAGE = "no image is published; build the Dockerfile and give --image, or use --crds-only";

export function define(command: Command): void {
  const ofController = (flags: string, help: string): Option => new Option(flags, help).conflicts("crdsOnly");
  command
    .option("--crds-only", "install the CRDs alone; run the controller with `bundle controller`")
    .option("--export", "print the manifests instead of applying them")
    .addOption(
      ofController(
        "--provider-dir <dir>",
        "write them there instead, as a clusterctl add-on provider",
      ).conflicts("export"),
    )
    .addOption(ofController("--image <image>", "the controller's image, built from the Dockerfile"))
    .addOption(
      ofController("--replicas <count>", "how many pods run it")
        .argParser(countArgument(1))
        .default(DEFAULT_INSTALLATION.replicas),
    )
    .addOption(
      ofController("--shards <count>", "how many further Deployments share the applying")
        .argParser(countArgument(0))
        .default(DEFAULT_INSTALLATION.shards),
    )
    .addOption(
      ofController(
        "--consumer-namespace <name>",
        "let this namespace's pods download artifacts (repeatable)",
      ).argParser((text, earlier?: string[]) => collect(nameArgument(NamespaceName)(text), earlier)),
    )
    .addOption(
      ofController("--extension-secret <name>", "serve Cluster API's hooks with this TLS Secret").argParser(
        nameArgument(),
      ),
    )
    .addOption(
      ofController("--controller-arg <flag>", "pass this to `bundle controller` (repeatable)").argParser(
        collect,
      ),
    )
    .addOption(ofController("--shard-arg <flag>", "the same, for the shards (repeatable)").argParser(collect))
    .addOption(
      ofController(
        "--mount-secret <name>",
        "mount this Secret at /secrets/NAME, for a flag that names a file (repeatable)",
      ).argParser((text, earlier?: string[]) => collect(nameArgument()(text), earlier)),
    )
    .addOption(
      ofController(
        "--reuse-flags",
        "keep the installed settings that are not given; the default with --image alone",
      ),
    )
    .addOption(
      ofController("--reset-flags", "keep no installed setting, even with --image alone").conflicts(
        "reuseFlags",
      ),
    )
    .option("--force", "replace CRDs that have a newer schema")
    .addOption(outputOption());
  addClusterOptions(command, `where the controller runs (default: ${DEFAULT_NAMESPACE})`).action(
    (flags: Flags) => install(flags, givenSettings(flags, command)),
  );
}

async function install(flags: Flags, given: Partial<Installation>): Promise<void> {
  const { namespace = DEFAULT_NAMESPACE } = flags;
  if (!NamespaceName.safeParse(namespace).success)
    throw new UsageError(`"${namespace}" cannot be a namespace's name`);
  if (!flags.crdsOnly && !flags.image && !flags.reuseFlags) throw new UsageError(NO_IMAGE);
  const isOffline = flags.export === true || flags.providerDir !== undefined;
  const api = isOffline && !flags.reuseFlags ? undefined : (await connectToCluster(flags)).api;
  if (api && !flags.crdsOnly) await assertNoOtherInstallation(api, namespace);
  const earlier = api && !flags.crdsOnly ? await readInstallation(api, namespace) : undefined;
  const isReused =
    flags.reuseFlags ?? (!flags.resetFlags && Object.keys(given).every((field) => field === "image"));
  const base = earlier && isReused ? earlier : { ...DEFAULT_INSTALLATION, namespace };
  const installation = flags.crdsOnly ? undefined : withSettings(base, given);
  if (installation) await checkSettings(installation, flags);

  const crds = RESOURCES.map(toCrd);
  const items = installation
    ? [...crds, namespaceObject(namespace), ...installationObjects(installation)]
    : crds;
  if (api && !isOffline && !flags.force) await assertSchemaIsNotOlder(api, crds);
  const changes = earlier && installation ? settingChanges(earlier, installation) : [];
  for (const change of changes) printNote(describeChange(change));
  if (flags.providerDir !== undefined)
    return writeProvider(flags, resolve(flags.providerDir, PROVIDER_FOLDER), items);
  if (!api || isOffline) {
    printResult(flags, { apiVersion: "v1", kind: "List", items }, () => writeYaml(items));
    return;
  }

  await Promise.all(crds.map((crd) => establish(api, crd)));
  for (const { kind, name } of installation ? await installController(api, installation) : [])
    printNote(`${kind} ${name} is removed; its deployments pass to the others`);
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

function countArgument(least: number): (text: string) => number {
  return (text) => {
    if (!/^\d\d?$/.test(text) || Number(text) < least)
      throw new InvalidArgumentError(`Give a number from ${least} to 99.`);
    return Number(text);
  };
}

/** Those on the command line, without the defaults. */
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

/** A flag that the controller refuses would otherwise show only as a pod that keeps crashing. */
async function checkPodArguments(installation: Installation): Promise<void> {
  if (installation.controllerArgs.length + installation.shardArgs.length === 0) return;
  const [controller, { roleOf }] = await Promise.all([
    import("./controller.ts"),
    import("../flags/roles.ts"),
  ]);
  for (const { args } of componentsOf(installation)) {
    const trial = new Command().exitOverride();
    controller.define(trial);
    await trial
      .action(() => void roleOf(trial))
      .parseAsync(
        args.slice(1).map((arg) => arg.replace("$(POD_NAMESPACE)", installation.namespace)),
        { from: "user" },
      );
  }
}
