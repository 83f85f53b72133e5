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

/** A set's deployments. Every write names the version that was decided on, and its answer goes into the cache at once. */
export class DeploymentWriter {
  readonly #api: KubeApi;
  readonly #cache: Cache<BundleDeployment>;

  constructor(api: KubeApi, cache: Cache<BundleDeployment>) {
    this.#api = api;
    this.#cache = cache;
  }

  /** By the name of their Cluster. */
  of(set: BundleSet): Map<string, BundleDeployment> {
    const children = new Map<string, BundleDeployment>();
    for (const deployment of this.#cache.byIndex(setKeyOf, keyOf(set.metadata))) {
      const cluster = clusterOf(deployment, set.metadata.name);
      if (cluster) children.set(cluster, deployment);
    }
    return children;
  }

  async create(draft: DesiredDeployment): Promise<void> {
    this.#cache.update(
      withoutManagedFields(
        await this.#api.create(BUNDLE_DEPLOYMENT, draft as unknown as KubeObject),
      ) as unknown as BundleDeployment,
    );
  }

  /** Writes only if something changed. */
  async update(present: BundleDeployment, next: DesiredDeployment): Promise<BundleDeployment> {
    if (isSameJson([next.metadata, next.spec], [present.metadata, present.spec])) return present;
    const written = withoutManagedFields(
      await this.#api.replace(BUNDLE_DEPLOYMENT, next as unknown as KubeObject),
    ) as unknown as BundleDeployment;
    this.#cache.updateIfPresent(written);
    return written;
  }

  /** One that is already going is never changed to uninstall: someone may have chosen Orphan as the way out. */
  async remove(
    child: BundleDeployment,
    deletionPolicy: "Delete" | "Orphan",
    marks?: Record<string, string>,
  ): Promise<void> {
    const isTerminating = child.metadata.deletionTimestamp !== undefined;
    if (isTerminating && deletionPolicy === "Delete") return;
    const updated = await this.update(child, {
      ...child,
      metadata: { ...child.metadata, annotations: { ...child.metadata.annotations, ...marks } },
      spec: { ...child.spec, deletionPolicy },
    });
    if (!isTerminating) await this.#api.delete(BUNDLE_DEPLOYMENT, updated);
  }
}

export interface SyncDeploymentsDeps {
  children: DeploymentWriter;
  /** Those over which deployments are spread. */
  shards: string[];
}

/** Writes each member's deployment as assigned. One that cannot be written stops no other. */
export async function syncDeployments(
  set: BundleSet,
  snapshot: SetSnapshot,
  { clusterStates, record, granted }: RolloutPlan & { granted: string[] },
  outlet: SyncDeploymentsDeps,
): Promise<{ clusterStates: ClusterState[]; refusal: Failure | undefined; events: ResourceEvent[] }> {
  let refusal: Failure | undefined;
  const earlier = new Map(snapshot.clusterStates.map((member) => [member.name, member]));
  const moved = new Map<string, string[]>();
  const results = await mapConcurrently(clusterStates, 16, async (member): Promise<ClusterState> => {
    const before = earlier.get(member.name);
    try {
      await syncDeployment(member, set, { ...snapshot, record }, outlet, granted);
      const release = member.assigned?.release;
      if (release && member.deployment !== before?.deployment && !moved.get(release)?.push(member.name))
        moved.set(release, [member.name]);
      return member;
    } catch (error) {
      if (abortsReconcile(error) || !(error instanceof Failure)) throw error;
      // The deployment changed under us, and that change brings another pass.
      if (hasStatus(error, 409) && snapshot.children.has(member.name)) return before ?? member;
      const message = `the deployment for ${member.name} cannot be written: ${error.message}`;
      refusal ??= new Failure(hasStatus(error, 422) ? "InvalidSpec" : error.reason, message, {
        permanent: hasStatus(error, 422),
      });
      return {
        ...member,
        assigned: before?.assigned,
        deployment: { state: "failed", reason: refusal.reason, message },
      };
    }
  });
  const events = [...moved].map(([release, names]): ResourceEvent => ({
    type: "Normal",
    reason: "RolloutStep",
    message: `gave release ${release} to ${listSome(names.sort(), 10)}`,
  }));
  return { clusterStates: results, refusal, events };
}

async function syncDeployment(
  member: ClusterState,
  set: BundleSet,
  snapshot: SetSnapshot,
  { children, shards }: SyncDeploymentsDeps,
  granted: string[],
): Promise<void> {
  const { name, labels, assigned, isPaused, soakRequest } = member;
  const [cluster, present, release] = [
    snapshot.clusters.get(name),
    snapshot.children.get(name),
    snapshot.releases.find(assigned?.release),
  ];
  if (isPaused || !cluster) return;
  const draft =
    assigned && release && desiredDeployment(set, cluster, release, assigned, snapshot.findSet, soakRequest);
  // It is no part of a release unless the template names it, so that a removed shard is left at once.
  const shard = release?.document.metadata?.labels?.[SHARD_LABEL] ?? shardFor(cluster, shards);
  if (!present) return draft && children.create(inShard(withReleaseTime(draft, snapshot.record), shard));
  const next = draft
    ? mergeDeployment(draft, present, snapshot.releases.find(assignmentOf(present).release), granted)
    : {
        ...present,
        spec: { ...present.spec, deletionPolicy: immediateSettings(set.spec, labels).deletionPolicy },
      };
  await children.update(present, inShard(next, shard));
}
