import type { JsonObject } from "../../schemas/json.ts";
import { type Installation, INSTALLED_NAME, labelsOf, PORTS } from "./settings.ts";

/** One Deployment of an installation: the controller, or a shard. */
export interface Component {
  deploymentName: string;
  labels: Record<string, string>;
  args: string[];
  ports: (keyof typeof PORTS)[];
  mounts: { path: string; source: JsonObject }[];
}

export const SHARD_DEPLOYMENT = new RegExp(`^${INSTALLED_NAME}-shard-\\d+$`);

/** The container name that clusterctl expects. */
export const CONTAINER_NAME = "manager";
export const CERTIFICATE_PATH = "/certs";
export const SECRETS_PATH = "/secrets";

const UNPRIVILEGED_USER = 65532;
// The kubelet fills in the namespace, so that clusterctl and Kustomize can install into a different
// namespace.
const COMMON_ARGS = [
  "controller",
  "--leader-elect",
  "--leader-elect-namespace=$(POD_NAMESPACE)",
  `--artifact-url=http://${INSTALLED_NAME}.$(POD_NAMESPACE).svc`,
  `--metrics-addr=:${PORTS.metrics}`,
];

export function componentsOf(installation: Installation): Component[] {
  const { extensionSecret, controllerArgs, shardArgs } = installation;
  const shards = Array.from({ length: installation.shards }, (_, index) => String(index + 1));
  const secret = (path: string, secretName: string): Component["mounts"][number] => ({
    path,
    source: { secret: { secretName } },
  });
  const mounts = [
    { path: "/tmp", source: { emptyDir: {} } },
    ...[...new Set(installation.mountedSecrets)].map((name) => secret(`${SECRETS_PATH}/${name}`, name)),
  ];
  return [
    {
      deploymentName: INSTALLED_NAME,
      labels: labelsOf("controller"),
      args: [
        ...COMMON_ARGS,
        "--storage-dir=/data",
        `--artifact-addr=:${PORTS.artifacts}`,
        ...(extensionSecret
          ? [`--extension-addr=:${PORTS.extension}`, `--extension-cert-dir=${CERTIFICATE_PATH}`]
          : []),
        ...shards.map((shard) => `--shards=${shard}`),
        ...controllerArgs,
      ],
      ports: ["artifacts", "metrics", ...(extensionSecret ? (["extension"] as const) : [])],
      mounts: [
        ...mounts,
        { path: "/data", source: { emptyDir: {} } },
        ...(extensionSecret ? [secret(CERTIFICATE_PATH, extensionSecret)] : []),
      ],
    },
    ...shards.map((shard): Component => ({
      deploymentName: `${INSTALLED_NAME}-shard-${shard}`,
      labels: labelsOf(`shard-${shard}`),
      args: [...COMMON_ARGS, `--shard=${shard}`, ...shardArgs],
      ports: ["metrics"],
      mounts,
    })),
  ];
}

export function podTemplate(installation: Installation, component: Component): JsonObject {
  const { labels, mounts } = component;
  return {
    metadata: {
      labels,
      annotations: { "prometheus.io/scrape": "true", "prometheus.io/port": String(PORTS.metrics) },
    },
    spec: {
      serviceAccountName: INSTALLED_NAME,
      securityContext: {
        runAsNonRoot: true,
        runAsUser: UNPRIVILEGED_USER,
        runAsGroup: UNPRIVILEGED_USER,
        fsGroup: UNPRIVILEGED_USER,
        seccompProfile: { type: "RuntimeDefault" },
      },
      topologySpreadConstraints: [
        {
          topologyKey: "kubernetes.io/hostname",
          maxSkew: 1,
          whenUnsatisfiable: "ScheduleAnyway",
          labelSelector: { matchLabels: labels },
        },
      ],
      volumes: mounts.map(({ source }, index) => ({ name: `volume-${index}`, ...source })),
      containers: [containerOf(installation, component)],
    },
  };
}

function containerOf({ image }: Installation, { args, ports, mounts }: Component): JsonObject {
  const probe = (path: string): JsonObject => ({ httpGet: { path, port: "metrics" }, timeoutSeconds: 5 });
  return {
    name: CONTAINER_NAME,
    image,
    args,
    env: [{ name: "POD_NAMESPACE", valueFrom: { fieldRef: { fieldPath: "metadata.namespace" } } }],
    ports: ports.map((name) => ({ name, containerPort: PORTS[name] })),
    // Delay the shutdown, so that the Service stops routing to the pod before the pod stops listening.
    lifecycle: { preStop: { exec: { command: ["node", "-e", "setTimeout(() => {}, 5000)"] } } },
    livenessProbe: { ...probe("/healthz"), failureThreshold: 6 },
    readinessProbe: { ...probe("/readyz"), periodSeconds: 2 },
    resources: { requests: { cpu: "100m", memory: "256Mi" }, limits: { memory: "1Gi" } },
    securityContext: {
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ["ALL"] },
    },
    volumeMounts: mounts.map(({ path }, index) => ({ name: `volume-${index}`, mountPath: path })),
  };
}
