import { type BundleDeployment, hasFinished } from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE_SET, type BundleSet, type RolloutRecord } from "../../schemas/api/bundle-set.ts";
import type { Bundle } from "../../schemas/api/bundle.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import { compareText } from "../../schemas/file-tree.ts";
import { mapConcurrently } from "../../src/base/concurrency.ts";
import { Failure } from "../../src/base/failure.ts";
import {
  belongsToDeletedCluster,
  isInitialized,
  isPaused,
  runningVersionOf,
} from "../../src/clusterapi/cluster.ts";
import { type DeploymentLookup, unmetReason } from "../../src/deploy/depends-on.ts";
import { type DeploymentState, deploymentState } from "../../src/fleet/deployment-state.ts";
import { assignmentOf, dependenciesIn, type SetFinder } from "../../src/fleet/desired-deployment.ts";
import { type BundleRevision, Release } from "../../src/fleet/release.ts";
import type { ClusterState, Releases } from "../../src/fleet/rollout/assignment.ts";
import { immediateSettings, selects } from "../../src/fleet/selection.ts";
import { debouncedVersion } from "../../src/fleet/server-version.ts";
import type { ClusterReader, Clusters } from "../clusterapi/clusters.ts";
import { type Cache, keyOf } from "../runtime/cache.ts";
import type { ReconcileContext } from "../runtime/reconciler.ts";
import type { BundleRevisions } from "./bundle-revisions.ts";
import type { DeploymentWriter } from "./deployments.ts";
import { recordOf, releasesNamedBy, type ReleaseStore } from "./release-store.ts";
import type { Probe } from "./version-probe.ts";

export interface ClusterStateDeps {
  set: BundleSet;
  target: Release;
  clusters: ClusterReader;
  probe: (cluster: KubeObject) => Probe;
  findSet: SetFinder;
  neighbours: DeploymentLookup;
  nowMs: number;
}

/** All that the rollout needs to know of one selected cluster. */
export async function readClusterState(
  cluster: KubeObject,
  deployment: BundleDeployment | undefined,
  lookout: ClusterStateDeps,
): Promise<ClusterState> {
  const { set, target, findSet, neighbours, nowMs } = lookout;
  const { name, labels } = cluster.metadata;
  const own = deployment && !belongsToDeletedCluster(deployment, cluster) ? deployment : undefined;
  const assigned = own && assignmentOf(own);
  const isStill =
    isPaused(cluster) ||
    (deployment !== undefined && (isPaused(deployment) || deployment.spec.suspend === true));
  const { version, problem } =
    isInitialized(cluster) && !isStill
      ? await readVersion(cluster, assigned?.version, lookout)
      : { version: assigned?.version, problem: undefined };
  const share = version ? target.specFor(version, labels) : undefined;
  const dependencies = (share && dependenciesIn(cluster, share, findSet)) ?? [];
  return {
    name,
    labels,
    version,
    // One that is on its way out cannot be changed, and is made again once it has gone.
    isPaused: isStill || deployment?.metadata.deletionTimestamp !== undefined,
    isHeld:
      immediateSettings(set.spec, labels).hold ||
      (own !== undefined && hasFinished(own) && share?.spec.mode !== "Reconcile"),
    isBlocked: dependencies.some((dependency) => unmetReason(dependency, neighbours)),
    assigned,
    deployment: own ? deploymentState(own, nowMs) : whyNotInstalled(cluster, version, problem),
  };
}

function whyNotInstalled(
  cluster: KubeObject,
  version: string | undefined,
  problem: string | undefined,
): DeploymentState {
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
  { clusters, probe, nowMs }: ClusterStateDeps,
): Promise<{ version: string | undefined; problem?: string | undefined }> {
  try {
    const version = runningVersionOf(await clusters.provider(cluster, "controlPlaneRef"));
    if (version) return { version };
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    // The API server could be ahead of the control plane object, which would then switch the bundle back.
    if (recorded) return { version: recorded };
  }
  const { observed, problem } = probe(cluster);
  return { version: debouncedVersion(observed, recorded, nowMs), problem };
}

/** To depend on, under the name of a set: any of its deployments. */
export const SET_DEPLOYMENTS = "SetDeployments";
/** To depend on, under an empty name: any Cluster of the namespace. */
export const ANY_CLUSTER = "AnyCluster";

export interface SnapshotDeps {
  sets: Cache<BundleSet>;
  bundles: Cache<Bundle>;
  deployments: Cache<BundleDeployment>;
  clusters: Clusters;
  children: DeploymentWriter;
  bundleRevisions: BundleRevisions;
  store: ReleaseStore;
}

/** A set and all around it, at one moment. */
export interface SetSnapshot {
  record: RolloutRecord;
  releases: Releases;
  isTargetStored: boolean;
  /** The selected ones, by name. */
  clusters: Map<string, KubeObject>;
  children: Map<string, BundleDeployment>;
  clusterStates: ClusterState[];
  /** Why some Bundles offer nothing new. */
  bundleErrors: Failure[];
  /** By name, as they were read. */
  bundles: Map<string, Bundle | undefined>;
  findSet: SetFinder;
}

/** Reads, and writes nothing. With `only`, no other Cluster is looked at. */
export async function readSnapshot(
  set: BundleSet,
  sources: SnapshotDeps,
  probe: ClusterStateDeps["probe"],
  ctx: Pick<ReconcileContext, "track" | "unknownFields">,
  only?: KubeObject,
): Promise<SetSnapshot> {
  const { namespace } = set.metadata;
  ctx.track(ANY_CLUSTER, { namespace, name: "" });
  ctx.track(SET_DEPLOYMENTS, set.metadata);
  const selected = (only ? [only] : sources.clusters.inNamespace(namespace))
    .filter(
      ({ metadata }) => !metadata.deletionTimestamp && selects(set.spec.clusterSelector, metadata.labels),
    )
    .sort((left, right) => compareText(left.metadata.name, right.metadata.name));
  const children = sources.children.of(set);
  const bundles = new Map(
    set.spec.bundles.map(({ name }) => [name, sources.bundles.get(keyOf({ namespace, name }))]),
  );
  const { record, releases, bundleErrors, stored } = await readReleases(set, children.values(), sources, ctx);
  const { id } = releases.target;
  const isTargetStored = stored.has(id) || (await sources.store.read(set, [id], ctx)).size > 0;

  const findSet: SetFinder = (other) => {
    ctx.track(BUNDLE_SET.kind, { namespace, name: other });
    ctx.track(SET_DEPLOYMENTS, { namespace, name: other });
    return sources.sets.get(keyOf({ namespace, name: other }));
  };
  const neighbours: DeploymentLookup = {
    find: (other) => sources.deployments.get(keyOf({ namespace, name: other })),
    // A set's deployment checks its dependencies' other input itself.
    hasNewerInput: () => false,
  };
  const lookout = {
    set,
    target: releases.target,
    clusters: sources.clusters,
    probe,
    findSet,
    neighbours,
    nowMs: Date.now(),
  };
  return {
    record,
    releases,
    isTargetStored,
    clusters: new Map(selected.map((cluster) => [cluster.metadata.name, cluster])),
    children,
    clusterStates: await mapConcurrently(selected, 16, (cluster) =>
      readClusterState(cluster, children.get(cluster.metadata.name), lookout),
    ),
    bundleErrors,
    bundles,
    findSet,
  };
}

/** The set's newest release, and the stored ones that its record or these deployments name. */
export async function readReleases(
  set: BundleSet,
  deployments: Iterable<BundleDeployment>,
  sources: SnapshotDeps,
  ctx: Pick<ReconcileContext, "track" | "unknownFields">,
): Promise<Pick<SetSnapshot, "record" | "releases" | "bundleErrors"> & { stored: Map<string, Release> }> {
  const record = recordOf(set);
  const offers = await sources.bundleRevisions.of(set, ctx);
  const stored = await sources.store.read(set, releasesNamedBy(record, deployments), ctx);
  const newest = ctx.unknownFields
    ? lastTargetOf(record, stored, ctx.unknownFields)
    : targetOf(set, offers, record, stored);
  const target = stored.get(newest.id) ?? newest;
  return {
    record,
    stored,
    releases: { target, find: (id) => (id === target.id ? target : stored.get(id ?? "")) },
    bundleErrors: offers.filter((offer) => offer instanceof Failure),
  };
}

/** The release that the clusters are to get. It is a new one only if the set or a Bundle has changed its meaning. */
function targetOf(
  set: BundleSet,
  offers: (BundleRevision | Failure)[],
  record: RolloutRecord,
  stored: Map<string, Release>,
): Release {
  const last = stored.get(record.target ?? "");
  const gap = offers.find((offer) => offer instanceof Failure);
  if (gap && record.target && !last) throw new Failure(gap.reason, gap.message);
  const lastOffers = set.spec.bundles.map((choice): BundleRevision | undefined => {
    const { revision, kubernetes, chartKubernetes } =
      last?.document.bundles.find(({ name }) => name === choice.name) ?? {};
    return revision ? { revision, kubernetes, chartKubernetes } : undefined;
  });
  // A Bundle that offers nothing for now, as after a move, keeps its revision. But that revision must get no new
  // settings, which may be written for the one that is still to come.
  const keepsRevision = offers.some((offer, index) => offer instanceof Failure && lastOffers[index]);
  const known = (release: Release): Release | undefined =>
    [last, stored.get(record.stable ?? "")].find((other) => other?.meansTheSameAs(release));
  if (last && keepsRevision && !last.meansTheSameAs(Release.of(set.spec, lastOffers)))
    return known(Release.of(set.spec, lastOffers)) ?? last;
  const next = Release.of(
    set.spec,
    offers.map((offer, index) => (offer instanceof Failure ? lastOffers[index] : offer)),
  );
  return known(next) ?? next;
}

function lastTargetOf(record: RolloutRecord, stored: Map<string, Release>, whyNoNewOne: Failure): Release {
  const last = stored.get(record.target ?? "");
  if (!last) throw whyNoNewOne;
  return last;
}
