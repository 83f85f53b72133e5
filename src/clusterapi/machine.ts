import type { MachinePoint } from "../../schemas/api/lifecycle.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import { objectsAt, textAt } from "../base/json.ts";

export const MACHINE_KIND = "Machine";
export const SKIP_REMEDIATION = "cluster.x-k8s.io/skip-remediation";
const KEPT_CONDITIONS = ["Deleting", "PreDrainDeleteHookSucceeded", "PreTerminateDeleteHookSucceeded"];

/** An annotation with this prefix blocks a Machine's deletion at that point. */
export function hookPrefixOf(point: MachinePoint): string {
  return `${point}.delete.hook.machine.cluster.x-k8s.io/`;
}

export function clusterNameOf(machine: KubeObject): string {
  return textAt(machine, "spec", "clusterName") ?? "";
}

export function nodeNameOf(machine: KubeObject): string | undefined {
  return textAt(machine, "status", "nodeRef", "name");
}

/**
 * Keeps only the fields of a Machine that kubebundle reads, because a fleet can have tens of thousands of Machines.
 * The conditions of both API versions are merged into one list.
 */
export function trimMachine(machine: KubeObject): KubeObject {
  const { name, namespace, uid, resourceVersion, deletionTimestamp, annotations } = machine.metadata;
  const conditions = [
    ...objectsAt(machine, "status", "conditions"),
    ...objectsAt(machine, "status", "v1beta2", "conditions"),
  ]
    .filter((condition) => KEPT_CONDITIONS.includes(textAt(condition, "type") ?? ""))
    .map(({ type, status, reason }) => ({ type, status, reason }));
  return {
    apiVersion: machine.apiVersion,
    kind: machine.kind,
    metadata: { name, namespace, uid, resourceVersion, deletionTimestamp, annotations },
    spec: { clusterName: clusterNameOf(machine) },
    status: { nodeRef: { name: nodeNameOf(machine) }, conditions },
  };
}

/** Whether a Machine's deletion has reached this point. The Machine must come from `trimMachine`. */
export function hasReached(machine: KubeObject, point: MachinePoint): boolean {
  const { deletionTimestamp, annotations = {} } = machine.metadata;
  if (!deletionTimestamp || point === "pre-drain") return deletionTimestamp !== undefined;
  const conditions = objectsAt(machine, "status", "conditions");
  if (conditions.length === 0)
    return !Object.keys(annotations).some((key) => key.startsWith(hookPrefixOf("pre-drain")));
  return conditions.some(
    ({ type, status, reason }) =>
      reason === "WaitingForPreTerminateHook" ||
      (type === "PreTerminateDeleteHookSucceeded" && status === "False"),
  );
}
