import type { BundleDeployment } from "../../schemas/bundle-deployment.ts";
import { BUNDLE_SET, type BundleSet, type RolloutRecord } from "../../schemas/bundle-set.ts";
import type { Bundle } from "../../schemas/bundle.ts";
import { compareText } from "../../schemas/file-tree.ts";
import type { KubeObject } from "../../schemas/object.ts";
import { Failure } from "../../src/failure.ts";
import type { Member, Releases } from "../../src/fleet/assignment.ts";
import type { SetFinder } from "../../src/fleet/deployment.ts";
import type { Neighbours } from "../../src/fleet/prerequisites.ts";
import { type Offer, Release } from "../../src/fleet/release.ts";
import { selects } from "../../src/fleet/selection.ts";
import { mapConcurrently } from "../../src/waiting.ts";
import { type Cache, keyOf } from "../runtime/cache.ts";
import type { Clusters } from "../runtime/clusters.ts";
import type { Pass } from "../runtime/reconciler.ts";
import type { Children } from "./children.ts";
import { type Lookout, readMember } from "./members.ts";
import type { Offers } from "./offers.ts";
import { recordOf, releasesNamedBy, type ReleaseStore } from "./release-store.ts";

/** To depend on, under the name of a set: any of its deployments. */
export const SET_DEPLOYMENTS = "SetDeployments";
/** To depend on, under an empty name: any Cluster of the namespace. */
export const ANY_CLUSTER = "AnyCluster";

export interface FleetSources {
  sets: Cache<BundleSet>;
  bundles: Cache<Bundle>;
  deployments: Cache<BundleDeployment>;
  clusters: Clusters;
  children: Children;
  offers: Offers;
  store: ReleaseStore;
}

/** A set and all around it, at one moment. */
export interface Fleet {
  record: RolloutRecord;
  releases: Releases;
  isTargetStored: boolean;
  /** The selected ones, by name. */
  clusters: Map<string, KubeObject>;
  children: Map<string, BundleDeployment>;
  members: Member[];
  /** Why some Bundles offer nothing new. */
  gaps: Failure[];
  /** By name, as they were read. */
  bundles: Map<string, Bundle | undefined>;
  findSet: SetFinder;
}

/** Reads, and writes nothing. With `only`, no other Cluster is looked at. */
export async function surveyFleet(
  set: BundleSet,
  sources: FleetSources,
  probe: Lookout["probe"],
  pass: Pick<Pass, "dependOn" | "unknownFields">,
  only?: KubeObject,
): Promise<Fleet> {
  const { namespace, name } = set.metadata;
  pass.dependOn(ANY_CLUSTER, "");
  pass.dependOn(SET_DEPLOYMENTS, name);
  const selected = (only ? [only] : sources.clusters.inNamespace(namespace))
    .filter(
      ({ metadata }) => !metadata.deletionTimestamp && selects(set.spec.clusterSelector, metadata.labels),
    )
    .sort((left, right) => compareText(left.metadata.name, right.metadata.name));
  const children = sources.children.of(set);
  const bundles = new Map(
    set.spec.bundles.map(({ name }) => [name, sources.bundles.get(keyOf({ namespace, name }))]),
  );
  const { record, releases, gaps, stored } = await readReleases(set, children.values(), sources, pass);
  const { id } = releases.target;
  const isTargetStored = stored.has(id) || (await sources.store.read(set, [id], pass)).size > 0;

  const findSet: SetFinder = (other) => {
    pass.dependOn(BUNDLE_SET.kind, other);
    pass.dependOn(SET_DEPLOYMENTS, other);
    return sources.sets.get(keyOf({ namespace, name: other }));
  };
  const neighbours: Neighbours = {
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
    members: await mapConcurrently(selected, 16, (cluster) =>
      readMember(cluster, children.get(cluster.metadata.name), lookout),
    ),
    gaps,
    bundles,
    findSet,
  };
}

/** The set's newest release, and the stored ones that its record or these deployments name. */
export async function readReleases(
  set: BundleSet,
  deployments: Iterable<BundleDeployment>,
  sources: FleetSources,
  pass: Pick<Pass, "dependOn" | "unknownFields">,
): Promise<Pick<Fleet, "record" | "releases" | "gaps"> & { stored: Map<string, Release> }> {
  const record = recordOf(set);
  const offers = await sources.offers.of(set, pass);
  const stored = await sources.store.read(set, releasesNamedBy(record, deployments), pass);
  const newest = pass.unknownFields
    ? lastTargetOf(record, stored, pass.unknownFields)
    : targetOf(set, offers, record, stored);
  const target = stored.get(newest.id) ?? newest;
  return {
    record,
    stored,
    releases: { target, find: (id) => (id === target.id ? target : stored.get(id ?? "")) },
    gaps: offers.filter((offer) => offer instanceof Failure),
  };
}

/** The release that the clusters are to get. It is a new one only if the set or a Bundle has changed its meaning. */
function targetOf(
  set: BundleSet,
  offers: (Offer | Failure)[],
  record: RolloutRecord,
  stored: Map<string, Release>,
): Release {
  const last = stored.get(record.target ?? "");
  const gap = offers.find((offer) => offer instanceof Failure);
  if (gap && record.target && !last) throw new Failure(gap.reason, gap.message);
  const lastOffers = set.spec.bundles.map((choice): Offer | undefined => {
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
