import type { KubeObject } from "../../../schemas/external/object.ts";
import { isJsonObject } from "../../../schemas/json.ts";
import { numberAt, textAt, timeAt, valueAt } from "../../base/json.ts";
import { isReady, type PodState } from "../pods/pod-state.ts";
import { conditionOf } from "./rules.ts";

/** For this long after a node has joined, its pods may be missing or restart while the node gets its images and network. */
export const NEW_NODE_MS = 5 * 60_000;

export function joinedAtMs(node: KubeObject): number {
  return timeAt(node, "metadata", "creationTimestamp") ?? 0;
}

/** How many of a DaemonSet's pods are missing, old or not available. */
export function shortfallOf(daemonSet: KubeObject): number {
  const count = (field: string): number => numberAt(daemonSet, "status", field) ?? 0;
  const rolls = textAt(daemonSet, "spec", "updateStrategy", "type") !== "OnDelete";
  const desired = count("desiredNumberScheduled");
  return desired - Math.min(count("numberAvailable"), rolls ? count("updatedNumberScheduled") : desired);
}

/** The shortfall, or undefined if it is too large for dead nodes to explain it. */
export function toleratedUnavailable(daemonSet: KubeObject): number | undefined {
  const shortfall = shortfallOf(daemonSet);
  const desired = numberAt(daemonSet, "status", "desiredNumberScheduled") ?? 0;
  return shortfall > 0 && shortfall <= desired / 2 ? shortfall : undefined;
}

/** The nodes that joined after the deployment became Ready, and only minutes ago. */
export function joiningNodes(nodes: KubeObject[], readySinceMs: number, nowMs: number): string[] {
  return nodes
    .filter((node) => joinedAtMs(node) > Math.max(readySinceMs, nowMs - NEW_NODE_MS))
    .map(({ metadata }) => metadata.name);
}

/** The nodes that the DaemonSet would run on, and that are not Ready for a reason other than the DaemonSet itself. */
export function unreadyNodes(daemonSet: KubeObject, nodes: KubeObject[]): string[] {
  const pod = valueAt(daemonSet, "spec", "template", "spec");
  const selector = valueAt(pod, "nodeSelector");
  return nodes
    .filter((node) => {
      const ready = conditionOf(node, "Ready");
      const isSelected = Object.entries(isJsonObject(selector) ? selector : {}).every(
        ([key, value]) => node.metadata.labels?.[key] === value,
      );
      // A CNI runs on the host's network, and a node that lacks a network may be its own doing.
      const mayBeItsFault =
        valueAt(pod, "hostNetwork") === true &&
        ready?.status === "False" &&
        /network|cni/i.test(textAt(ready, "message") ?? "");
      return isSelected && ready !== undefined && ready.status !== "True" && !mayBeItsFault;
    })
    .map(({ metadata }) => metadata.name);
}

/** Whether every pod of the DaemonSet on any other node is ready and of its present template. */
export function isReadyOnOtherNodes(daemonSet: KubeObject, pods: PodState[], down: string[]): boolean {
  const generation = daemonSet.metadata.annotations?.["deprecated.daemonset.template.generation"];
  const rolls = textAt(daemonSet, "spec", "updateStrategy", "type") !== "OnDelete";
  return pods
    .filter((pod) => !down.includes(pod.node ?? ""))
    .every(
      (pod) =>
        isReady(pod) &&
        (!rolls || (pod.metadata.labels?.["pod-template-generation"] ?? generation) === generation),
    );
}
