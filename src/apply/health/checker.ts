import { isJsonObject } from "../../../schemas/json.ts";
import { describeId, groupKind, idOf, type KubeObject } from "../../../schemas/object.ts";
import { listSome } from "../../failure.ts";
import { numberAt, objectsAt, textAt, valueAt } from "../../json.ts";
import { isClusterWide } from "../../kube/api-error.ts";
import { metadataOnly, resourcePath } from "../../kube/api.ts";
import { NODE, POD, STORAGE_CLASS } from "../../kube/types.ts";
import { listAll } from "../../kube/watch.ts";
import { downNodes, excusableShortfall, isWellElsewhere } from "./unready-nodes.ts";
import type { HealthRules } from "./cel-rules.ts";
import { CURRENT, type Health, healthOf, progressing, UNSEEN } from "./rules.ts";
import type { Wanted } from "../place.ts";
import type { Session } from "../session.ts";

const DAEMON_SET = "DaemonSet.apps";
const NEED_A_NODE = ["Deployment.apps", "StatefulSet.apps", "APIService.apiregistration.k8s.io"];

/** Health for one pass. It looks at the cluster around an object where waiting for that object alone would never end. */
export class HealthChecker {
  /** Why objects were let pass. */
  readonly notes = new Set<string>();
  readonly #session: Session;
  readonly #rules: HealthRules;
  readonly #mayEnableNodes: boolean;
  readonly #verdicts = new WeakMap<KubeObject, Promise<Health>>();
  #nodes: Promise<KubeObject[]> | undefined;
  #isNodeless: Promise<boolean> | undefined;

  constructor(session: Session, wanted: Wanted[], rules: HealthRules = new Map()) {
    this.#session = session;
    this.#rules = rules;
    this.#mayEnableNodes = wanted.some(
      ({ id, object }) =>
        groupKind(id) === DAEMON_SET || valueAt(object, "spec", "template", "spec", "hostNetwork") === true,
    );
  }

  of(live: KubeObject): Promise<Health> {
    const verdict = this.#verdicts.get(live) ?? this.#check(live);
    this.#verdicts.set(live, verdict);
    return verdict;
  }

  async #check(live: KubeObject): Promise<Health> {
    const kind = groupKind(idOf(live));
    const health = healthOf(live, this.#rules.get(kind));
    if (
      health.state === "current" ||
      health === UNSEEN ||
      live.metadata.deletionTimestamp ||
      this.#rules.has(kind)
    )
      return health;
    try {
      if (kind === DAEMON_SET) return await this.#withoutDownNodes(live, health.why);
      if (kind === "PersistentVolumeClaim" && (await this.#awaitsFirstPod(live))) return CURRENT;
      if (NEED_A_NODE.includes(kind) && (await this.#comesBeforeNodes())) {
        this.notes.add("the cluster has no nodes yet, so no pod runs");
        return CURRENT;
      }
    } catch (error) {
      // Without the right to look around, the plain rule holds.
      if (isClusterWide(error)) throw error;
    }
    return health;
  }

  async #withoutDownNodes(daemonSet: KubeObject, why: string): Promise<Health> {
    const { api } = this.#session;
    const shortfall = excusableShortfall(daemonSet);
    if (shortfall === undefined) return progressing(why);
    const down = downNodes(
      daemonSet,
      await (this.#nodes ??= listAll(api, { type: NODE }).then(({ objects }) => objects)),
    );
    if (down.length === 0) return progressing(why);
    if (shortfall <= down.length) {
      const labels = valueAt(daemonSet, "spec", "template", "metadata", "labels");
      const labelSelector = Object.keys(isJsonObject(labels) ? labels : {})
        .map((key) => `${key}=${textAt(labels, key) ?? ""}`)
        .join();
      const pods = await listAll(api, { type: POD, namespace: daemonSet.metadata.namespace, labelSelector });
      const own = pods.objects.filter((pod) =>
        objectsAt(pod, "metadata", "ownerReferences").some(({ uid }) => uid === daemonSet.metadata.uid),
      );
      if (isWellElsewhere(daemonSet, own, down)) {
        this.notes.add(
          `${describeId(idOf(daemonSet))} is not awaited on nodes that are not Ready: ${listSome(down)}`,
        );
        return CURRENT;
      }
    }
    return progressing(`${why}; nodes that are not Ready: ${listSome(down, 3)}`);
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
      textAt(await this.#session.api.get(STORAGE_CLASS, { name }), "volumeBindingMode") ===
      "WaitForFirstConsumer"
    );
  }

  /** A bundle with a DaemonSet, or an operator on the host's network, may be what the first node needs in order to join. */
  async #comesBeforeNodes(): Promise<boolean> {
    const { api, live } = this.#session;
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
