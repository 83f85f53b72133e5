import { parseKubernetesRange } from "../manifest/bundlefile.ts";
import type { ParsedObject } from "../manifest/objects.ts";
import type { Problem } from "../manifest/problem.ts";

/** The Kubernetes minor version that stopped serving an API version or some of its kinds, and the replacement. */
const REMOVALS: [minor: number, apiVersion: string, kinds: string[] | "all", successor?: string][] = [
  [16, "extensions/v1beta1", ["DaemonSet", "Deployment", "ReplicaSet"], "apps/v1"],
  [16, "extensions/v1beta1", ["NetworkPolicy"], "networking.k8s.io/v1"],
  [16, "extensions/v1beta1", ["PodSecurityPolicy"]],
  [16, "apps/v1beta1", "all", "apps/v1"],
  [16, "apps/v1beta2", "all", "apps/v1"],
  [22, "extensions/v1beta1", ["Ingress"], "networking.k8s.io/v1"],
  [22, "networking.k8s.io/v1beta1", ["Ingress", "IngressClass"], "networking.k8s.io/v1"],
  [
    22,
    "storage.k8s.io/v1beta1",
    ["CSIDriver", "CSINode", "StorageClass", "VolumeAttachment"],
    "storage.k8s.io/v1",
  ],
  [
    22,
    "admissionregistration.k8s.io/v1beta1",
    ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"],
    "admissionregistration.k8s.io/v1",
  ],
  [22, "apiextensions.k8s.io/v1beta1", "all", "apiextensions.k8s.io/v1"],
  [22, "apiregistration.k8s.io/v1beta1", "all", "apiregistration.k8s.io/v1"],
  [22, "certificates.k8s.io/v1beta1", ["CertificateSigningRequest"], "certificates.k8s.io/v1"],
  [22, "coordination.k8s.io/v1beta1", ["Lease"], "coordination.k8s.io/v1"],
  [22, "rbac.authorization.k8s.io/v1beta1", "all", "rbac.authorization.k8s.io/v1"],
  [22, "scheduling.k8s.io/v1beta1", ["PriorityClass"], "scheduling.k8s.io/v1"],
  [25, "batch/v1beta1", "all", "batch/v1"],
  [25, "discovery.k8s.io/v1beta1", "all", "discovery.k8s.io/v1"],
  [25, "events.k8s.io/v1beta1", "all", "events.k8s.io/v1"],
  [25, "autoscaling/v2beta1", "all", "autoscaling/v2"],
  [25, "policy/v1beta1", ["PodDisruptionBudget"], "policy/v1"],
  [25, "policy/v1beta1", ["PodSecurityPolicy"]],
  [25, "node.k8s.io/v1beta1", "all", "node.k8s.io/v1"],
  [26, "autoscaling/v2beta2", "all", "autoscaling/v2"],
  [26, "flowcontrol.apiserver.k8s.io/v1beta1", "all", "flowcontrol.apiserver.k8s.io/v1"],
  [27, "storage.k8s.io/v1beta1", ["CSIStorageCapacity"], "storage.k8s.io/v1"],
  [29, "flowcontrol.apiserver.k8s.io/v1beta2", "all", "flowcontrol.apiserver.k8s.io/v1"],
  [32, "flowcontrol.apiserver.k8s.io/v1beta3", "all", "flowcontrol.apiserver.k8s.io/v1"],
];

export function findRemovedApis(objects: ParsedObject[], kubernetes: string | undefined): Problem[] {
  return objects.flatMap(({ object: { apiVersion, kind }, place }): Problem[] => {
    const [minor, , , successor] =
      REMOVALS.find(
        ([, version, kinds]) => version === apiVersion && (kinds === "all" || kinds.includes(kind)),
      ) ?? [];
    if (!minor || (kubernetes && !includesVersionFrom(kubernetes, minor))) return [];
    const within = kubernetes
      ? `, and the Bundlefile's range "${kubernetes}" includes versions without it`
      : "";
    const message = `${kind} in ${apiVersion} was removed in Kubernetes 1.${minor}${within}; ${successor ? `use ${successor}` : "remove it"}, or set kubernetes: "<1.${minor}"`;
    return [{ severity: kubernetes ? "error" : "warning", rule: "removed-api", ...place, message }];
  });
}

/**
 * Whether the range includes Kubernetes 1.`firstMinor`.0 or any later version. The lowest such version is either that
 * one, or a version that the range names, or the next patch, minor or major version after it. So only those are tested.
 */
function includesVersionFrom(range: string, firstMinor: number): boolean {
  const isInRange = parseKubernetesRange(range) ?? (() => true);
  const candidates: [number, number, number][] = [[1, firstMinor, 0]];
  for (const [version] of range.matchAll(/\d+(\.\d+){0,2}/g)) {
    const [major = 0, minor = 0, patch = 0] = version.split(".").map(Number);
    candidates.push(
      [major, minor, patch],
      [major, minor, patch + 1],
      [major, minor + 1, 0],
      [major + 1, 0, 0],
    );
  }
  return candidates
    .filter(([major, minor]) => major > 1 || (major === 1 && minor >= firstMinor))
    .some((version) => isInRange(version.join(".")));
}
