export interface Installation {
  namespace: string;
  image: string;
  /** The number of replicas of the controller, and of each shard. */
  replicas: number;
  shards: number;
  /** The namespaces whose pods may download artifacts. */
  consumerNamespaces: string[];
  /** The name of a TLS Secret. Setting it enables the runtime extension. */
  extensionSecret: string | undefined;
  mountedSecrets: string[];
  controllerArgs: string[];
  shardArgs: string[];
}

/** The name of every installed object, except the Namespace and the shards' Deployments. */
export const INSTALLED_NAME = "kubebundle";
export const DEFAULT_NAMESPACE = "kubebundle-system";
export const INSTALLED_LABELS = { "app.kubernetes.io/name": INSTALLED_NAME };
export const INSTALLED_SELECTOR = Object.entries(INSTALLED_LABELS)
  .map((pair) => pair.join("="))
  .join();
export const PORTS = { artifacts: 9090, metrics: 8080, extension: 9443 };

export const DEFAULT_INSTALLATION: Installation = {
  namespace: DEFAULT_NAMESPACE,
  image: "",
  replicas: 2,
  shards: 0,
  consumerNamespaces: [],
  extensionSecret: undefined,
  mountedSecrets: [],
  controllerArgs: [],
  shardArgs: [],
};

export function labelsOf(component: string): Record<string, string> {
  return { ...INSTALLED_LABELS, "app.kubernetes.io/component": component };
}
