import { SET_LABEL, SHARD_LABEL } from "../../schemas/api/annotations.ts";
import { BUNDLE_DEPLOYMENT, type BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import type { BundleSet } from "../../schemas/api/bundle-set.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import { mapConcurrently } from "../../src/base/concurrency.ts";
import { Failure, listSome } from "../../src/base/failure.ts";
import { isSameJson } from "../../src/base/json.ts";
import {
  assignmentOf,
  clusterOf,
  type DesiredDeployment,
  desiredDeployment,
  mergeDeployment,
  withReleaseTime,
} from "../../src/fleet/desired-deployment.ts";
import type { ClusterState } from "../../src/fleet/rollout/assignment.ts";
import type { RolloutPlan } from "../../src/fleet/rollout/plan.ts";
import { immediateSettings } from "../../src/fleet/selection.ts";
import { inShard, shardFor } from "../../src/fleet/sharding.ts";
import { abortsReconcile, hasStatus } from "../../src/kube/api-error.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import { type Cache, keyOf, withoutManagedFields } from "../runtime/cache.ts";
import type { ResourceEvent } from "../runtime/events.ts";
import type { SetSnapshot } from "./snapshot.ts";

/** Returns the key of the set that the deployment's label names. */
export function setKeyOf({ metadata: { namespace, labels } }: BundleDeployment): string | undefined {
  const name = labels?.[SET_LABEL];
  return name && keyOf({ namespace, name });
}

/**
 * Lists and writes a set's deployments. Every update has the resourceVersion that was read as its precondition, and its
 * response is cached immediately.
 */
export class DeploymentWriter {
  readonly #api: KubeApi;
  readonly #cache: Cache<BundleDeployment>;

  constructor(api: KubeApi, cache: Cache<BundleDeployment>) {
    this.#api = api;
    this.#cache = cache;
  }

  /** Returns the set's deployments by the name of their Cluster. */
  of(set: BundleSet): Map<string, BundleDeployment> {
    const deployments = new Map<string, BundleDeployment>();
    for (const deployment of this.#cache.byIndex(setKeyOf, keyOf(set.metadata))) {
      const cluster = clusterOf(deployment, set.metadata.name);
      if (cluster) deployments.set(cluster, deployment);
    }
    return deployments;
  }

  async create(desired: DesiredDeployment): Promise<void> {
    this.#cache.update(
      withoutManagedFields(
        await this.#api.create(BUNDLE_DEPLOYMENT, desired as unknown as KubeObject),
      ) as unknown as BundleDeployment,
    );
  }

  /** Writes only if something changed. */
  async update(existing: BundleDeployment, next: DesiredDeployment): Promise<BundleDeployment> {
    if (isSameJson([next.metadata, next.spec], [existing.metadata, existing.spec])) return existing;
    const written = withoutManagedFields(
      await this.#api.replace(BUNDLE_DEPLOYMENT, next as unknown as KubeObject),
    ) as unknown as BundleDeployment;
    this.#cache.updateIfPresent(written);
    return written;
  }

  /**
   * Deletes a deployment with this policy. A terminating deployment is never changed to Delete, because a user may have
   * set Orphan to unblock it.
   */
  async remove(
    deployment: BundleDeployment,
    deletionPolicy: "Delete" | "Orphan",
    annotations?: Record<string, string>,
  ): Promise<void> {
    const isTerminating = deployment.metadata.deletionTimestamp !== undefined;
    if (isTerminating && deletionPolicy === "Delete") return;
    const updated = await this.update(deployment, {
      ...deployment,
      metadata: {
        ...deployment.metadata,
        annotations: { ...deployment.metadata.annotations, ...annotations },
      },
      spec: { ...deployment.spec, deletionPolicy },
    });
    if (!isTerminating) await this.#api.delete(BUNDLE_DEPLOYMENT, updated);
  }
}

export interface SyncDeploymentsDeps {
  writer: DeploymentWriter;
  /** The shards over which deployments are spread. */
  shards: string[];
}

/** Writes each cluster's deployment with its assigned release. A failed write does not stop the others. */
export async function syncDeployments(
  set: BundleSet,
  snapshot: SetSnapshot,
  { clusterStates, record, granted }: RolloutPlan & { granted: string[] },
  deps: SyncDeploymentsDeps,
): Promise<{ clusterStates: ClusterState[]; writeError: Failure | undefined; events: ResourceEvent[] }> {
  let writeError: Failure | undefined;
  const previousStates = new Map(
    snapshot.clusterStates.map((clusterState) => [clusterState.name, clusterState]),
  );
  const moved = new Map<string, string[]>();
  const results = await mapConcurrently(clusterStates, 16, async (clusterState): Promise<ClusterState> => {
    const before = previousStates.get(clusterState.name);
    try {
      await syncDeployment(clusterState, set, { ...snapshot, record }, deps, granted);
      const release = clusterState.assigned?.release;
      if (release && clusterState.deployment !== before?.deployment) {
        const names = moved.get(release) ?? [];
        names.push(clusterState.name);
        moved.set(release, names);
      }
      return clusterState;
    } catch (error) {
      if (abortsReconcile(error) || !(error instanceof Failure)) throw error;
      // Someone else changed the deployment, and that change triggers another reconcile.
      if (hasStatus(error, 409) && snapshot.deployments.has(clusterState.name)) return before ?? clusterState;
      const message = `the deployment for ${clusterState.name} cannot be written: ${error.message}`;
      writeError ??= new Failure(hasStatus(error, 422) ? "InvalidSpec" : error.reason, message, {
        permanent: hasStatus(error, 422),
      });
      return {
        ...clusterState,
        assigned: before?.assigned,
        deployment: { state: "failed", reason: writeError.reason, message },
      };
    }
  });
  const events = [...moved].map(([release, names]): ResourceEvent => ({
    type: "Normal",
    reason: "RolloutStep",
    message: `assigned release ${release} to ${listSome(names.sort(), 10)}`,
  }));
  return { clusterStates: results, writeError, events };
}

async function syncDeployment(
  clusterState: ClusterState,
  set: BundleSet,
  snapshot: SetSnapshot,
  { writer, shards }: SyncDeploymentsDeps,
  granted: string[],
): Promise<void> {
  const { name, labels, assigned, isPaused, soakRequest } = clusterState;
  const cluster = snapshot.clusters.get(name);
  const existing = snapshot.deployments.get(name);
  const release = snapshot.releases.find(assigned?.release);
  if (isPaused || !cluster) return;
  const desired =
    assigned && release && desiredDeployment(set, cluster, release, assigned, snapshot.findSet, soakRequest);
  // The shard is not part of a release unless the template names it, so that deployments leave a removed shard
  // immediately.
  const shard = release?.document.metadata?.labels?.[SHARD_LABEL] ?? shardFor(cluster, shards);
  if (!existing) return desired && writer.create(inShard(withReleaseTime(desired, snapshot.record), shard));
  const next = desired
    ? mergeDeployment(desired, existing, snapshot.releases.find(assignmentOf(existing).release), granted)
    : {
        ...existing,
        spec: { ...existing.spec, deletionPolicy: immediateSettings(set.spec, labels).deletionPolicy },
      };
  await writer.update(existing, inShard(next, shard));
}
