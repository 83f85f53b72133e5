import { groupKind, type ObjectId } from "../../schemas/external/object.ts";

const RBAC = "rbac.authorization.k8s.io";
const ADMISSION = "admissionregistration.k8s.io";
const OTHER_KINDS = "*";

/**
 * Each stage contains the kinds that later stages need in order to be accepted or to start. Deletion uses the reverse
 * order.
 */
const STAGES: string[][] = [
  ["Namespace", "CustomResourceDefinition.apiextensions.k8s.io"],
  [
    ...["ServiceAccount", `Role.${RBAC}`, `ClusterRole.${RBAC}`, "ResourceQuota", "LimitRange"],
    ...["PriorityClass.scheduling.k8s.io", "RuntimeClass.node.k8s.io", "IngressClass.networking.k8s.io"],
    ...["StorageClass.storage.k8s.io", "CSIDriver.storage.k8s.io"],
  ],
  [
    ...[`RoleBinding.${RBAC}`, `ClusterRoleBinding.${RBAC}`, "ConfigMap", "Secret", "Service"],
    ...["PersistentVolume", "PersistentVolumeClaim"],
  ],
  [
    ...["Deployment.apps", "DaemonSet.apps", "StatefulSet.apps", "ReplicaSet.apps"],
    ...["Job.batch", "CronJob.batch", "Pod", "ReplicationController"],
  ],
  ["APIService.apiregistration.k8s.io"],
  // Custom resources come after their operator, so they are deleted while it can still remove their finalizers.
  [OTHER_KINDS],
  // These come last because they can reject every other object until their backend is running.
  [
    ...[`MutatingWebhookConfiguration.${ADMISSION}`, `ValidatingWebhookConfiguration.${ADMISSION}`],
    ...[`MutatingAdmissionPolicyBinding.${ADMISSION}`, `ValidatingAdmissionPolicyBinding.${ADMISSION}`],
  ],
];

const STAGE_OF_KIND = new Map(STAGES.flatMap((kinds, stage) => kinds.map((kind) => [kind, stage])));

export const ADMISSION_STAGE = STAGES.length - 1;
export const WORKLOAD_STAGE = STAGES.findIndex((kinds) => kinds.includes("Pod"));

/** Namespaces and CRDs without a wave annotation come before all waves, because any wave may need them. */
export function waveOf({ id, wave }: { id: ObjectId; wave: number | undefined }): number {
  return wave ?? (stageOf(id) === 0 ? -Infinity : 0);
}

export function stageOf(id: ObjectId): number {
  return STAGE_OF_KIND.get(groupKind(id)) ?? STAGE_OF_KIND.get(OTHER_KINDS) ?? 0;
}

/** Whether the object is a custom resource, or a built-in kind that needs no particular stage. */
export function isOtherKind(id: ObjectId): boolean {
  return !STAGE_OF_KIND.has(groupKind(id));
}

/** Groups items by rank, lowest first, each group in its original order. */
export function inGroups<T>(items: readonly T[], rankOf: (item: T) => number): T[][] {
  const groups = new Map<number, T[]>();
  for (const item of items) {
    const rank = rankOf(item);
    const group = groups.get(rank) ?? [];
    group.push(item);
    groups.set(rank, group);
  }
  return [...groups].sort(([left], [right]) => left - right).map(([, group]) => group);
}
