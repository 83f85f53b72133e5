import { type BundleDeployment, hasFinished } from "../../schemas/bundle-deployment.ts";
import type { BundleSet } from "../../schemas/bundle-set.ts";
import type { KubeObject } from "../../schemas/object.ts";
import {
  isInitialized,
  isOfEarlierCluster,
  isPaused,
  runningVersionOf,
} from "../../src/clusterapi/cluster.ts";
import { Failure } from "../../src/failure.ts";
import type { Member } from "../../src/fleet/assignment.ts";
import { assignmentOf, dependenciesIn, type SetFinder } from "../../src/fleet/deployment.ts";
import { type Neighbours, whyUnmet } from "../../src/fleet/prerequisites.ts";
import type { Release } from "../../src/fleet/release.ts";
import { unstagedFor } from "../../src/fleet/selection.ts";
import { type Standing, standingOf } from "../../src/fleet/standing.ts";
import { believedVersion } from "../../src/fleet/version.ts";
import type { ClusterReader } from "../runtime/clusters.ts";
import type { Probe } from "./versions.ts";

export interface Lookout {
  set: BundleSet;
  target: Release;
  clusters: ClusterReader;
  probe: (cluster: KubeObject) => Probe;
  findSet: SetFinder;
  neighbours: Neighbours;
  nowMs: number;
}

/** All that the rollout needs to know of one selected cluster. */
export async function readMember(
  cluster: KubeObject,
  deployment: BundleDeployment | undefined,
  lookout: Lookout,
): Promise<Member> {
  const { set, target, findSet, neighbours, nowMs } = lookout;
  const { name, labels } = cluster.metadata;
  const own = deployment && !isOfEarlierCluster(deployment, cluster) ? deployment : undefined;
  const assigned = own && assignmentOf(own);
  const isStill =
    isPaused(cluster) ||
    (deployment !== undefined && (isPaused(deployment) || deployment.spec.suspend === true));
  const { version, problem } =
    isInitialized(cluster) && !isStill
      ? await readVersion(cluster, assigned?.version, lookout)
      : { version: assigned?.version, problem: undefined };
  const share = version ? target.shareFor(version, labels) : undefined;
  const dependencies = (share && dependenciesIn(cluster, share, findSet)) ?? [];
  return {
    name,
    labels,
    version,
    // One that is on its way out cannot be changed, and is made again once it has gone.
    isPaused: isStill || deployment?.metadata.deletionTimestamp !== undefined,
    isHeld:
      unstagedFor(set.spec, labels).hold ||
      (own !== undefined && hasFinished(own) && share?.spec.mode !== "Reconcile"),
    isBlocked: dependencies.some((dependency) => whyUnmet(dependency, neighbours)),
    assigned,
    standing: own ? standingOf(own, nowMs) : whyNotInstalled(cluster, version, problem),
  };
}

function whyNotInstalled(
  cluster: KubeObject,
  version: string | undefined,
  problem: string | undefined,
): Standing {
  if (!isInitialized(cluster))
    return {
      state: "unreachable",
      reason: "ClusterNotReady",
      message: "its control plane is not initialised yet",
    };
  if (problem)
    return {
      state: "unreachable",
      reason: "ClusterUnreachable",
      message: `its version is not known: ${problem}`,
    };
  return {
    state: "unknown",
    reason: "Progressing",
    message: version ? "it waits for a release that has not failed" : "its version is not known yet",
  };
}

async function readVersion(
  cluster: KubeObject,
  recorded: string | undefined,
  { clusters, probe, nowMs }: Lookout,
): Promise<{ version: string | undefined; problem?: string | undefined }> {
  try {
    const version = runningVersionOf(await clusters.provider(cluster, "controlPlaneRef"));
    if (version) return { version };
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    // The API server could be ahead of the control plane object, which would then switch the bundle back.
    if (recorded) return { version: recorded };
  }
  const { heard, problem } = probe(cluster);
  return { version: believedVersion(heard, recorded, nowMs), problem };
}
