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
  deploymentLookup: DeploymentLookup;
  nowMs: number;
}

/** Reads everything that the rollout needs to know about one selected cluster. */
export async function readClusterState(
  cluster: KubeObject,
  deployment: BundleDeployment | undefined,
  stateDeps: ClusterStateDeps,
): Promise<ClusterState> {
  const { set, target, findSet, deploymentLookup, nowMs } = stateDeps;
  const { name, labels } = cluster.metadata;
  const own = deployment && !belongsToDeletedCluster(deployment, cluster) ? deployment : undefined;
  const assigned = own && assignmentOf(own);
  const isFrozen =
    isPaused(cluster) ||
    (deployment !== undefined && (isPaused(deployment) || deployment.spec.suspend === true));
  const { version, problem } =
    isInitialized(cluster) && !isFrozen
      ? await readVersion(cluster, assigned?.version, stateDeps)
      : { version: assigned?.version, problem: undefined };
  const clusterSpec = version ? target.specFor(version, labels) : undefined;
  const dependencies = (clusterSpec && dependenciesIn(cluster, clusterSpec, findSet)) ?? [];
  return {
    name,
    labels,
    version,
    // A terminating deployment cannot be changed. It is created again after it is gone.
    isPaused: isFrozen || deployment?.metadata.deletionTimestamp !== undefined,
    isHeld:
      immediateSettings(set.spec, labels).hold ||
      (own !== undefined && hasFinished(own) && clusterSpec?.spec.mode !== "Reconcile"),
    isBlocked: dependencies.some((dependency) => unmetReason(dependency, deploymentLookup)),
    assigned,
    deployment: own ? deploymentState(own, nowMs) : notInstalledState(cluster, version, problem),
  };
}

function notInstalledState(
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
    message: version ? "waiting for a release that has not failed" : "its version is not known yet",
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
    // Keep the recorded version. The API server could be ahead of the control plane object, which would later switch
    // the bundle back.
    if (recorded) return { version: recorded };
  }
  const { observed, problem } = probe(cluster);
  return { version: debouncedVersion(observed, recorded, nowMs), problem };
}

/** A pseudo-kind for `ctx.track`. With the key of a set, it tracks all deployments of that set. */
export const SET_DEPLOYMENTS = "SetDeployments";
/** A pseudo-kind for `ctx.track`. With an empty name, it tracks all Clusters of the namespace. */
export const ANY_CLUSTER = "AnyCluster";

export interface SnapshotDeps {
  sets: Cache<BundleSet>;
  bundles: Cache<Bundle>;
  deployments: Cache<BundleDeployment>;
  clusters: Clusters;
  writer: DeploymentWriter;
  bundleRevisions: BundleRevisions;
  store: ReleaseStore;
}

/** The releases, clusters, deployments and Bundles of a set at one moment. */
export interface SetSnapshot {
  record: RolloutRecord;
  releases: Releases;
  isTargetStored: boolean;
  /** The selected Clusters, by name. */
  clusters: Map<string, KubeObject>;
  deployments: Map<string, BundleDeployment>;
  clusterStates: ClusterState[];
  /** The errors of the Bundles that have no usable revision. */
  bundleErrors: Failure[];
  /** The Bundles as they were read, by name. */
  bundles: Map<string, Bundle | undefined>;
  findSet: SetFinder;
}

/** Reads a set's snapshot, and writes nothing. With `only`, it considers only that Cluster. */
export async function readSnapshot(
  set: BundleSet,
  deps: SnapshotDeps,
  probe: ClusterStateDeps["probe"],
  ctx: Pick<ReconcileContext, "track" | "unknownFields">,
  only?: KubeObject,
): Promise<SetSnapshot> {
  const { namespace } = set.metadata;
  ctx.track(ANY_CLUSTER, { namespace, name: "" });
  ctx.track(SET_DEPLOYMENTS, set.metadata);
  const selected = (only ? [only] : deps.clusters.inNamespace(namespace))
    .filter(
      ({ metadata }) => !metadata.deletionTimestamp && selects(set.spec.clusterSelector, metadata.labels),
    )
    .sort((left, right) => compareText(left.metadata.name, right.metadata.name));
  const deployments = deps.writer.of(set);
  const bundles = new Map(
    set.spec.bundles.map(({ name }) => [name, deps.bundles.get(keyOf({ namespace, name }))]),
  );
  const { record, releases, bundleErrors, stored } = await readReleases(set, deployments.values(), deps, ctx);
  const { id } = releases.target;
  const isTargetStored = stored.has(id) || (await deps.store.read(set, [id], ctx)).size > 0;

  const findSet: SetFinder = (other) => {
    ctx.track(BUNDLE_SET.kind, { namespace, name: other });
    ctx.track(SET_DEPLOYMENTS, { namespace, name: other });
    return deps.sets.get(keyOf({ namespace, name: other }));
  };
  const deploymentLookup: DeploymentLookup = {
    find: (other) => deps.deployments.get(keyOf({ namespace, name: other })),
    // Each deployment checks for itself whether its dependencies have newer input.
    hasNewerInput: () => false,
  };
  const stateDeps = {
    set,
    target: releases.target,
    clusters: deps.clusters,
    probe,
    findSet,
    deploymentLookup,
    nowMs: Date.now(),
  };
  return {
    record,
    releases,
    isTargetStored,
    clusters: new Map(selected.map((cluster) => [cluster.metadata.name, cluster])),
    deployments,
    clusterStates: await mapConcurrently(selected, 16, (cluster) =>
      readClusterState(cluster, deployments.get(cluster.metadata.name), stateDeps),
    ),
    bundleErrors,
    bundles,
    findSet,
  };
}

/** Returns the set's target release, and the stored releases that its record or these deployments name. */
export async function readReleases(
  set: BundleSet,
  deployments: Iterable<BundleDeployment>,
  deps: SnapshotDeps,
  ctx: Pick<ReconcileContext, "track" | "unknownFields">,
): Promise<Pick<SetSnapshot, "record" | "releases" | "bundleErrors"> & { stored: Map<string, Release> }> {
  const record = recordOf(set);
  const revisions = await deps.bundleRevisions.of(set, ctx);
  const stored = await deps.store.read(set, releasesNamedBy(record, deployments), ctx);
  const newest = ctx.unknownFields
    ? lastTargetOf(record, stored, ctx.unknownFields)
    : targetOf(set, revisions, record, stored);
  const target = stored.get(newest.id) ?? newest;
  return {
    record,
    stored,
    releases: { target, find: (id) => (id === target.id ? target : stored.get(id ?? "")) },
    bundleErrors: revisions.filter((revision) => revision instanceof Failure),
  };
}

/**
 * Returns the release that the clusters should get. It is a new release only if the set or a Bundle has changed in a
 * way that has an effect.
 */
function targetOf(
  set: BundleSet,
  revisions: (BundleRevision | Failure)[],
  record: RolloutRecord,
  stored: Map<string, Release>,
): Release {
  const last = stored.get(record.target ?? "");
  const bundleError = revisions.find((revision) => revision instanceof Failure);
  if (bundleError && record.target && !last) throw new Failure(bundleError.reason, bundleError.message);
  const lastRevisions = set.spec.bundles.map((choice): BundleRevision | undefined => {
    const { revision, kubernetes, chartKubernetes } =
      last?.document.bundles.find(({ name }) => name === choice.name) ?? {};
    return revision ? { revision, kubernetes, chartKubernetes } : undefined;
  });
  // A Bundle that temporarily has no revision, as after a move, keeps its previous one. That revision must not get new
  // settings, because they may be meant for the next revision.
  const keepsRevision = revisions.some(
    (revision, index) => revision instanceof Failure && lastRevisions[index],
  );
  const known = (release: Release): Release | undefined =>
    [last, stored.get(record.stable ?? "")].find((other) => other?.meansTheSameAs(release));
  if (last && keepsRevision && !last.meansTheSameAs(Release.of(set.spec, lastRevisions)))
    return known(Release.of(set.spec, lastRevisions)) ?? last;
  const next = Release.of(
    set.spec,
    revisions.map((revision, index) => (revision instanceof Failure ? lastRevisions[index] : revision)),
  );
  return known(next) ?? next;
}

function lastTargetOf(record: RolloutRecord, stored: Map<string, Release>, failure: Failure): Release {
  const last = stored.get(record.target ?? "");
  if (!last) throw failure;
  return last;
}
