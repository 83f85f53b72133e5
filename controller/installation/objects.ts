import type { JsonObject } from "../../schemas/json.ts";
import type { KubeObject } from "../../schemas/object.ts";
import { CLUSTER_RULES, OWN_RULES } from "./permissions.ts";

export interface Installation {
  namespace: string;
  image: string;
  replicas: number;
  /** Whose pods may download artifacts. */
  consumerNamespaces: string[];
  /** A TLS Secret, which turns the extension on. */
  extensionSecret: string | undefined;
  controllerArgs: string[];
}

/** Of every object but the Namespace. */
export const INSTALLED_NAME = "kubebundle";
export const DEFAULT_NAMESPACE = "kubebundle-system";
export const INSTALLED_LABELS = { "app.kubernetes.io/name": INSTALLED_NAME };

const RBAC = "rbac.authorization.k8s.io";
const PORTS = { artifacts: 9090, metrics: 8080, extension: 9443 };
const UNPRIVILEGED_USER = 65532;

function named(
  apiVersion: string,
  kind: string,
  namespace: string | undefined,
  content: JsonObject,
): KubeObject {
  return {
    apiVersion,
    kind,
    metadata: { name: INSTALLED_NAME, ...(namespace && { namespace }), labels: INSTALLED_LABELS },
    ...content,
  };
}

/** The controller's ServiceAccount, with what it may do. */
export function identityObjects(namespace: string): KubeObject[] {
  const granted = (kind: string, scope: string | undefined, rules: JsonObject[]): KubeObject[] => [
    named(`${RBAC}/v1`, kind, scope, { rules }),
    named(`${RBAC}/v1`, `${kind}Binding`, scope, {
      roleRef: { apiGroup: RBAC, kind, name: INSTALLED_NAME },
      subjects: [{ kind: "ServiceAccount", namespace, name: INSTALLED_NAME }],
    }),
  ];
  return [
    named("v1", "ServiceAccount", namespace, {}),
    ...granted("ClusterRole", undefined, CLUSTER_RULES),
    ...granted("Role", namespace, OWN_RULES),
  ];
}

/** Only for a Namespace that we create: on an existing one, the label could shut its other pods out. */
export function namespaceObject(name: string): KubeObject {
  return {
    apiVersion: "v1",
    kind: "Namespace",
    metadata: { name, labels: { "pod-security.kubernetes.io/enforce": "restricted" } },
  };
}

/** What runs the controller, in the order in which to apply it. */
export function installationObjects(installation: Installation): KubeObject[] {
  const { namespace, replicas, consumerNamespaces, extensionSecret } = installation;
  const selector = { matchLabels: INSTALLED_LABELS };
  const consumers = {
    matchExpressions: [
      {
        key: "kubernetes.io/metadata.name",
        operator: "In",
        values: [...new Set([namespace, ...consumerNamespaces])],
      },
    ],
  };
  return [
    ...identityObjects(namespace),
    named("networking.k8s.io/v1", "NetworkPolicy", namespace, {
      spec: {
        podSelector: selector,
        policyTypes: ["Ingress"],
        ingress: [
          { from: [{ namespaceSelector: consumers }], ports: [{ port: PORTS.artifacts }] },
          { ports: [{ port: PORTS.metrics }, ...(extensionSecret ? [{ port: PORTS.extension }] : [])] },
        ],
      },
    }),
    named("v1", "Service", namespace, {
      spec: {
        selector: INSTALLED_LABELS,
        ports: [
          { name: "artifacts", port: 80, targetPort: PORTS.artifacts },
          { name: "metrics", port: PORTS.metrics },
          ...(extensionSecret ? [{ name: "extension", port: 443, targetPort: PORTS.extension }] : []),
        ],
      },
    }),
    named("policy/v1", "PodDisruptionBudget", namespace, { spec: { selector, maxUnavailable: 1 } }),
    named("apps/v1", "Deployment", namespace, {
      spec: {
        replicas,
        selector,
        template: { metadata: { labels: INSTALLED_LABELS }, spec: podSpec(installation) },
      },
    }),
  ];
}

function podSpec({ namespace, image, extensionSecret, controllerArgs }: Installation): JsonObject {
  const volumes = [
    { name: "data", emptyDir: {} },
    { name: "tmp", emptyDir: {} },
    ...(extensionSecret ? [{ name: "certs", secret: { secretName: extensionSecret } }] : []),
  ];
  const probe = (path: string): JsonObject => ({ httpGet: { path, port: "metrics" }, timeoutSeconds: 5 });
  return {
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
        labelSelector: { matchLabels: INSTALLED_LABELS },
      },
    ],
    volumes,
    containers: [
      {
        name: "controller",
        image,
        args: [
          "controller",
          "--leader-elect",
          `--leader-elect-namespace=${namespace}`,
          "--storage-dir=/data",
          `--artifact-addr=:${PORTS.artifacts}`,
          `--artifact-url=http://${INSTALLED_NAME}.${namespace}.svc`,
          `--metrics-addr=:${PORTS.metrics}`,
          ...(extensionSecret ? [`--extension-addr=:${PORTS.extension}`, "--extension-cert-dir=/certs"] : []),
          ...controllerArgs,
        ],
        ports: Object.entries(PORTS)
          .filter(([name]) => extensionSecret ?? name !== "extension")
          .map(([name, containerPort]) => ({ name, containerPort })),
        // The Service must have stopped sending to it before it stops listening.
        lifecycle: { preStop: { exec: { command: ["node", "-e", "setTimeout(() => {}, 5000)"] } } },
        livenessProbe: { ...probe("/healthz"), failureThreshold: 6 },
        readinessProbe: { ...probe("/readyz"), periodSeconds: 2 },
        resources: { requests: { cpu: "100m", memory: "256Mi" }, limits: { memory: "1Gi" } },
        securityContext: {
          allowPrivilegeEscalation: false,
          readOnlyRootFilesystem: true,
          capabilities: { drop: ["ALL"] },
        },
        volumeMounts: volumes.map(({ name }) => ({ name, mountPath: `/${name}` })),
      },
    ],
  };
}
