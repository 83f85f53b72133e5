import type { KubeObject } from "../../schemas/external/object.ts";
import { numberAt, objectsAt, textAt, valueAt } from "../base/json.ts";
import type { KubeApi } from "../kube/client.ts";
import { DEPLOYMENT, NETWORK_POLICY } from "../kube/resource-types.ts";
import { listAll } from "../kube/watch.ts";
import { CERTIFICATE_PATH, componentsOf, CONTAINER_NAME, SECRETS_PATH, SHARD_DEPLOYMENT } from "./pods.ts";
import { DEFAULT_INSTALLATION, type Installation, INSTALLED_NAME, INSTALLED_SELECTOR } from "./settings.ts";

/**
 * Reads the installed settings from the live objects, so that it works for any version or tool that applied
 * them.
 */
export async function readInstallation(api: KubeApi, namespace: string): Promise<Installation | undefined> {
  const { objects } = await listAll(api, { type: DEPLOYMENT, namespace, labelSelector: INSTALLED_SELECTOR });
  const controller = objects.find(({ metadata }) => metadata.name === INSTALLED_NAME);
  if (!controller) return undefined;
  const shards = objects.filter(({ metadata }) => SHARD_DEPLOYMENT.test(metadata.name));
  const policy = await api.get(NETWORK_POLICY, { namespace, name: INSTALLED_NAME });
  const mounts = secretMountsOf(controller);
  const withoutArgs: Installation = {
    ...DEFAULT_INSTALLATION,
    namespace,
    image: textAt(containerOf(controller), "image") ?? "",
    // A Deployment that is temporarily scaled to 0 should not be reinstalled with 0 replicas.
    replicas: numberAt(controller, "spec", "replicas") || DEFAULT_INSTALLATION.replicas,
    shards: shards.length,
    extensionSecret: mounts.get(CERTIFICATE_PATH),
    mountedSecrets: [...mounts].flatMap(([path, name]) => (path === `${SECRETS_PATH}/${name}` ? [name] : [])),
    consumerNamespaces: objectsAt(policy, "spec", "ingress")
      .flatMap((rule) => objectsAt(rule, "from"))
      .flatMap(
        (peer) => textAt(peer, "namespaceSelector", "matchLabels", "kubernetes.io/metadata.name") ?? [],
      ),
  };
  const addedArgs = (deployment: KubeObject | undefined): string[] => {
    const own = componentsOf(withoutArgs).find(
      ({ deploymentName }) => deploymentName === deployment?.metadata.name,
    );
    const args = (valueAt(containerOf(deployment), "args") ?? []) as string[];
    return args.filter((arg, index) => !own?.args.includes(arg) || args.indexOf(arg) < index);
  };
  return { ...withoutArgs, controllerArgs: addedArgs(controller), shardArgs: addedArgs(shards[0]) };
}

function containerOf(deployment: KubeObject | undefined): unknown {
  return objectsAt(deployment, "spec", "template", "spec", "containers").find(
    ({ name }) => name === CONTAINER_NAME,
  );
}

/** Maps each mount path to the name of the Secret that is mounted there. */
function secretMountsOf(deployment: KubeObject): Map<string, string> {
  const volumes = objectsAt(deployment, "spec", "template", "spec", "volumes");
  return new Map(
    objectsAt(containerOf(deployment), "volumeMounts").flatMap((mount): [string, string][] => {
      const secret = textAt(
        volumes.find(({ name }) => name === mount.name),
        "secret",
        "secretName",
      );
      return secret ? [[textAt(mount, "mountPath") ?? "", secret]] : [];
    }),
  );
}
