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

/** One command that relabels many clusters arrives as many events, which must be counted together. */
const SETTLE_MS = 3000;

/** Deals with the deployments of clusters that a set no longer selects. */
export class UnselectedClusters {
  readonly #children: DeploymentWriter;
  readonly #clusters: ClusterReader;
  readonly #firstSeen = new Map<string, { id: string; atMs: number }>();

  constructor(children: DeploymentWriter, clusters: ClusterReader) {
    this.#children = children;
    this.#clusters = clusters;
  }

  async handle(
    set: BundleSet,
    leaving: [string, BundleDeployment][],
    fleetSize: number,
  ): Promise<{ wait: RolloutWait | undefined; events: ResourceEvent[] }> {
    const found = await mapConcurrently(leaving, 16, async ([name, child]) => ({
      name,
      child,
      cluster: await this.#clusters.find({ namespace: set.metadata.namespace, name }),
    }));
    const free = found.filter(({ cluster, child }) => !cluster || (!isPaused(cluster) && !isPaused(child)));
    const isLive = ({ cluster }: (typeof found)[number]): boolean =>
      cluster !== undefined && !cluster.metadata.deletionTimestamp;
    const gone = free.filter(
      ({ cluster }) => !cluster || (cluster.metadata.deletionTimestamp && !isLeftToHook(set, cluster)),
    );
    // `find` may be ahead of the list that the selection was made from.
    const unselected = free.filter(
      (entry) => isLive(entry) && !selects(set.spec.clusterSelector, entry.cluster?.metadata.labels),
    );
    const staying = unselected.filter(({ child }) => !child.metadata.deletionTimestamp);
    const isUninstall = set.spec.onUnselect === "Delete";

    await mapConcurrently(isUninstall ? gone : [...gone, ...unselected], 16, ({ child }) =>
      this.#children.remove(child, "Orphan"),
    );
    const names = listSome(staying.map(({ name }) => name));
    const wait =
      isUninstall && staying.length > 0
        ? this.#whyNotYet(
            set,
            unselected.map(({ child }) => child),
            names,
            fleetSize,
          )
        : undefined;
    if (wait) return { wait, events: [] };
    this.forget(keyOf(set.metadata));
    if (isUninstall)
      await mapConcurrently(staying, 16, ({ child }) => this.#children.remove(child, "Delete"));
    const done = `no longer selected, so the add-on is ${isUninstall ? "removed from" : "left in"} ${names}`;
    const pending = listSome(unselected.map(({ child }) => child.metadata.name));
    const message = `waiting for the deployments of unselected clusters to go: ${pending}`;
    return {
      wait: unselected.length > 0 ? { reason: "Progressing", message } : undefined,
      events: staying.length > 0 ? [{ type: "Normal", reason: "RolloutStep", message: done }] : [],
    };
  }

  forget(key: string): void {
    this.#firstSeen.delete(key);
  }

  #whyNotYet(
    set: BundleSet,
    unselected: BundleDeployment[],
    names: string,
    fleetSize: number,
  ): RolloutWait | undefined {
    const id = shortHash(
      `unselect ${unselected
        .map(({ metadata }) => metadata.uid)
        .sort()
        .join()}`,
    );
    const message = `uninstall from ${plural(unselected.length, "cluster")} that are no longer selected (${names})`;
    if (approvalsOf(set).includes(id)) return undefined;
    if (unselected.length > maxUnavailable(set.spec, fleetSize))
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

/** The extension uninstalls it, in its turn. */
function isLeftToHook({ spec }: BundleSet, cluster: KubeObject): boolean {
  return (
    spec.lifecycle?.deleteBeforeCluster === true &&
    awaitsDeleteHook(cluster) &&
    selects(spec.clusterSelector, cluster.metadata.labels)
  );
}
