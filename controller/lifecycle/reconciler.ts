// This folder connects add-ons to the lifecycle of Clusters and Machines. `extension.ts` serves Cluster API's runtime
// hooks, and `gates.ts` decides whether they block. This reconciler runs Machine hooks (`machines.ts`), manages node
// leases, and keeps our condition on the Cluster current.
import type { BundleSet } from "../../schemas/api/bundle-set.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import { mapConcurrently } from "../../src/base/concurrency.ts";
import { Failure, messageOf } from "../../src/base/failure.ts";
import { isPaused, pausesMachines } from "../../src/clusterapi/cluster.ts";
import { nodeNameOf } from "../../src/clusterapi/machine.ts";
import { hasStatus } from "../../src/kube/api-error.ts";
import type { KubeApi, ObjectKey } from "../../src/kube/client.ts";
import type { Clusters } from "../clusterapi/clusters.ts";
import { type Cache, keyOf } from "../runtime/cache.ts";
import type { Log } from "../runtime/log.ts";
import { WorkQueue } from "../runtime/queue.ts";
import type { ClusterIndex } from "./cluster-index.ts";
import { dropStaleHolds, reportAvailability } from "./cluster-status.ts";
import { type MachineContext, type MachineDeps, reconcileMachine } from "./machines.ts";
import { NodeLeases } from "./node-leases.ts";

export interface LifecycleReconcilerDeps extends MachineDeps {
  sets: Cache<BundleSet>;
  clusterIndex: ClusterIndex;
  clusters: Clusters;
  /** Connects to a Cluster as the user of its kubeconfig. The connection stays open until `disconnect`. */
  connect(cluster: ObjectKey): Promise<KubeApi>;
  disconnect(cluster: ObjectKey): void;
  leaseNamespace: string;
  /** Resolves when this replica becomes the leader. Nothing is reconciled before that. */
  elected: Promise<void>;
  /** Is called for a Cluster whose Machines may have changed the status of a set. */
  onChange(clusterKey: string): void;
  log: Log;
}

const JOB_RECHECK_MS = 1000;
/** The poll interval that notices an expired lease or a renewed kubeconfig. */
const LEASE_RECHECK_MS = 30_000;

/**
 * Maintains our annotations and condition on each Cluster and its Machines. It makes no request for a cluster that uses
 * no lifecycle feature.
 */
export class LifecycleReconciler {
  readonly #clusterIndex: ClusterIndex;
  readonly #deps: LifecycleReconcilerDeps;
  readonly #leases = new Map<string, NodeLeases>();
  readonly #queue = new WorkQueue({
    run: (key) => this.#run(key),
    groupOf: (key) => key,
    workers: 16,
    workersPerGroup: 1,
    slowAfterMs: 2000,
    maxInFlight: 1024,
  });

  constructor(deps: LifecycleReconcilerDeps) {
    this.#deps = deps;
    this.#queue.startAfter(deps.elected);
    const enqueue = (key: string): void => this.#queue.add(key, 10);
    this.#clusterIndex = deps.clusterIndex;
    this.#clusterIndex.onChange(enqueue);
    deps.clusters.onChange((_kind, key) => enqueue(key));
    deps.clusters.keys().forEach(enqueue);
    deps.sets.onChange((key, before, after) => {
      const isConcerned =
        (before?.spec.lifecycle ?? after?.spec.lifecycle) &&
        before?.metadata.generation !== after?.metadata.generation;
      if (isConcerned)
        deps.clusters
          .keys()
          .filter((cluster) => cluster.startsWith(key.replace(/\/.*/, "/")))
          .forEach(enqueue);
    });
  }

  async stop(): Promise<void> {
    for (const leases of this.#leases.values()) leases.stop();
    await this.#queue.stop();
  }

  async #run(key: string): Promise<void> {
    try {
      await this.#reconcile(key);
      this.#queue.resetBackoff(key);
    } catch (error) {
      if (this.#deps.api.signal?.aborted) return;
      if (!hasStatus(error, 404, 409))
        this.#deps.log.warn(
          { cluster: key, error: messageOf(error) },
          "cannot reconcile the Cluster's lifecycle",
        );
      this.#queue.retry(key, 30_000);
    }
  }

  async #reconcile(key: string): Promise<void> {
    const { api, clusters } = this.#deps;
    const [namespace = "", name = ""] = key.split("/");
    const machines = this.#clusterIndex.machinesIn(key).filter((machine) => !isPaused(machine));
    const cluster = await clusters.find({ namespace, name });
    if (cluster && pausesMachines(cluster)) return;

    const hooks = cluster ? this.#clusterIndex.hooksIn(key) : [];
    const wantsLeases =
      cluster !== undefined &&
      machines.length > 0 &&
      (hooks.length > 0 || this.#clusterIndex.setsOf(cluster).some(({ spec }) => spec.lifecycle?.nodeLeases));
    const context: MachineContext = {
      hooks,
      unreported: this.#clusterIndex
        .deploymentsIn(key)
        .filter(({ metadata, status }) => !metadata.deletionTimestamp && !status?.appliedRevision)
        .map(({ metadata }) => metadata.name),
      isClusterTerminating: cluster?.metadata.deletionTimestamp !== undefined,
      leases: wantsLeases ? await this.#leasesOf({ namespace, name }) : undefined,
    };
    const results = await mapConcurrently(machines, 8, (machine) =>
      reconcileMachine(machine, context, this.#deps),
    );
    if (results.some(({ isHeld }) => isHeld)) this.#queue.add(key, JOB_RECHECK_MS);
    if (hooks.length > 0) this.#deps.onChange(key);
    if (cluster && !isPaused(cluster)) {
      await dropStaleHolds(api, cluster, this.#clusterIndex);
      if (!context.isClusterTerminating) await reportAvailability(api, cluster, this.#clusterIndex);
    }
    await this.#releaseUnusedLeases(
      { namespace, name },
      machines.filter((_, index) => results[index]?.isActing),
      wantsLeases,
    );
  }

  async #leasesOf(cluster: ObjectKey): Promise<NodeLeases | Failure> {
    const key = keyOf(cluster);
    try {
      const api = await this.#deps.connect(cluster);
      const known = this.#leases.get(key);
      if (known?.server === api.server) return known;
      known?.stop();
      const leases = new NodeLeases(api, this.#deps.leaseNamespace, this.#deps.log, () =>
        this.#queue.add(key, 10),
      );
      this.#leases.set(key, leases);
      return leases;
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      return error;
    }
  }

  async #releaseUnusedLeases(cluster: ObjectKey, acting: KubeObject[], areWanted: boolean): Promise<void> {
    const key = keyOf(cluster);
    const leases = this.#leases.get(key);
    try {
      await leases?.releaseExcept(new Set(acting.map(nodeNameOf)));
    } finally {
      if (areWanted) {
        this.#queue.add(key, LEASE_RECHECK_MS);
      } else {
        leases?.stop();
        this.#leases.delete(key);
        this.#deps.disconnect(cluster);
      }
    }
  }
}
