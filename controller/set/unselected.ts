import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import type { BundleSet } from "../../schemas/api/bundle-set.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import { mapConcurrently } from "../../src/base/concurrency.ts";
import { shortHash } from "../../src/base/digest.ts";
import { listSome, plural } from "../../src/base/failure.ts";
import { awaitsDeleteHook, isPaused } from "../../src/clusterapi/cluster.ts";
import type { RolloutWait } from "../../src/fleet/rollout/plan.ts";
import { maxUnavailable, selects } from "../../src/fleet/selection.ts";
import { approvalsOf } from "../../src/status/approvals.ts";
import type { ClusterReader } from "../clusterapi/clusters.ts";
import { keyOf } from "../runtime/cache.ts";
import type { ResourceEvent } from "../runtime/events.ts";
import type { DeploymentWriter } from "./deployments.ts";

/** Relabelling many clusters with one command causes many events. This delay lets them be counted together. */
const SETTLE_MS = 3000;

/** Uninstalls or orphans the deployments of clusters that a set no longer selects. */
export class UnselectedClusters {
  readonly #writer: DeploymentWriter;
  readonly #clusters: ClusterReader;
  readonly #firstSeen = new Map<string, { id: string; atMs: number }>();

  constructor(writer: DeploymentWriter, clusters: ClusterReader) {
    this.#writer = writer;
    this.#clusters = clusters;
  }

  async handle(
    set: BundleSet,
    unselectedDeployments: [string, BundleDeployment][],
    clusterCount: number,
  ): Promise<{ wait: RolloutWait | undefined; events: ResourceEvent[] }> {
    const found = await mapConcurrently(unselectedDeployments, 16, async ([name, deployment]) => ({
      name,
      deployment,
      cluster: await this.#clusters.find({ namespace: set.metadata.namespace, name }),
    }));
    const unpaused = found.filter(
      ({ cluster, deployment }) => !cluster || (!isPaused(cluster) && !isPaused(deployment)),
    );
    const isLive = ({ cluster }: (typeof found)[number]): boolean =>
      cluster !== undefined && !cluster.metadata.deletionTimestamp;
    const gone = unpaused.filter(
      ({ cluster }) => !cluster || (cluster.metadata.deletionTimestamp && !isLeftToHook(set, cluster)),
    );
    // The selector is checked again, because `find` may return a newer Cluster than the list that the selection used.
    const unselected = unpaused.filter(
      (entry) => isLive(entry) && !selects(set.spec.clusterSelector, entry.cluster?.metadata.labels),
    );
    const toRemove = unselected.filter(({ deployment }) => !deployment.metadata.deletionTimestamp);
    const isUninstall = set.spec.onUnselect === "Delete";

    await mapConcurrently(isUninstall ? gone : [...gone, ...unselected], 16, ({ deployment }) =>
      this.#writer.remove(deployment, "Orphan"),
    );
    const names = listSome(toRemove.map(({ name }) => name));
    const wait =
      isUninstall && toRemove.length > 0
        ? this.#uninstallWait(
            set,
            unselected.map(({ deployment }) => deployment),
            names,
            clusterCount,
          )
        : undefined;
    if (wait) return { wait, events: [] };
    this.forget(keyOf(set.metadata));
    if (isUninstall)
      await mapConcurrently(toRemove, 16, ({ deployment }) => this.#writer.remove(deployment, "Delete"));
    const done = `no longer selected, so the add-on is ${isUninstall ? "removed from" : "left in"} ${names}`;
    const pending = listSome(unselected.map(({ deployment }) => deployment.metadata.name));
    const message = `waiting for the deployments of unselected clusters to be deleted: ${pending}`;
    return {
      wait: unselected.length > 0 ? { reason: "Progressing", message } : undefined,
      events: toRemove.length > 0 ? [{ type: "Normal", reason: "RolloutStep", message: done }] : [],
    };
  }

  forget(key: string): void {
    this.#firstSeen.delete(key);
  }

  #uninstallWait(
    set: BundleSet,
    unselected: BundleDeployment[],
    names: string,
    clusterCount: number,
  ): RolloutWait | undefined {
    const id = shortHash(
      `unselect ${unselected
        .map(({ metadata }) => metadata.uid)
        .sort()
        .join()}`,
    );
    const message = `uninstall from ${plural(unselected.length, "cluster")} that are no longer selected (${names})`;
    if (approvalsOf(set).includes(id)) return undefined;
    if (unselected.length > maxUnavailable(set.spec, clusterCount))
      return {
        reason: "ApprovalRequired",
        message: `waiting for approval to ${message}`,
        approval: { id, message },
      };
    const seen = this.#firstSeen.get(keyOf(set.metadata));
    const atMs = seen?.id === id ? seen.atMs : Date.now();
    this.#firstSeen.set(keyOf(set.metadata), { id, atMs });
    return Date.now() < atMs + SETTLE_MS
      ? { reason: "Progressing", message: `about to uninstall from ${names}`, untilMs: atMs + SETTLE_MS }
      : undefined;
  }
}

/** Returns true if the BeforeClusterDelete hook will uninstall the deployment, in dependency order. */
function isLeftToHook({ spec }: BundleSet, cluster: KubeObject): boolean {
  return (
    spec.lifecycle?.deleteBeforeCluster === true &&
    awaitsDeleteHook(cluster) &&
    selects(spec.clusterSelector, cluster.metadata.labels)
  );
}
