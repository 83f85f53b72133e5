import { type Command, InvalidArgumentError, Option } from "commander";
import {
  DEFAULT_NAMESPACE,
  installationObjects,
  INSTALLED_NAME,
  namespaceObject,
} from "../controller/installation/objects.ts";
import { RESOURCES, toCrd } from "../schemas/crd.ts";
import type { KubeObject } from "../schemas/object.ts";
import { NamespaceName } from "../schemas/resource.ts";
import { healthOf } from "../src/apply/health.ts";
import { kindNotServed } from "../src/apply/place.ts";
import { Failure } from "../src/failure.ts";
import type { KubeApi } from "../src/kube/api.ts";
import { Discovery } from "../src/kube/discovery.ts";
import { CRD, NAMESPACE } from "../src/kube/types.ts";
import { writeYaml } from "../src/manifest/write.ts";
import { pause } from "../src/waiting.ts";
import { collect, nameArgument } from "./shared/arguments.ts";
import { addClusterOptions, type ClusterFlags, connectToCluster } from "./shared/cluster.ts";
import { Misuse } from "./shared/misuse.ts";
import { type OutputFlags, outputOption, printNote, printResult } from "./shared/output.ts";

const ESTABLISH_TIMEOUT_MS = 60_000;

interface Flags extends ClusterFlags, OutputFlags {
  crdsOnly?: boolean;
  export?: boolean;
  image?: string;
  replicas: number;
  consumerNamespace?: string[];
  extensionSecret?: string;
  controllerArg?: string[];
}

export function define(command: Command): void {
  const ofController = (flags: string, help: string): Option => new Option(flags, help).conflicts("crdsOnly");
  command
    .option("--crds-only", "install the CRDs alone; run the controller with `bundle controller`")
    .option("--export", "print the manifests instead of applying them")
    .addOption(ofController("--image <image>", "the controller's image, built from the Dockerfile"))
    .addOption(ofController("--replicas <count>", "how many pods run it").argParser(countArgument).default(2))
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
    .addOption(outputOption());
  addClusterOptions(command, `where the controller runs (default: ${DEFAULT_NAMESPACE})`).action(
    async (flags: Flags): Promise<void> => {
      const { image, replicas, extensionSecret, namespace = DEFAULT_NAMESPACE } = flags;
      if (!image && !flags.crdsOnly)
        throw new Misuse("no image is published; build the Dockerfile and give --image, or use --crds-only");
      if (!NamespaceName.safeParse(namespace).success)
        throw new Misuse(`"${namespace}" cannot be a namespace's name`);
      const crds = RESOURCES.map(toCrd);
      const home = image ? [namespaceObject(namespace)] : [];
      const rest = image
        ? installationObjects({
            namespace,
            image,
            replicas,
            extensionSecret,
            consumerNamespaces: flags.consumerNamespace ?? [],
            controllerArgs: flags.controllerArg ?? [],
          })
        : [];
      const items = [...crds, ...home, ...rest];
      if (flags.export) {
        printResult(flags, { apiVersion: "v1", kind: "List", items }, () => writeYaml(items));
        return;
      }

      const { api } = await connectToCluster(flags);
      await Promise.all(crds.map((crd) => establish(api, crd)));
      for (const object of home)
        if (!(await api.get(NAMESPACE, object.metadata))) await api.create(NAMESPACE, object);
      const discovery = new Discovery(api, new Map());
      for (const object of rest) {
        const type = await discovery.find(object.apiVersion, object.kind);
        if (!type) throw kindNotServed(object);
        await api.apply(type, object, { fieldManager: "kubebundle", force: true });
      }
      const installed = items.map(({ kind, metadata: { name } }) => ({ kind, name }));
      printResult(flags, { installed }, () =>
        installed.map(({ kind, name }) => `${kind} ${name} is installed`).join("\n"),
      );
      if (image)
        printNote(
          `to wait for its pods: kubectl rollout status -n ${namespace} deployment/${INSTALLED_NAME}`,
        );
    },
  );
}

function countArgument(text: string): number {
  if (!/^[1-9]\d?$/.test(text)) throw new InvalidArgumentError("Give a number from 1 to 99.");
  return Number(text);
}

async function establish(api: KubeApi, crd: KubeObject): Promise<void> {
  const untilMs = Date.now() + ESTABLISH_TIMEOUT_MS;
  let live = await api.apply(CRD, crd, { fieldManager: "kubebundle", force: true });
  for (let health = healthOf(live); health.state !== "current"; health = healthOf(live)) {
    if (health.state === "failed" || Date.now() > untilMs) {
      throw new Failure("HealthCheckFailed", `the CRD ${crd.metadata.name} cannot be used: ${health.why}`);
    }
    await pause(50, undefined);
    live = (await api.get(CRD, crd.metadata)) ?? live;
  }
}
