// The set reconciler reads a snapshot of the set's clusters, plans one step of the rollout with `src/fleet/rollout/`,
// records that step on the set, and then writes one deployment for each cluster.
import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import { BUNDLE_SET, type BundleSet, type BundleSetStatus } from "../../schemas/api/bundle-set.ts";
import { BUNDLE, REVISION_PATH } from "../../schemas/api/bundle.ts";
import { durationMs } from "../../schemas/api/duration.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import { Failure } from "../../src/base/failure.ts";
import { isSameJson, toCanonicalJson } from "../../src/base/json.ts";
import { isPaused } from "../../src/clusterapi/cluster.ts";
import { sharedApprovals } from "../../src/fleet/rollout/approvals.ts";
import { planRollout, type RolloutPlan, type RolloutWait } from "../../src/fleet/rollout/plan.ts";
import { summarise } from "../../src/fleet/set-status.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import { approvalsOf } from "../../src/status/approvals.ts";
import { keyOf } from "../runtime/cache.ts";
import type { ObjectReader } from "../runtime/object-reader.ts";
import {
  orFailed,
  type PartialResult,
  type ReconcileContext,
  type ReconcileOutcome,
  type Reconciler,
  type ReconcileResult,
  waitingOn,
} from "../runtime/reconciler.ts";
import { type ApiResourceStore, assertCacheIsCurrent, StaleRead } from "../runtime/resource-store.ts";
import { setKeyOf, syncDeployments } from "./deployments.ts";
import { type Cascade, remove } from "./finalize.ts";
import { findUnmovedReferences } from "./move-check.ts";
import { hasSameRecord, recordOf, releasesNamedBy } from "./release-store.ts";
import { ANY_CLUSTER, readSnapshot, type SetSnapshot, type SnapshotDeps } from "./snapshot.ts";
import { nextCheckMs, outcomeOf, pendingApprovals, RECHECK_MS } from "./status.ts";
import { UnselectedClusters } from "./unselected.ts";
import type { Probe, VersionProbes } from "./version-probe.ts";

/** A set's name is used as a label value. */
const MAX_NAME_LENGTH = 63;
const LONGEST_PROBE_GAP_MS = 30_000;

export interface SetReconcilerDeps {
  snapshots: SnapshotDeps;
  /** The shards over which deployments are spread. */
  shards: string[];
  api: KubeApi;
  resources: ApiResourceStore<BundleSet>;
  stores: { secrets: ObjectReader; configMaps: ObjectReader };
  probes: VersionProbes;
  lifecycleOf: (set: BundleSet) => BundleSetStatus["lifecycle"];
}

export class SetReconciler implements Reconciler<BundleSet> {
  readonly definition = BUNDLE_SET;
  readonly #deps: SetReconcilerDeps;
  readonly #unselected: UnselectedClusters;
  readonly #cascades = new Map<string, Cascade>();
  readonly #keptReleases = new Map<string, string>();

  constructor(deps: SetReconcilerDeps) {
    this.#deps = deps;
    this.#unselected = new UnselectedClusters(deps.snapshots.writer, deps.snapshots.clusters);
    // The garbage collector removes these finalizers immediately, so they are recorded when the watch shows them.
    deps.resources.cache.onChange((key, _before, after) => {
      const cascade = (["orphan", "foregroundDeletion"] as const).find((name) =>
        after?.metadata.finalizers?.includes(name),
      );
      if (!after?.metadata.deletionTimestamp) this.#cascades.delete(key);
      else if (cascade) this.#cascades.set(key, cascade);
    });
  }

  groupOf(): string {
    return "";
  }

  pauseReason(set: BundleSet): Promise<string | undefined> {
    return Promise.resolve(
      isPaused(set)
        ? `the BundleSet has the annotation ${ANNOTATIONS.paused.key}, or is being moved`
        : undefined,
    );
  }

  async reconcile(set: BundleSet, ctx: ReconcileContext): Promise<ReconcileResult<BundleSet>> {
    if (set.metadata.name.length > MAX_NAME_LENGTH)
      throw new Failure(
        "InvalidSpec",
        `the name is longer than the ${MAX_NAME_LENGTH} characters that a label allows; create the BundleSet with a shorter name`,
        { permanent: true },
      );
    // An unknown field halts the rollout, because it may be a rollout gate or part of the cluster selection.
    const halt = ctx.unknownFields;
    if (halt && !recordOf(set).target) return waitingOn(halt);
    const { snapshot, probeAfterMs } = await this.#readSnapshot(set, ctx);
    const step = planRollout({
      ...snapshot,
      spec: set.spec,
      approvals: approvalsOf(set),
      nowMs: Date.now(),
      halt,
    });
    // If every cluster is paused, `clusterctl move` may be in progress and the caches may be incomplete.
    const isActive = snapshot.clusterStates.some(
      (clusterState) => !clusterState.isPaused && clusterState.version,
    );
    if (isActive) await this.#record(set, snapshot, step, ctx);
    const deploymentApprovals = sharedApprovals(
      snapshot.clusterStates,
      snapshot.deployments,
      snapshot.releases,
    );
    const granted = deploymentApprovals
      .filter(({ id }) => approvalsOf(set).includes(id))
      .flatMap(({ deploymentIds }) => deploymentIds);
    const { writer } = this.#deps.snapshots;
    const synced = await syncDeployments(
      set,
      snapshot,
      { ...step, granted },
      { writer, shards: this.#deps.shards },
    );
    const { clusterStates, writeError, events } = synced;
    const conclude = async (): Promise<ReconcileResult<BundleSet>> => {
      const unselected = [...snapshot.deployments].filter(([name]) => !snapshot.clusters.has(name));
      const removal = halt
        ? undefined
        : await this.#unselected.handle(set, unselected, clusterStates.length + unselected.length);
      events.push(...(removal?.events ?? []));
      if (isActive) await this.#dropOldReleases(set, step);

      const waits: RolloutWait[] = [halt, removal?.wait, step.wait].filter((wait) => wait !== undefined);
      const summary = summarise(clusterStates, snapshot.releases);
      const status = {
        clusters: summary.clusters,
        release: snapshot.releases.target.id,
        stableRelease: (isActive ? step : snapshot).record.stable,
        pendingApprovals: pendingApprovals(waits, deploymentApprovals),
        lifecycle: this.#deps.lifecycleOf(set),
        leftBehindOnMove: await this.#unmovedReferences(set, snapshot, ctx),
      };
      if (writeError) return { kind: "failed", error: writeError, status };
      const requeueAfterMs = nextCheckMs(clusterStates, snapshot, waits, probeAfterMs, Date.now());
      return { ...outcomeOf(set, waits, summary, snapshot), status, requeueAfterMs };
    };
    return { requeueAfterMs: probeAfterMs, ...(await orFailed(conclude())), events };
  }

  /** Lifecycle hooks keep blocking while the set is suspended, so this keeps `status.lifecycle` current. */
  reconcileSuspended(set: BundleSet, ctx: ReconcileContext): Promise<PartialResult<BundleSet>> {
    ctx.track(ANY_CLUSTER, { namespace: set.metadata.namespace, name: "" });
    return Promise.resolve({ status: set.status?.lifecycle && { lifecycle: this.#deps.lifecycleOf(set) } });
  }

  async finalize(
    set: BundleSet,
    ctx: ReconcileContext,
    isCrdTerminating: boolean,
  ): Promise<ReconcileOutcome> {
    const noted =
      set.metadata.annotations?.[ANNOTATIONS.cascade.key] === "foregroundDeletion"
        ? "foregroundDeletion"
        : undefined;
    const cascade = this.#cascades.get(keyOf(set.metadata)) ?? noted;
    if (cascade === "foregroundDeletion" && !noted)
      await this.#deps.resources.writeAnnotations(set, { [ANNOTATIONS.cascade.key]: cascade });
    // Deleting our CRD uninstalls kubebundle. It must not uninstall the add-ons of the fleet.
    return remove(set, isCrdTerminating ? "orphan" : cascade, this.#deps.snapshots, ctx);
  }

  onRemoved(key: string): void {
    this.#unselected.forget(key);
    this.#keptReleases.delete(key);
  }

  async #readSnapshot(
    set: BundleSet,
    ctx: ReconcileContext,
  ): Promise<{ snapshot: SetSnapshot; probeAfterMs: number | undefined }> {
    const { probes, snapshots } = this.#deps;
    const isRequested =
      set.metadata.annotations?.[ANNOTATIONS.requestedAt.key] !== set.status?.lastHandledReconcileAt;
    const gapMs = Math.min(durationMs(set.spec.interval), LONGEST_PROBE_GAP_MS);
    probes.forgetIdle(Date.now() - 10 * LONGEST_PROBE_GAP_MS);
    let probeAfterMs: number | undefined;
    const probe = (cluster: KubeObject): Probe => {
      const found = probes.of(cluster, isRequested ? 0 : gapMs / 2, RECHECK_MS / 2);
      probeAfterMs = Math.min(probeAfterMs ?? gapMs, found.observed ? gapMs : RECHECK_MS);
      return found;
    };
    const snapshot = await readSnapshot(set, snapshots, probe, ctx);
    return { snapshot, probeAfterMs };
  }

  /**
   * Stores the release and the rollout record. It runs before any deployment changes, so that a crash in between only
   * repeats the step.
   */
  async #record(
    set: BundleSet,
    snapshot: SetSnapshot,
    { record, clusterStates }: RolloutPlan,
    ctx: ReconcileContext,
  ): Promise<void> {
    const { api, resources } = this.#deps;
    const { store, sets } = this.#deps.snapshots;
    await ctx.ensureFinalizer();
    if (record.target !== snapshot.record.target)
      for (const [name, bundle] of snapshot.bundles)
        await assertCacheIsCurrent(
          api,
          BUNDLE,
          { namespace: set.metadata.namespace, name },
          bundle,
          REVISION_PATH,
        );
    if (!snapshot.isTargetStored) {
      // Force a new cleanup: if this reconcile fails and the change is reverted, the record will never name this
      // release.
      this.#keptReleases.delete(keyOf(set.metadata));
      await store.write(set, snapshot.releases.target);
    }
    if (isSameJson(record, snapshot.record)) {
      const movesCluster = clusterStates.some(
        ({ assigned }, index) => assigned?.release !== snapshot.clusterStates[index]?.assigned?.release,
      );
      if (movesCluster) await this.#requireCurrentSet(set, snapshot);
      return;
    }
    const current = sets.get(keyOf(set.metadata));
    if (
      !hasSameRecord(current, set, snapshot.record) ||
      current.metadata.generation !== set.metadata.generation ||
      isPaused(current)
    )
      throw new StaleRead("the set has just changed");
    await resources.writeAnnotations(current, {
      [ANNOTATIONS.rollout.key]: toCanonicalJson(record),
      // An approval covers one rollout.
      ...(snapshot.record.target &&
        record.rollout !== snapshot.record.rollout && { [ANNOTATIONS.approved.key]: null }),
    });
  }

  /**
   * Checks the set against the API server. A cache that is ahead, as after a restore from a backup, would update
   * clusters and then roll them back.
   */
  async #requireCurrentSet(set: BundleSet, { record }: SetSnapshot): Promise<void> {
    const live = (await this.#deps.api.get(BUNDLE_SET, set.metadata)) as BundleSet | undefined;
    if (!hasSameRecord(live, set, record)) throw new StaleRead("the set has just changed");
  }

  async #dropOldReleases(set: BundleSet, { record }: RolloutPlan): Promise<void> {
    // Deployments are selected only by label, as in the store. Otherwise a manual copy of a deployment would repeat the
    // cleanup on every reconcile.
    const { deployments, store } = this.#deps.snapshots;
    const kept = releasesNamedBy(record, deployments.byIndex(setKeyOf, keyOf(set.metadata)));
    const key = keyOf(set.metadata);
    const names = [set.metadata.uid, ...[...kept].sort()].join();
    if (this.#keptReleases.get(key) === names) return;
    this.#keptReleases.delete(key);
    if (await store.keepOnly(set, kept, record)) this.#keptReleases.set(key, names);
  }

  #unmovedReferences(
    { metadata: { namespace }, spec }: BundleSet,
    snapshot: SetSnapshot,
    ctx: ReconcileContext,
  ): Promise<string[] | undefined> {
    const bundles = spec.bundles.flatMap(
      ({ name }) => this.#deps.snapshots.bundles.get(keyOf({ namespace, name })) ?? [],
    );
    const deployments = snapshot.clusterStates.flatMap(({ name, version }) => {
      const deployment = snapshot.deployments.get(name);
      const cluster = snapshot.clusters.get(name);
      return deployment && cluster ? [{ spec: deployment.spec, cluster, version }] : [];
    });
    return findUnmovedReferences({ namespace, bundles, deployments }, this.#deps.stores, ctx);
  }
}
