import { SHARD_LABEL } from "../../schemas/annotations.ts";
import type { BundleSet } from "../../schemas/bundle-set.ts";
import { Failure, listSome } from "../../src/failure.ts";
import type { Member } from "../../src/fleet/assignment.ts";
import { assignmentOf, draftDeployment, updatedTo, withReleaseTime } from "../../src/fleet/deployment.ts";
import type { Step } from "../../src/fleet/rollout.ts";
import { unstagedFor } from "../../src/fleet/selection.ts";
import { inShard, shardFor } from "../../src/fleet/shards.ts";
import { hasStatus, isClusterWide } from "../../src/kube/api-error.ts";
import { mapConcurrently } from "../../src/waiting.ts";
import type { Pass } from "../runtime/reconciler.ts";
import type { Children } from "./children.ts";
import type { Fleet } from "./survey.ts";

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
