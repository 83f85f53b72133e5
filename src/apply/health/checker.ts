// This folder decides whether applied objects are healthy. `rules.ts` and `cel-rules.ts` check one object, this file
// adds the exceptions that depend on the cluster, and `report.ts` explains the result. `remaining.ts` and
// `progress-deadline.ts` measure progress and decide when a wait has timed out.
import { describeId, groupKind, idOf, type KubeObject } from "../../../schemas/external/object.ts";
import { listSome } from "../../base/failure.ts";
import { numberAt, objectsAt, textAt, valueAt } from "../../base/json.ts";
import { abortsReconcile } from "../../kube/api-error.ts";
import { metadataOnly, resourcePath } from "../../kube/client.ts";
import { NODE, STORAGE_CLASS } from "../../kube/resource-types.ts";
import type { ApplyContext } from "../context.ts";
import { PodReader } from "../pods/reader.ts";
import type { DesiredObject } from "../resolve.ts";
import type { HealthRules } from "./cel-rules.ts";
import { CURRENT, GENERATION_NOT_OBSERVED, type Health, healthOf, progressing } from "./rules.ts";
import {
  isReadyOnOtherNodes,
  joiningNodes,
  shortfallOf,
  toleratedUnavailable,
  unreadyNodes,
} from "./unready-nodes.ts";

const DAEMON_SET = "DaemonSet.apps";
const NEED_A_NODE = ["Deployment.apps", "StatefulSet.apps", "APIService.apiregistration.k8s.io"];

/**
 * Checks health during one reconcile. Where an object could otherwise stay unhealthy forever, it also considers the
 * cluster's nodes and StorageClasses.
 */
export class HealthChecker {
  /** Why objects count as healthy although their own rule says otherwise. */
  readonly notes = new Set<string>();
  readonly rules: HealthRules;
  readonly pods: PodReader;
  /** A DaemonSet's pod on a new node was ignored. No watch event signals when a node stops being new. */
  hasJoiningNodes = false;
  readonly #context: ApplyContext;
  readonly #readySinceMs: number | undefined;
  readonly #mayEnableNodes: boolean;
  readonly #results = new WeakMap<KubeObject, Promise<Health>>();
  #isNodeless: Promise<boolean> | undefined;

  constructor(
    context: ApplyContext,
    desired: DesiredObject[],
    healthRules: HealthRules = new Map(),
    /** If this same content is already Ready, the time at which it became Ready. */
    readySinceMs?: number,
  ) {
    this.#context = context;
    this.rules = healthRules;
    this.pods = new PodReader(context.api);
    this.#readySinceMs = readySinceMs;
    this.#mayEnableNodes = desired.some(
      ({ id, object }) =>
        groupKind(id) === DAEMON_SET || valueAt(object, "spec", "template", "spec", "hostNetwork") === true,
    );
  }

  of(live: KubeObject): Promise<Health> {
    const result = this.#results.get(live) ?? this.#check(live);
    this.#results.set(live, result);
    return result;
  }

  async #check(live: KubeObject): Promise<Health> {
    const kind = groupKind(idOf(live));
    const health = healthOf(live, this.rules.get(kind));
    if (
      health.state === "current" ||
      health === GENERATION_NOT_OBSERVED ||
      live.metadata.deletionTimestamp ||
      this.rules.has(kind)
    )
      return health;
    try {
      if (kind === DAEMON_SET) return await this.#withoutExcusedNodes(live, health.message);
      if (kind === "PersistentVolumeClaim" && (await this.#awaitsFirstPod(live))) return CURRENT;
      if (NEED_A_NODE.includes(kind) && (await this.#comesBeforeNodes())) {
        this.notes.add("the cluster has no nodes yet, so no pod runs");
        return CURRENT;
      }
    } catch (error) {
      // If the other objects cannot be read, as when RBAC forbids it, the object's own rule decides.
      if (abortsReconcile(error)) throw error;
    }
    return health;
  }

  /** Ignores nodes that are not Ready or still joining, if the DaemonSet is healthy on all the other nodes. */
  async #withoutExcusedNodes(daemonSet: KubeObject, message: string): Promise<Health> {
    const mayExcuseDown = toleratedUnavailable(daemonSet) !== undefined;
    if (!mayExcuseDown && this.#readySinceMs === undefined) return progressing(message);
    const nodes = await this.pods.nodes();
    const joining = joiningNodes(nodes, this.#readySinceMs ?? Infinity, Date.now());
    const down = mayExcuseDown
      ? unreadyNodes(daemonSet, nodes).filter((name) => !joining.includes(name))
      : [];
    const excused = [...down, ...joining];
    const shortfall = shortfallOf(daemonSet);
    if (shortfall > 0 && shortfall <= excused.length) {
      const pods = await this.pods.podsOf(daemonSet);
      const worksOnOlderNode = pods.some(({ node = "" }) => !excused.includes(node));
      if ((joining.length === 0 || worksOnOlderNode) && isReadyOnOtherNodes(daemonSet, pods, excused)) {
        this.hasJoiningNodes ||= joining.length > 0;
        if (down.length > 0)
          this.notes.add(
            `${describeId(idOf(daemonSet))} is not checked on nodes that are not Ready: ${listSome(down)}`,
          );
        return CURRENT;
      }
    }
    return progressing(
      down.length > 0 ? `${message}; nodes that are not Ready: ${listSome(down, 3)}` : message,
    );
  }

  async #awaitsFirstPod(pvc: KubeObject): Promise<boolean> {
    const name = textAt(pvc, "spec", "storageClassName");
    if (
      !name ||
      textAt(pvc, "status", "phase") !== "Pending" ||
      pvc.metadata.annotations?.["volume.kubernetes.io/selected-node"]
    )
      return false;
    return (
      textAt(await this.#context.api.get(STORAGE_CLASS, { name }), "volumeBindingMode") ===
      "WaitForFirstConsumer"
    );
  }

  /**
   * Whether the cluster has no nodes yet and may need this bundle before the first node can join. That is assumed for a
   * bundle with a DaemonSet or a workload on the host network.
   */
  async #comesBeforeNodes(): Promise<boolean> {
    const { api, live } = this.#context;
    const hasPods = [...live.values()].some((object) => numberAt(object, "status", "desiredNumberScheduled"));
    if (!this.#mayEnableNodes || hasPods) return false;
    const request = {
      path: resourcePath(NODE, {}),
      query: { limit: 1 },
      accept: metadataOnly("PartialObjectMetadataList"),
    };
    this.#isNodeless ??= api.send(request).then((page) => objectsAt(page, "items").length === 0);
    return this.#isNodeless;
  }
}
