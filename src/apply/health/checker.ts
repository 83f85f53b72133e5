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

/** Health for one reconcile. It looks at the cluster around an object where waiting for that object alone would never end. */
export class HealthChecker {
  /** Why objects count as healthy although their own rule says otherwise. */
  readonly notes = new Set<string>();
  readonly rules: HealthRules;
  readonly pods: PodReader;
  /** A new node was excused. No event tells when that excuse runs out. */
  hasJoiningNodes = false;
  readonly #context: ApplyContext;
  readonly #readySinceMs: number | undefined;
  readonly #mayEnableNodes: boolean;
  readonly #results = new WeakMap<KubeObject, Promise<Health>>();
  #isNodeless: Promise<boolean> | undefined;

  constructor(
    context: ApplyContext,
    wanted: DesiredObject[],
    healthRules: HealthRules = new Map(),
    /** The time since which this same content has been Ready, if it is. */
    readySinceMs?: number,
  ) {
    this.#context = context;
    this.rules = healthRules;
    this.pods = new PodReader(context.api);
    this.#readySinceMs = readySinceMs;
    this.#mayEnableNodes = wanted.some(
      ({ id, object }) =>
        groupKind(id) === DAEMON_SET || valueAt(object, "spec", "template", "spec", "hostNetwork") === true,
    );
  }

  of(live: KubeObject): Promise<Health> {
    const verdict = this.#results.get(live) ?? this.#check(live);
    this.#results.set(live, verdict);
    return verdict;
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
      // Without the right to look around, the plain rule holds.
      if (abortsReconcile(error)) throw error;
    }
    return health;
  }

  /** A DaemonSet is not awaited on nodes that are down or still joining, if it is healthy on all the others. */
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
            `${describeId(idOf(daemonSet))} is not awaited on nodes that are not Ready: ${listSome(down)}`,
          );
        return CURRENT;
      }
    }
    return progressing(
      down.length > 0 ? `${message}; nodes that are not Ready: ${listSome(down, 3)}` : message,
    );
  }

  async #awaitsFirstPod(claim: KubeObject): Promise<boolean> {
    const name = textAt(claim, "spec", "storageClassName");
    if (
      !name ||
      textAt(claim, "status", "phase") !== "Pending" ||
      claim.metadata.annotations?.["volume.kubernetes.io/selected-node"]
    )
      return false;
    return (
      textAt(await this.#context.api.get(STORAGE_CLASS, { name }), "volumeBindingMode") ===
      "WaitForFirstConsumer"
    );
  }

  /** A bundle with a DaemonSet, or an operator on the host's network, may be what the first node needs in order to join. */
  async #comesBeforeNodes(): Promise<boolean> {
    const { api, live } = this.#context;
    const hasPods = [...live.values()].some((object) => numberAt(object, "status", "desiredNumberScheduled"));
    if (!this.#mayEnableNodes || hasPods) return false;
    const request = {
      path: resourcePath(NODE, {}),
      query: { limit: 1 },
      accept: metadataOnly("PartialObjectMetadataList"),
    };
    return (this.#isNodeless ??= api.send(request).then((page) => objectsAt(page, "items").length === 0));
  }
}
