export interface Installation {
  namespace: string;
  image: string;
  /** Of the controller, and of each shard. */
  replicas: number;
  shards: number;
  /** Whose pods may download artifacts. */
  consumerNamespaces: string[];
  /** A TLS Secret, which turns the extension on. */
  extensionSecret: string | undefined;
  mountedSecrets: string[];
  controllerArgs: string[];
  shardArgs: string[];
}

/** Of every object but the Namespace and the shards' Deployments. */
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
