import { join, resolve } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { installationObjects, namespaceObject } from "../controller/installation/objects.ts";
import { componentsOf } from "../controller/installation/pods.ts";
import { establish, installController, refuseSecondInstallation } from "../controller/installation/setup.ts";
import { COMPONENTS_FILE, PROVIDER_FOLDER, providerFiles } from "../controller/installation/provider.ts";
import {
  DEFAULT_INSTALLATION,
  DEFAULT_NAMESPACE,
  type Installation,
  INSTALLED_NAME,
} from "../controller/installation/settings.ts";
import { RESOURCES, toCrd } from "../schemas/crd.ts";
import type { KubeObject } from "../schemas/object.ts";
import { NamespaceName } from "../schemas/resource.ts";
import { writeFileAtomically } from "../src/disk.ts";
import { writeYaml } from "../src/manifest/write.ts";
import { collect, nameArgument } from "./shared/arguments.ts";
import { addClusterOptions, type ClusterFlags, connectToCluster } from "./shared/cluster.ts";
import { Misuse } from "./shared/misuse.ts";
import { type OutputFlags, outputOption, printNote, printResult } from "./shared/output.ts";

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
}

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
    .addOption(outputOption());
  addClusterOptions(command, `where the controller runs (default: ${DEFAULT_NAMESPACE})`).action(
    async (flags: Flags): Promise<void> => {
      const installation = installationOf(flags);
      if (installation) await checkPodArguments(installation);
      const crds = RESOURCES.map(toCrd);
      const items = installation
        ? [...crds, namespaceObject(installation.namespace), ...installationObjects(installation)]
        : crds;
      if (flags.providerDir !== undefined)
        return writeProvider(flags, resolve(flags.providerDir, PROVIDER_FOLDER), items);
      if (flags.export) {
        printResult(flags, { apiVersion: "v1", kind: "List", items }, () => writeYaml(items));
        return;
      }

      const { api } = await connectToCluster(flags);
      if (installation) await refuseSecondInstallation(api, installation.namespace);
      await Promise.all(crds.map((crd) => establish(api, crd)));
      for (const { kind, name } of installation ? await installController(api, installation) : [])
        printNote(`${kind} ${name} is removed; its deployments pass to the others`);
      const installed = items.map(({ kind, metadata: { name } }) => ({ kind, name }));
      printResult(flags, { installed }, () =>
        installed.map(({ kind, name }) => `${kind} ${name} is installed`).join("\n"),
      );
      if (installation)
        printNote(
          `to wait for its pods: kubectl rollout status -n ${installation.namespace} deployment/${INSTALLED_NAME}`,
        );
    },
  );
}

function countArgument(least: number): (text: string) => number {
  return (text) => {
    if (!/^\d\d?$/.test(text) || Number(text) < least)
      throw new InvalidArgumentError(`Give a number from ${least} to 99.`);
    return Number(text);
  };
}

function installationOf(flags: Flags): Installation | undefined {
  const { image, replicas, shards, extensionSecret, namespace = DEFAULT_NAMESPACE } = flags;
  if (!NamespaceName.safeParse(namespace).success)
    throw new Misuse(`"${namespace}" cannot be a namespace's name`);
  if (flags.crdsOnly) return undefined;
  if (!image)
    throw new Misuse("no image is published; build the Dockerfile and give --image, or use --crds-only");
  if (flags.shardArg && shards === 0) throw new Misuse("--shard-arg needs --shards");
  return {
    namespace,
    image,
    replicas,
    shards,
    extensionSecret,
    consumerNamespaces: flags.consumerNamespace ?? [],
    mountedSecrets: flags.mountSecret ?? [],
    controllerArgs: flags.controllerArg ?? [],
    shardArgs: flags.shardArg ?? [],
  };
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
    import("./shared/roles.ts"),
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
