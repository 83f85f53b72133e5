import { ANNOTATIONS, SET_LABEL } from "../../schemas/api/annotations.ts";
import { BUNDLE_SET, type BundleSet, type BundleSetStatus } from "../../schemas/api/bundle-set.ts";
import { durationMs } from "../../schemas/api/duration.ts";
import type { PendingApproval } from "../../schemas/api/resource.ts";
import { Failure, plural } from "../../src/base/failure.ts";
import { isSameJson, toCanonicalJson } from "../../src/base/json.ts";
import { isPaused } from "../../src/clusterapi/cluster.ts";
import { type SharedApproval, sharedApprovals } from "../../src/fleet/rollout/approvals.ts";
import { planRollout, type RolloutPlan, type RolloutWait } from "../../src/fleet/rollout/plan.ts";
import { summarise, type Summary } from "../../src/fleet/set-status.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import { approvalsOf, approveCommand } from "../../src/status/approvals.ts";
import { keyOf } from "../runtime/cache.ts";
import { assertBundleIsCurrent } from "../runtime/current-bundle.ts";
import type { ObjectReader } from "../runtime/object-reader.ts";
import {
  type ReconcileContext,
  type Reconciler,
  type ReconcileResult,
  waitingOn,
} from "../runtime/reconciler.ts";
import { type ApiResourceStore, StaleRead } from "../runtime/resource-store.ts";
import { syncDeployments, type SyncDeploymentsDeps } from "./deployments.ts";
import { type Cascade, remove } from "./finalize.ts";
import { findUnmovedReferences } from "./move-check.ts";
import { isAsDecidedOn, recordOf, releasesNamedBy } from "./release-store.ts";
import { ANY_CLUSTER, readSnapshot, type SetSnapshot, type SnapshotDeps } from "./snapshot.ts";
import { UnselectedClusters } from "./unselected.ts";
import type { VersionProbes } from "./version-probe.ts";

/** It goes into a label. */
const MAX_NAME_LENGTH = 63;
const MAX_PENDING_APPROVALS = 10;
const LONGEST_PROBE_GAP_MS = 30_000;
/** For what no event tells of: an error that has lasted long enough to count as a failure. */
const RECHECK_MS = 2000;

export interface SetReconcilerDeps extends SnapshotDeps, SyncDeploymentsDeps {
  api: KubeApi;
  resources: ApiResourceStore<BundleSet>;
  stores: { secrets: ObjectReader; configMaps: ObjectReader };
  probes: VersionProbes;
  lifecycleOf: (set: BundleSet) => BundleSetStatus["lifecycle"];
  /** Asks for another pass, no later than after this time. */
  requeue: (key: string, delayMs: number) => void;
}

export class SetReconciler implements Reconciler<BundleSet> {
  readonly definition = BUNDLE_SET;
  readonly #deps: SetReconcilerDeps;
  readonly #unselected: UnselectedClusters;
  readonly #cascades = new Map<string, Cascade>();
  readonly #keptReleases = new Map<string, string>();

  constructor(deps: SetReconcilerDeps) {
    this.#deps = deps;
    this.#unselected = new UnselectedClusters(deps.children, deps.clusters);
    // The garbage collector removes these finalizers at once, so they are noted as they pass by.
    deps.sets.onChange((key, _before, after) => {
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
      isPaused(set) ? `it has the annotation ${ANNOTATIONS.paused.key}, or is being moved` : undefined,
    );
  }

  async reconcile(set: BundleSet, ctx: ReconcileContext<BundleSet>): Promise<ReconcileResult> {
    if (set.metadata.name.length > MAX_NAME_LENGTH)
      throw new Failure(
        "InvalidSpec",
        `the name is longer than the ${MAX_NAME_LENGTH} characters of a label; create it with a shorter one`,
        { permanent: true },
      );
    // An unknown field may be a gate of the rollout, or part of the selection.
    const halt = ctx.unknownFields;
    if (halt && !recordOf(set).target) return waitingOn(halt);
    const snapshot = await this.#readSnapshot(set, ctx);
    const step = planRollout({
      ...snapshot,
      spec: set.spec,
      approvals: approvalsOf(set),
      nowMs: Date.now(),
      halt,
    });
    // With every cluster paused, a move may be under way and our view incomplete.
    const isActive = snapshot.members.some((member) => !member.isPaused && member.version);
    if (isActive) await this.#record(set, snapshot, step, ctx);
    const questions = sharedApprovals(snapshot.members, snapshot.children, snapshot.releases);
    const granted = questions
      .filter(({ id }) => approvalsOf(set).includes(id))
      .flatMap(({ deploymentIds }) => deploymentIds);
    const { members, refusal } = await syncDeployments(set, snapshot, { ...step, granted }, this.#deps, ctx);
    const leaving = [...snapshot.children].filter(([name]) => !snapshot.clusters.has(name));
    const departure =
      halt ?? (await this.#unselected.handle(set, leaving, members.length + leaving.length, ctx));
    if (isActive) await this.#dropOldReleases(set, step);

    const waits: RolloutWait[] = [departure, step.wait].filter((wait) => wait !== undefined);
    const summary = summarise(members, snapshot.releases);
    ctx.setStatus({
      clusters: summary.clusters,
      release: snapshot.releases.target.id,
      stableRelease: (isActive ? step : snapshot).record.stable,
      pendingApprovals: pendingApprovals(waits, questions),
      lifecycle: this.#deps.lifecycleOf(set),
      leftBehindOnMove: await this.#leftBehind(set, snapshot, ctx),
    });
    if (refusal) throw refusal;
    const isUncertain =
      members.some(({ deployment: status }) => status.state === "retrying") ||
      snapshot.bundleErrors.some(({ permanent }) => !permanent);
    if (isUncertain) this.#deps.requeue(keyOf(set.metadata), RECHECK_MS);
    for (const { untilMs } of waits)
      if (untilMs) this.#deps.requeue(keyOf(set.metadata), Math.max(1, untilMs - Date.now()));
    return outcomeOf(set, waits, summary, snapshot);
  }

  /** Its holds go on. */
  reconcileSuspended(set: BundleSet, ctx: ReconcileContext<BundleSet>): Promise<void> {
    ctx.track(ANY_CLUSTER, "");
    if (set.status?.lifecycle) ctx.setStatus({ lifecycle: this.#deps.lifecycleOf(set) });
    return Promise.resolve();
  }

  async finalize(set: BundleSet, ctx: ReconcileContext<BundleSet>): Promise<ReconcileResult> {
    const noted =
      set.metadata.annotations?.[ANNOTATIONS.cascade.key] === "foregroundDeletion"
        ? "foregroundDeletion"
        : undefined;
    const cascade = this.#cascades.get(keyOf(set.metadata)) ?? noted;
    if (cascade === "foregroundDeletion" && !noted)
      await this.#deps.resources.writeAnnotations(set, { [ANNOTATIONS.cascade.key]: cascade });
    return remove(set, cascade, this.#deps, ctx);
  }

  onRemoved(key: string): void {
    this.#unselected.forget(key);
    this.#keptReleases.delete(key);
  }

  async #readSnapshot(set: BundleSet, ctx: ReconcileContext<BundleSet>): Promise<SetSnapshot> {
    const { probes, requeue } = this.#deps;
    const isRequested =
      set.metadata.annotations?.[ANNOTATIONS.requestedAt.key] !== set.status?.lastHandledReconcileAt;
    const gapMs = Math.min(durationMs(set.spec.interval), LONGEST_PROBE_GAP_MS);
    probes.forgetIdle(Date.now() - 10 * LONGEST_PROBE_GAP_MS);
    return readSnapshot(
      set,
      this.#deps,
      (cluster) => {
        const probe = probes.of(cluster, isRequested ? 0 : gapMs / 2, RECHECK_MS / 2);
        requeue(keyOf(set.metadata), probe.observed ? gapMs : Math.min(gapMs, RECHECK_MS));
        return probe;
      },
      ctx,
    );
  }

  /** Before any deployment changes, so that a crash in between only repeats the step. */
  async #record(
    set: BundleSet,
    snapshot: SetSnapshot,
    { record, members }: RolloutPlan,
    ctx: ReconcileContext<BundleSet>,
  ): Promise<void> {
    const { store, resources, sets } = this.#deps;
    await ctx.ensureFinalizer();
    if (record.target !== snapshot.record.target)
      for (const [name, bundle] of snapshot.bundles)
        await assertBundleIsCurrent(this.#deps.api, { namespace: set.metadata.namespace, name }, bundle);
    if (!snapshot.isTargetStored) {
      // The record may never come to name it, if this pass fails and the change is taken back.
      this.#keptReleases.delete(keyOf(set.metadata));
      await store.write(set, snapshot.releases.target);
    }
    if (isSameJson(record, snapshot.record)) {
      const movesCluster = members.some(
        ({ assigned }, index) => assigned?.release !== snapshot.members[index]?.assigned?.release,
      );
      if (movesCluster) await this.#requireCurrentSet(set, snapshot);
      return;
    }
    const current = sets.get(keyOf(set.metadata));
    if (
      !isAsDecidedOn(current, set, snapshot.record) ||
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

  /** A cache that is ahead, as after a restore from a backup, would move clusters on and then back again. */
  async #requireCurrentSet(set: BundleSet, { record }: SetSnapshot): Promise<void> {
    const live = (await this.#deps.api.get(BUNDLE_SET, set.metadata)) as BundleSet | undefined;
    if (!isAsDecidedOn(live, set, record)) throw new StaleRead("the set has just changed");
  }

  async #dropOldReleases(set: BundleSet, { record }: RolloutPlan): Promise<void> {
    // By label alone, as the store looks: a copy made by hand would else have it look again on every pass.
    const labelled = [...this.#deps.deployments.values()].filter(
      ({ metadata }) =>
        metadata.namespace === set.metadata.namespace && metadata.labels?.[SET_LABEL] === set.metadata.name,
    );
    const kept = releasesNamedBy(record, labelled);
    const [key, names] = [keyOf(set.metadata), [set.metadata.uid, ...[...kept].sort()].join()];
    if (this.#keptReleases.get(key) === names) return;
    this.#keptReleases.delete(key);
    if (await this.#deps.store.keepOnly(set, kept, record)) this.#keptReleases.set(key, names);
  }

  #leftBehind(
    { metadata: { namespace }, spec }: BundleSet,
    snapshot: SetSnapshot,
    ctx: ReconcileContext<BundleSet>,
  ): Promise<string[] | undefined> {
    const bundles = spec.bundles.flatMap(
      ({ name }) => this.#deps.bundles.get(keyOf({ namespace, name })) ?? [],
    );
    const deployments = snapshot.members.flatMap(({ name, version }) => {
      const [child, cluster] = [snapshot.children.get(name), snapshot.clusters.get(name)];
      return child && cluster ? [{ spec: child.spec, cluster, version }] : [];
    });
    return findUnmovedReferences({ namespace, bundles, deployments }, this.#deps.stores, ctx);
  }
}

/** A set's own, and those of its deployments, which one approval of the set covers in every cluster. */
function pendingApprovals(waits: RolloutWait[], questions: SharedApproval[]): PendingApproval[] | undefined {
  const all = [
    ...waits.flatMap(({ approval }) => approval ?? []),
    ...questions.map(({ id, message }) => ({ id, message })),
  ];
  return all.length > 0 ? all.slice(0, MAX_PENDING_APPROVALS) : undefined;
}

function outcomeOf(
  set: BundleSet,
  waits: RolloutWait[],
  { clusters, worstProblem }: Summary,
  { releases, bundleErrors }: SetSnapshot,
): ReconcileResult {
  const decision = waits.find(({ approval }) => approval);
  const message = decision && `${decision.message}: ${approveCommand(set)}`;
  if (message && decision.reason === "RolloutFailed")
    throw new Failure(decision.reason, message, { permanent: true });
  if (message) return { kind: "waiting", reason: decision.reason, message };
  const obstacle = bundleErrors[0] ?? waits[0] ?? worstProblem;
  if (obstacle) return waitingOn(obstacle);
  const held = clusters.matched - clusters.updated;
  const summary = `release ${releases.target.id} is healthy in ${plural(clusters.updated, "cluster")}${held > 0 ? `; ${held} more keep an earlier one` : ""}`;
  return {
    kind: "ready",
    message: clusters.matched > 0 ? summary : "no Cluster matches spec.clusterSelector",
  };
}
