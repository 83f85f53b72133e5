import { SHARD_LABEL } from "../../schemas/api/annotations.ts";
import { BUNDLE_DEPLOYMENT, type BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import type { BundleSet } from "../../schemas/api/bundle-set.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import { mapConcurrently } from "../../src/base/concurrency.ts";
import { Failure, listSome } from "../../src/base/failure.ts";
import { isSameJson } from "../../src/base/json.ts";
import {
  assignmentOf,
  clusterOf,
  type Draft,
  draftDeployment,
  updatedTo,
  withReleaseTime,
} from "../../src/fleet/desired-deployment.ts";
import type { Member } from "../../src/fleet/rollout/assignment.ts";
import type { Step } from "../../src/fleet/rollout/plan.ts";
import { unstagedFor } from "../../src/fleet/selection.ts";
import { inShard, shardFor } from "../../src/fleet/sharding.ts";
import { hasStatus, isClusterWide } from "../../src/kube/api-error.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import { type Cache, withoutManagedFields } from "../runtime/cache.ts";
import type { Pass } from "../runtime/reconciler.ts";
import type { Fleet } from "./snapshot.ts";

/** A set's deployments. Every write names the version that was decided on, and its answer goes into the cache at once. */
export class Children {
  readonly #api: KubeApi;
  readonly #cache: Cache<BundleDeployment>;

  constructor(api: KubeApi, cache: Cache<BundleDeployment>) {
    this.#api = api;
    this.#cache = cache;
  }

  /** By the name of their Cluster. */
  of({ metadata: { namespace, name } }: BundleSet): Map<string, BundleDeployment> {
    const children = new Map<string, BundleDeployment>();
    for (const deployment of this.#cache.values()) {
      const cluster = deployment.metadata.namespace === namespace && clusterOf(deployment, name);
      if (cluster) children.set(cluster, deployment);
    }
    return children;
  }

  async create(draft: Draft): Promise<void> {
    this.#cache.update(
      withoutManagedFields(
        await this.#api.create(BUNDLE_DEPLOYMENT, draft as unknown as KubeObject),
      ) as unknown as BundleDeployment,
    );
  }

  /** Writes only if something changed. */
  async update(present: BundleDeployment, next: Draft): Promise<BundleDeployment> {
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
    const isGoing = child.metadata.deletionTimestamp !== undefined;
    if (isGoing && deletionPolicy === "Delete") return;
    const updated = await this.update(child, {
      ...child,
      metadata: { ...child.metadata, annotations: { ...child.metadata.annotations, ...marks } },
      spec: { ...child.spec, deletionPolicy },
    });
    if (!isGoing) await this.#api.delete(BUNDLE_DEPLOYMENT, updated);
  }
}

export interface Outlet {
  children: Children;
  /** Those over which deployments are spread. */
  shards: string[];
}

/** Writes each member's deployment as assigned. One that cannot be written stops no other. */
export async function deliver(
  set: BundleSet,
  fleet: Fleet,
  { members, record, granted }: Step & { granted: string[] },
  outlet: Outlet,
  pass: Pass<BundleSet>,
): Promise<{ members: Member[]; refusal: Failure | undefined }> {
  let refusal: Failure | undefined;
  const earlier = new Map(fleet.members.map((member) => [member.name, member]));
  const moved = new Map<string, string[]>();
  const results = await mapConcurrently(members, 16, async (member): Promise<Member> => {
    const before = earlier.get(member.name);
    try {
      await deliverTo(member, set, { ...fleet, record }, outlet, granted);
      const release = member.assigned?.release;
      if (release && member.standing !== before?.standing && !moved.get(release)?.push(member.name))
        moved.set(release, [member.name]);
      return member;
    } catch (error) {
      if (isClusterWide(error) || !(error instanceof Failure)) throw error;
      // The deployment changed under us, and that change brings another pass.
      if (hasStatus(error, 409) && fleet.children.has(member.name)) return before ?? member;
      const message = `the deployment for ${member.name} cannot be written: ${error.message}`;
      refusal ??= new Failure(hasStatus(error, 422) ? "InvalidSpec" : error.reason, message, {
        permanent: hasStatus(error, 422),
      });
      return {
        ...member,
        assigned: before?.assigned,
        standing: { state: "failed", reason: refusal.reason, message },
      };
    }
  });
  for (const [release, names] of moved)
    pass.event({
      type: "Normal",
      reason: "RolloutStep",
      message: `gave release ${release} to ${listSome(names.sort(), 10)}`,
    });
  return { members: results, refusal };
}

async function deliverTo(
  member: Member,
  set: BundleSet,
  fleet: Fleet,
  { children, shards }: Outlet,
  granted: string[],
): Promise<void> {
  const { name, labels, assigned, isPaused, soakRequest } = member;
  const [cluster, present, release] = [
    fleet.clusters.get(name),
    fleet.children.get(name),
    fleet.releases.find(assigned?.release),
  ];
  if (isPaused || !cluster) return;
  const draft =
    assigned && release && draftDeployment(set, cluster, release, assigned, fleet.findSet, soakRequest);
  // It is no part of a release unless the template names it, so that a removed shard is left at once.
  const shard = release?.document.metadata?.labels?.[SHARD_LABEL] ?? shardFor(cluster, shards);
  if (!present) return draft && children.create(inShard(withReleaseTime(draft, fleet.record), shard));
  const next = draft
    ? updatedTo(draft, present, fleet.releases.find(assignmentOf(present).release), granted)
    : { ...present, spec: { ...present.spec, deletionPolicy: unstagedFor(set.spec, labels).deletionPolicy } };
  await children.update(present, inShard(next, shard));
}
