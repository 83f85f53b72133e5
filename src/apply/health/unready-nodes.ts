import { isJsonObject } from "../../../schemas/json.ts";
import type { KubeObject } from "../../../schemas/object.ts";
import { numberAt, textAt, valueAt } from "../../json.ts";
import { conditionOf } from "./rules.ts";

/** How many of a DaemonSet's pods are missing, old or not available. Undefined if too many are for dead nodes to explain it. */
export function excusableShortfall(daemonSet: KubeObject): number | undefined {
  const count = (field: string): number => numberAt(daemonSet, "status", field) ?? 0;
  const rolls = textAt(daemonSet, "spec", "updateStrategy", "type") !== "OnDelete";
  const desired = count("desiredNumberScheduled");
  const shortfall =
    desired - Math.min(count("numberAvailable"), rolls ? count("updatedNumberScheduled") : desired);
  return shortfall > 0 && shortfall <= desired / 2 ? shortfall : undefined;
}

/** The nodes that the DaemonSet would run on, and that are not Ready for a reason other than the DaemonSet itself. */
export function downNodes(daemonSet: KubeObject, nodes: KubeObject[]): string[] {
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
export function isWellElsewhere(daemonSet: KubeObject, pods: KubeObject[], down: string[]): boolean {
  const generation = daemonSet.metadata.annotations?.["deprecated.daemonset.template.generation"];
  const rolls = textAt(daemonSet, "spec", "updateStrategy", "type") !== "OnDelete";
  return pods
    .filter((pod) => !down.includes(textAt(pod, "spec", "nodeName") ?? ""))
    .every(
      (pod) =>
        conditionOf(pod, "Ready")?.status === "True" &&
        (!rolls || (pod.metadata.labels?.["pod-template-generation"] ?? generation) === generation),
    );
}
