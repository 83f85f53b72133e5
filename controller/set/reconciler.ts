import { ANNOTATIONS, SET_LABEL } from "../../schemas/api/annotations.ts";
import { BUNDLE_SET, type BundleSet, type BundleSetStatus } from "../../schemas/api/bundle-set.ts";
import { durationMs } from "../../schemas/api/duration.ts";
import type { PendingApproval } from "../../schemas/api/resource.ts";
import { Failure, plural } from "../../src/base/failure.ts";
import { isSameJson, toCanonicalJson } from "../../src/base/json.ts";
import { isPaused } from "../../src/clusterapi/cluster.ts";
import { type SharedApproval, sharedApprovals } from "../../src/fleet/rollout/approvals.ts";
import { nextStep, type Step, type Wait } from "../../src/fleet/rollout/plan.ts";
import { summarise, type Summary } from "../../src/fleet/set-status.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import { approvalsOf, approveCommand } from "../../src/status/approvals.ts";
import { keyOf } from "../runtime/cache.ts";
import { requireCurrentBundle } from "../runtime/current-bundle.ts";
import type { Referenced } from "../runtime/object-reader.ts";
import { type Pass, type Progress, type Reconciler, waitingOn } from "../runtime/reconciler.ts";
import { type ClusterResources, StaleRead } from "../runtime/resource-store.ts";
import { deliver, type Outlet } from "./deployments.ts";
import { type Cascade, remove } from "./finalize.ts";
import { findLeftBehind } from "./move-check.ts";
import { isAsDecidedOn, recordOf, releasesNamedBy } from "./release-store.ts";
import { ANY_CLUSTER, type Fleet, type FleetSources, surveyFleet } from "./snapshot.ts";
import { Departures } from "./unselected.ts";
import type { VersionProbes } from "./version-probe.ts";

/** It goes into a label. */
const MAX_NAME_LENGTH = 63;
const MAX_PENDING_APPROVALS = 10;
const LONGEST_PROBE_GAP_MS = 30_000;
/** For what no event tells of: an error that has lasted long enough to count as a failure. */
const RECHECK_MS = 2000;

export interface SetSurroundings extends FleetSources, Outlet {
  api: KubeApi;
  resources: ClusterResources<BundleSet>;
  stores: { secrets: Referenced; configMaps: Referenced };
  probes: VersionProbes;
  lifecycleOf: (set: BundleSet) => BundleSetStatus["lifecycle"];
  /** Asks for another pass, no later than after this time. */
  requeue: (key: string, delayMs: number) => void;
}

export class SetReconciler implements Reconciler<BundleSet> {
  readonly definition = BUNDLE_SET;
  readonly #around: SetSurroundings;
  readonly #departures: Departures;
  readonly #cascades = new Map<string, Cascade>();
  readonly #keptReleases = new Map<string, string>();

  constructor(surroundings: SetSurroundings) {
    this.#around = surroundings;
    this.#departures = new Departures(surroundings.children, surroundings.clusters);
    // The garbage collector removes these finalizers at once, so they are noted as they pass by.
    surroundings.sets.onChange((key, _before, after) => {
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

  whyPaused(set: BundleSet): Promise<string | undefined> {
    return Promise.resolve(
      isPaused(set) ? `it has the annotation ${ANNOTATIONS.paused.key}, or is being moved` : undefined,
    );
  }

  async reconcile(set: BundleSet, pass: Pass<BundleSet>): Promise<Progress> {
    if (set.metadata.name.length > MAX_NAME_LENGTH)
      throw new Failure(
        "InvalidSpec",
        `the name is longer than the ${MAX_NAME_LENGTH} characters of a label; create it with a shorter one`,
        { permanent: true },
      );
    // An unknown field may be a gate of the rollout, or part of the selection.
    const halt = pass.unknownFields;
    if (halt && !recordOf(set).target) return waitingOn(halt);
    const fleet = await this.#survey(set, pass);
    const step = nextStep({ ...fleet, spec: set.spec, approvals: approvalsOf(set), nowMs: Date.now(), halt });
    // With every cluster paused, a move may be under way and our view incomplete.
    const isActive = fleet.members.some((member) => !member.isPaused && member.version);
    if (isActive) await this.#record(set, fleet, step, pass);
    const questions = sharedApprovals(fleet.members, fleet.children, fleet.releases);
    const granted = questions
      .filter(({ id }) => approvalsOf(set).includes(id))
      .flatMap(({ deploymentIds }) => deploymentIds);
    const { members, refusal } = await deliver(set, fleet, { ...step, granted }, this.#around, pass);
    const leaving = [...fleet.children].filter(([name]) => !fleet.clusters.has(name));
    const departure =
      halt ?? (await this.#departures.handle(set, leaving, members.length + leaving.length, pass));
    if (isActive) await this.#dropOldReleases(set, step);

    const waits: Wait[] = [departure, step.wait].filter((wait) => wait !== undefined);
    const summary = summarise(members, fleet.releases);
    pass.setStatus({
      clusters: summary.clusters,
      release: fleet.releases.target.id,
      stableRelease: (isActive ? step : fleet).record.stable,
      pendingApprovals: pendingApprovals(waits, questions),
      lifecycle: this.#around.lifecycleOf(set),
      leftBehindOnMove: await this.#leftBehind(set, fleet, pass),
    });
    if (refusal) throw refusal;
    const isUncertain =
      members.some(({ standing }) => standing.state === "erring") ||
      fleet.gaps.some(({ permanent }) => !permanent);
    if (isUncertain) this.#around.requeue(keyOf(set.metadata), RECHECK_MS);
    for (const { untilMs } of waits)
      if (untilMs) this.#around.requeue(keyOf(set.metadata), Math.max(1, untilMs - Date.now()));
    return outcomeOf(set, waits, summary, fleet);
  }

  /** Its holds go on. */
  whileSuspended(set: BundleSet, pass: Pass<BundleSet>): Promise<void> {
    pass.dependOn(ANY_CLUSTER, "");
    if (set.status?.lifecycle) pass.setStatus({ lifecycle: this.#around.lifecycleOf(set) });
    return Promise.resolve();
  }

  async finalize(set: BundleSet, pass: Pass<BundleSet>): Promise<Progress> {
    const noted =
      set.metadata.annotations?.[ANNOTATIONS.cascade.key] === "foregroundDeletion"
        ? "foregroundDeletion"
        : undefined;
    const cascade = this.#cascades.get(keyOf(set.metadata)) ?? noted;
    if (cascade === "foregroundDeletion" && !noted)
      await this.#around.resources.writeAnnotations(set, { [ANNOTATIONS.cascade.key]: cascade });
    return remove(set, cascade, this.#around, pass);
  }

  forget(key: string): void {
    this.#departures.forget(key);
    this.#keptReleases.delete(key);
  }

  async #survey(set: BundleSet, pass: Pass<BundleSet>): Promise<Fleet> {
    const { probes, requeue } = this.#around;
    const isRequested =
      set.metadata.annotations?.[ANNOTATIONS.requestedAt.key] !== set.status?.lastHandledReconcileAt;
    const gapMs = Math.min(durationMs(set.spec.interval), LONGEST_PROBE_GAP_MS);
    probes.forgetIdle(Date.now() - 10 * LONGEST_PROBE_GAP_MS);
    return surveyFleet(
      set,
      this.#around,
      (cluster) => {
        const probe = probes.of(cluster, isRequested ? 0 : gapMs / 2, RECHECK_MS / 2);
        requeue(keyOf(set.metadata), probe.heard ? gapMs : Math.min(gapMs, RECHECK_MS));
        return probe;
      },
      pass,
    );
  }

  /** Before any deployment changes, so that a crash in between only repeats the step. */
  async #record(
    set: BundleSet,
    fleet: Fleet,
    { record, members }: Step,
    pass: Pass<BundleSet>,
  ): Promise<void> {
    const { store, resources, sets } = this.#around;
    await pass.holdDeletion();
    if (record.target !== fleet.record.target)
      for (const [name, bundle] of fleet.bundles)
        await requireCurrentBundle(this.#around.api, { namespace: set.metadata.namespace, name }, bundle);
    if (!fleet.isTargetStored) {
      // The record may never come to name it, if this pass fails and the change is taken back.
      this.#keptReleases.delete(keyOf(set.metadata));
      await store.write(set, fleet.releases.target);
    }
    if (isSameJson(record, fleet.record)) {
      const movesCluster = members.some(
        ({ assigned }, index) => assigned?.release !== fleet.members[index]?.assigned?.release,
      );
      if (movesCluster) await this.#requireCurrentSet(set, fleet);
      return;
    }
    const current = sets.get(keyOf(set.metadata));
    if (
      !isAsDecidedOn(current, set, fleet.record) ||
      current.metadata.generation !== set.metadata.generation ||
      isPaused(current)
    )
      throw new StaleRead("the set has just changed");
    await resources.writeAnnotations(current, {
      [ANNOTATIONS.rollout.key]: toCanonicalJson(record),
      // An approval covers one rollout.
      ...(fleet.record.target &&
        record.rollout !== fleet.record.rollout && { [ANNOTATIONS.approved.key]: null }),
    });
  }

  /** A cache that is ahead, as after a restore from a backup, would move clusters on and then back again. */
  async #requireCurrentSet(set: BundleSet, { record }: Fleet): Promise<void> {
    const live = (await this.#around.api.get(BUNDLE_SET, set.metadata)) as BundleSet | undefined;
    if (!isAsDecidedOn(live, set, record)) throw new StaleRead("the set has just changed");
  }

  async #dropOldReleases(set: BundleSet, { record }: Step): Promise<void> {
    // By label alone, as the store looks: a copy made by hand would else have it look again on every pass.
    const labelled = [...this.#around.deployments.values()].filter(
      ({ metadata }) =>
        metadata.namespace === set.metadata.namespace && metadata.labels?.[SET_LABEL] === set.metadata.name,
    );
    const kept = releasesNamedBy(record, labelled);
    const [key, names] = [keyOf(set.metadata), [set.metadata.uid, ...[...kept].sort()].join()];
    if (this.#keptReleases.get(key) === names) return;
    this.#keptReleases.delete(key);
    if (await this.#around.store.keepOnly(set, kept, record)) this.#keptReleases.set(key, names);
  }

  #leftBehind(
    { metadata: { namespace }, spec }: BundleSet,
    fleet: Fleet,
    pass: Pass<BundleSet>,
  ): Promise<string[] | undefined> {
    const bundles = spec.bundles.flatMap(
      ({ name }) => this.#around.bundles.get(keyOf({ namespace, name })) ?? [],
    );
    const deployments = fleet.members.flatMap(({ name, version }) => {
      const [child, cluster] = [fleet.children.get(name), fleet.clusters.get(name)];
      return child && cluster ? [{ spec: child.spec, cluster, version }] : [];
    });
    return findLeftBehind({ namespace, bundles, deployments }, this.#around.stores, pass);
  }
}

/** A set's own, and those of its deployments, which one approval of the set covers in every cluster. */
function pendingApprovals(waits: Wait[], questions: SharedApproval[]): PendingApproval[] | undefined {
  const all = [
    ...waits.flatMap(({ approval }) => approval ?? []),
    ...questions.map(({ id, message }) => ({ id, message })),
  ];
  return all.length > 0 ? all.slice(0, MAX_PENDING_APPROVALS) : undefined;
}

function outcomeOf(
  set: BundleSet,
  waits: Wait[],
  { clusters, trouble }: Summary,
  { releases, gaps }: Fleet,
): Progress {
  const decision = waits.find(({ approval }) => approval);
  const message = decision && `${decision.message}: ${approveCommand(set)}`;
  if (message && decision.reason === "RolloutFailed")
    throw new Failure(decision.reason, message, { permanent: true });
  if (message) return { kind: "waiting", reason: decision.reason, message };
  const obstacle = gaps[0] ?? waits[0] ?? trouble;
  if (obstacle) return waitingOn(obstacle);
  const held = clusters.matched - clusters.updated;
  const summary = `release ${releases.target.id} is healthy in ${plural(clusters.updated, "cluster")}${held > 0 ? `; ${held} more keep an earlier one` : ""}`;
  return {
    kind: "ready",
    message: clusters.matched > 0 ? summary : "no Cluster matches spec.clusterSelector",
  };
}
