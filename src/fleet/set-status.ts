import type { BundleSetStatus, ClusterSample } from "../../schemas/api/bundle-set.ts";
import type { Reason } from "../../schemas/api/reasons.ts";
import { isBehind, type Member, type Releases } from "./rollout/assignment.ts";

const SAMPLE_SIZE = 10;
const MAX_MESSAGE_LENGTH = 300;

interface Finding extends ClusterSample {
  isFailure: boolean;
}

export interface Summary {
  clusters: NonNullable<BundleSetStatus["clusters"]>;
  /** The worst thing that keeps the set from being Ready. */
  trouble: { reason: Reason; message: string } | undefined;
}

/** Counts and a short sample, so that the status stays small however large the fleet. */
export function summarise(members: Member[], releases: Releases): Summary {
  const findings = members
    .flatMap((member) => findingOn(member, releases) ?? [])
    .sort((left, right) => Number(right.isFailure) - Number(left.isFailure));
  const count = (test: (member: Member) => unknown): number => members.filter(test).length;
  const sample = findings.slice(0, SAMPLE_SIZE).map(({ name, reason, message }) => ({
    name,
    reason,
    message: Array.from(message.slice(0, 2 * MAX_MESSAGE_LENGTH))
      .slice(0, MAX_MESSAGE_LENGTH)
      .join(""),
  }));
  const [worst] = findings;
  const others = findings.length > 1 ? ` (and ${findings.length - 1} more)` : "";
  return {
    clusters: {
      matched: members.length,
      ready: count(({ standing }) => standing.state === "healthy"),
      updated: count(
        (member) =>
          member.assigned &&
          fitsTarget(member, releases) &&
          !isBehind(member, releases) &&
          member.standing.state !== "unknown",
      ),
      failed: findings.filter(({ isFailure }) => isFailure).length,
      sample: sample.length > 0 ? sample : undefined,
    },
    trouble: worst && {
      reason: worst.isFailure
        ? "ClustersNotReady"
        : ((["NoBundleFits", "BundleNotReady"] as const).find((reason) => reason === worst.reason) ??
          "Progressing"),
      message: `the cluster ${worst.name}${others}: ${worst.message}`,
    },
  };
}

function fitsTarget({ version, labels }: Member, { target }: Releases): boolean {
  return version !== undefined && target.usableShareFor(version, labels) !== undefined;
}

function findingOn(member: Member, releases: Releases): Finding | undefined {
  const { name, version, labels, assigned, standing, isPaused, isHeld, isBlocked } = member;
  const note = (reason: string, message: string): Finding => ({ name, reason, message, isFailure: false });
  if (
    ["failed", "erring", "unreachable"].includes(standing.state) &&
    standing.reason !== "ClusterNotReady" &&
    !isPaused
  )
    return { ...note(standing.reason, standing.message), isFailure: true };
  if (version && !fitsTarget(member, releases) && !(isHeld && assigned?.version === version)) {
    const kept = assigned ? "; what runs there is kept" : "";
    const bundle = releases.target.shareFor(version, labels)?.bundle;
    return bundle
      ? note("BundleNotReady", `its Bundle ${bundle} is missing, or has no artifact that can be read${kept}`)
      : note("NoBundleFits", `no bundle is for Kubernetes ${version}${kept}; add one to spec.bundles`);
  }
  const isWaiting = !isHeld && isBehind(member, releases);
  if (standing.state === "healthy" && !isWaiting) return undefined;
  if (isPaused) return note("Paused", "it is paused, or its deployment is suspended");
  if (standing.state !== "healthy") return note(standing.reason, standing.message);
  return isBlocked
    ? note("DependencyNotReady", "its update waits for a set in dependsOn")
    : note("Progressing", `it has yet to get release ${releases.target.id}`);
}
