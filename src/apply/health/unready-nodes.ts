import type { KubeObject } from "../../../schemas/external/object.ts";
import { isJsonObject } from "../../../schemas/json.ts";
import { numberAt, textAt, timeAt, valueAt } from "../../base/json.ts";
import { isReady, type PodState } from "../pods/pod-state.ts";
import { conditionOf } from "./rules.ts";

/**
 * For this long after a node joins, its pods may be missing or restart while it pulls images and sets up its network.
 */
export const NEW_NODE_MS = 5 * 60_000;

export function joinedAtMs(node: KubeObject): number {
  return timeAt(node, "metadata", "creationTimestamp") ?? 0;
}

/** Counts a DaemonSet's pods that are missing, outdated or unavailable. */
export function shortfallOf(daemonSet: KubeObject): number {
  const count = (field: string): number => numberAt(daemonSet, "status", field) ?? 0;
  const hasRollingUpdate = textAt(daemonSet, "spec", "updateStrategy", "type") !== "OnDelete";
  const desired = count("desiredNumberScheduled");
  return (
    desired - Math.min(count("numberAvailable"), hasRollingUpdate ? count("updatedNumberScheduled") : desired)
  );
}

/**
 * Returns the shortfall if unready nodes may explain it, which is assumed for up to half of the pods. Otherwise
 * undefined.
 */
export function toleratedUnavailable(daemonSet: KubeObject): number | undefined {
  const shortfall = shortfallOf(daemonSet);
  const desired = numberAt(daemonSet, "status", "desiredNumberScheduled") ?? 0;
  return shortfall > 0 && shortfall <= desired / 2 ? shortfall : undefined;
}

/** Returns the nodes that are still new and joined after the deployment became Ready. */
export function joiningNodes(nodes: KubeObject[], readySinceMs: number, nowMs: number): string[] {
  return nodes
    .filter((node) => joinedAtMs(node) > Math.max(readySinceMs, nowMs - NEW_NODE_MS))
    .map(({ metadata }) => metadata.name);
}

/** Returns the nodes that the DaemonSet selects and that are not Ready for a reason other than the DaemonSet itself. */
export function unreadyNodes(daemonSet: KubeObject, nodes: KubeObject[]): string[] {
  const pod = valueAt(daemonSet, "spec", "template", "spec");
  const selector = valueAt(pod, "nodeSelector");
  return nodes
    .filter((node) => {
      const ready = conditionOf(node, "Ready");
      const isSelected = Object.entries(isJsonObject(selector) ? selector : {}).every(
        ([key, value]) => node.metadata.labels?.[key] === value,
      );
      // A CNI runs on the host network. If the node has no network, this DaemonSet may be the cause.
      const mayBeCause =
        valueAt(pod, "hostNetwork") === true &&
        ready?.status === "False" &&
        /network|cni/i.test(textAt(ready, "message") ?? "");
      return isSelected && ready !== undefined && ready.status !== "True" && !mayBeCause;
    })
    .map(({ metadata }) => metadata.name);
}

/** Whether every pod of the DaemonSet outside the `down` nodes is ready and runs the current template. */
export function isReadyOnOtherNodes(daemonSet: KubeObject, pods: PodState[], down: string[]): boolean {
  const generation = daemonSet.metadata.annotations?.["deprecated.daemonset.template.generation"];
  const hasRollingUpdate = textAt(daemonSet, "spec", "updateStrategy", "type") !== "OnDelete";
  return pods
    .filter((pod) => !down.includes(pod.node ?? ""))
    .every(
      (pod) =>
        isReady(pod) &&
        (!hasRollingUpdate ||
          (pod.metadata.labels?.["pod-template-generation"] ?? generation) === generation),
    );
}
