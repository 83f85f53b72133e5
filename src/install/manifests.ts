import type { KubeObject } from "../../schemas/external/object.ts";
import type { JsonObject } from "../../schemas/json.ts";
import { componentsOf, podTemplate } from "./pods.ts";
import { CLUSTER_RULES, OWN_RULES } from "./rbac.ts";
import { type Installation, INSTALLED_LABELS, INSTALLED_NAME, labelsOf, PORTS } from "./settings.ts";

const RBAC = "rbac.authorization.k8s.io";

function installedObject(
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

/** Returns the controller's ServiceAccount and its RBAC objects. */
export function identityObjects(namespace: string): KubeObject[] {
  const roleAndBinding = (kind: string, scope: string | undefined, rules: JsonObject[]): KubeObject[] => [
    installedObject(`${RBAC}/v1`, kind, scope, { rules }),
    installedObject(`${RBAC}/v1`, `${kind}Binding`, scope, {
      roleRef: { apiGroup: RBAC, kind, name: INSTALLED_NAME },
      subjects: [{ kind: "ServiceAccount", namespace, name: INSTALLED_NAME }],
    }),
  ];
  return [
    installedObject("v1", "ServiceAccount", namespace, {}),
    ...roleAndBinding("ClusterRole", undefined, CLUSTER_RULES),
    ...roleAndBinding("Role", namespace, OWN_RULES),
  ];
}

/**
 * Use this only to create a Namespace. On an existing Namespace, the Pod Security label could block other
 * pods.
 */
export function namespaceObject(name: string): KubeObject {
  return {
    apiVersion: "v1",
    kind: "Namespace",
    metadata: { name, labels: { "pod-security.kubernetes.io/enforce": "restricted" } },
  };
}

/** Returns the objects that run the controller, in the order in which they must be applied. */
export function installationObjects(installation: Installation): KubeObject[] {
  const { namespace, replicas, consumerNamespaces, extensionSecret } = installation;
  const selector = { matchLabels: INSTALLED_LABELS };
  const consumers = [
    { podSelector: {} },
    ...consumerNamespaces.map((name) => ({
      namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": name } },
    })),
  ];
  return [
    ...identityObjects(namespace),
    installedObject("networking.k8s.io/v1", "NetworkPolicy", namespace, {
      spec: {
        podSelector: selector,
        policyTypes: ["Ingress"],
        ingress: [
          { from: consumers, ports: [{ port: PORTS.artifacts }] },
          { ports: [{ port: PORTS.metrics }, ...(extensionSecret ? [{ port: PORTS.extension }] : [])] },
        ],
      },
    }),
    installedObject("v1", "Service", namespace, {
      spec: {
        selector: labelsOf("controller"),
        ports: [
          { name: "artifacts", port: 80, targetPort: PORTS.artifacts },
          { name: "metrics", port: PORTS.metrics },
          ...(extensionSecret ? [{ name: "extension", port: 443, targetPort: PORTS.extension }] : []),
        ],
      },
    }),
    installedObject("policy/v1", "PodDisruptionBudget", namespace, { spec: { selector, maxUnavailable: 1 } }),
    ...componentsOf(installation).map((component) =>
      installedObject("apps/v1", "Deployment", namespace, {
        metadata: { name: component.deploymentName, namespace, labels: component.labels },
        spec: {
          replicas,
          selector: { matchLabels: component.labels },
          template: podTemplate(installation, component),
        },
      }),
    ),
  ];
}
