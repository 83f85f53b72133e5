import { groupKind, idOf, type KubeObject, type ObjectHeader } from "../../../schemas/external/object.ts";
import { isJsonObject } from "../../../schemas/json.ts";
import { objectsAt, textAt, timeAt, valueAt } from "../../base/json.ts";
import type { KubeApi } from "../../kube/client.ts";
import { EVENT, NODE, POD } from "../../kube/resource-types.ts";
import { listAll, listPages } from "../../kube/watch.ts";
import { type PodState, toPodState } from "./pod-state.ts";

/** The kinds whose pods are meant to keep running. */
export const LONG_RUNNING = [
  "Deployment.apps",
  "DaemonSet.apps",
  "StatefulSet.apps",
  "ReplicaSet.apps",
  "Pod",
];

export function isLongRunning(object: ObjectHeader): boolean {
  return LONG_RUNNING.includes(groupKind(idOf(object)));
}

/**
 * Reads the pods, nodes and Events of workloads during one reconcile. Each list of pods or nodes is requested only
 * once.
 */
export class PodReader {
  readonly #api: KubeApi;
  readonly #pods = new Map<string | undefined, Promise<PodState[]>>();
  #nodes: Promise<KubeObject[]> | undefined;

  constructor(api: KubeApi) {
    this.#api = api;
  }

  podsOf(workload: KubeObject): Promise<PodState[]> {
    const pods = this.#pods.get(workload.metadata.uid) ?? this.#listPods(workload);
    this.#pods.set(workload.metadata.uid, pods);
    return pods;
  }

  nodes(): Promise<KubeObject[]> {
    this.#nodes ??= listAll(this.#api, { type: NODE }).then(({ objects }) => objects);
    return this.#nodes;
  }

  /** The first line of the object's latest Warning Event that has one of these reasons. */
  async latestWarning({ metadata }: ObjectHeader, reasons: string[]): Promise<string | undefined> {
    const { objects } = await listAll(this.#api, {
      type: EVENT,
      namespace: metadata.namespace,
      fieldSelector: `involvedObject.uid=${metadata.uid ?? ""},type=Warning`,
    });
    const lastSeenMs = (event: KubeObject): number =>
      timeAt(event, "lastTimestamp") ?? timeAt(event, "metadata", "creationTimestamp") ?? 0;
    const [latest] = objects
      .filter((event) => reasons.includes(textAt(event, "reason") ?? ""))
      .sort((left, right) => lastSeenMs(right) - lastSeenMs(left));
    return textAt(latest, "message")?.split("\n")[0]?.trim();
  }

  async #listPods(workload: KubeObject): Promise<PodState[]> {
    if (workload.kind === POD.kind) return [toPodState(workload)];
    const { namespace } = workload.metadata;
    const pods: PodState[] = [];
    for await (const page of listPages(this.#api, {
      type: POD,
      namespace,
      labelSelector: selectorOf(workload),
    }))
      pods.push(...page.objects.filter((pod) => belongsTo(pod, workload)).map(toPodState));
    return pods;
  }
}

function selectorOf(workload: KubeObject): string {
  const selector = valueAt(workload, "spec", "selector");
  const labels = valueAt(selector, "matchLabels");
  const equalities = Object.keys(isJsonObject(labels) ? labels : {}).map(
    (key) => `${key}=${textAt(labels, key) ?? ""}`,
  );
  const expressions = objectsAt(selector, "matchExpressions").map((expression) => {
    const key = textAt(expression, "key") ?? "";
    const operator = textAt(expression, "operator") ?? "";
    if (operator === "Exists") return key;
    if (operator === "DoesNotExist") return `!${key}`;
    return `${key} ${operator.toLowerCase()} (${(expression.values as string[]).join()})`;
  });
  return [...equalities, ...expressions].join();
}

/**
 * Checks the pod's controller reference, because selectors overlap in real charts. A pod without one is about to be
 * adopted.
 */
function belongsTo({ metadata }: KubeObject, workload: KubeObject): boolean {
  const owner = metadata.ownerReferences?.find(({ controller }) => controller);
  if (!owner || owner.uid === workload.metadata.uid) return true;
  // A Deployment's ReplicaSets are named after it, with a hash that has no dash.
  return (
    workload.kind === "Deployment" &&
    owner.kind === "ReplicaSet" &&
    owner.name.replace(/-[^-]*$/, "") === workload.metadata.name
  );
}
