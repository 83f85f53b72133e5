import { BUNDLE_DEPLOYMENT, type BundleDeployment } from "../../schemas/bundle-deployment.ts";
import { BUNDLE } from "../../schemas/bundle.ts";
import { durationMs } from "../../schemas/duration.ts";
import type { Reason } from "../../schemas/reasons.ts";
import { compileHealthChecks } from "../../src/apply/health-checks.ts";
import { Patience } from "../../src/apply/patience.ts";
import type { Wanted } from "../../src/apply/place.ts";
import { alreadyApplied, describeWait, repair, sync } from "../../src/apply/sync.ts";
import { Failure, listSome, plural } from "../../src/failure.ts";
import { isClusterWide } from "../../src/kube/api-error.ts";
import { timestamp } from "../../src/time.ts";
import { keyOf } from "../runtime/cache.ts";
import type { ClusterReader } from "../runtime/clusters.ts";
import type { Pass, Progress, Reconciler } from "../runtime/reconciler.ts";
import { admit, type Neighbourhood, refuseRival } from "./admission.ts";
import { requireUsableCluster, whyPaused } from "./cluster-target.ts";
import { type Content, type Contents, wantedRevision } from "./contents.ts";
import { withRevision } from "./history.ts";
import { finish, reportMode } from "./modes.ts";
import { remove } from "./removal.ts";
import type { Visit, Visits } from "./visits.ts";
import { waitingFor } from "./waits.ts";

/** An event ends these, so they are neither failures nor retried. */
const WAITS: Reason[] = ["ClusterNotReady", "BundleNotReady", "DependencyNotReady", "ApprovalRequired"];

export interface DeploymentSurroundings extends Neighbourhood {
  contents: Contents;
  visits: Visits;
  clusters: ClusterReader | undefined;
}

export class DeploymentReconciler implements Reconciler<BundleDeployment> {
  readonly definition = BUNDLE_DEPLOYMENT;
  readonly #around: DeploymentSurroundings;
  readonly #patience = new Map<string, Patience>();

  constructor(surroundings: DeploymentSurroundings) {
    this.#around = surroundings;
  }

  groupOf({ metadata, spec }: BundleDeployment): string {
    return `${metadata.namespace}/${JSON.stringify(spec.target)}`;
  }

  whyPaused(deployment: BundleDeployment, pass: Pass<BundleDeployment>): Promise<string | undefined> {
    return whyPaused(deployment, this.#around.clusters, pass);
  }

  async reconcile(deployment: BundleDeployment, pass: Pass<BundleDeployment>): Promise<Progress> {
    pass.dependOn(BUNDLE.kind, deployment.spec.bundleRef.name);
    const revision = wantedRevision(deployment, this.#around.bundles);
    pass.setStatus({
      attemptedRevision: revision ?? deployment.status?.attemptedRevision,
      pendingApprovals: undefined,
    });
    try {
      await requireUsableCluster(deployment, this.#around.clusters, pass);
      return await this.#around.visits.run(deployment, pass, (visit) =>
        this.#converge(deployment, revision, visit, pass),
      );
    } catch (error) {
      if (!(error instanceof Failure) || !WAITS.includes(error.reason)) throw error;
      this.#patience.delete(keyOf(deployment.metadata));
      return { kind: "waiting", reason: error.reason, message: error.message };
    }
  }

  finalize(deployment: BundleDeployment, pass: Pass<BundleDeployment>): Promise<Progress> {
    return remove(deployment, this.#around, pass);
  }

  forget(key: string): void {
    this.#around.visits.forget(key);
    this.#patience.delete(key);
  }

  async #converge(
    deployment: BundleDeployment,
    revision: string | undefined,
    visit: Visit,
    pass: Pass<BundleDeployment>,
  ): Promise<Progress> {
    const { inventory } = visit;
    refuseRival(deployment, visit, this.#around, pass);
    await pass.holdDeletion();
    // The cluster is new, or was rebuilt, so what the status says was applied is not there.
    if (inventory.holder === undefined)
      pass.setStatus({ appliedRevision: undefined, appliedVersion: undefined, appliedGeneration: undefined });
    inventory.isControlled = !this.#around.command;
    if (deployment.spec.mode === "Reconcile") inventory.finished = undefined;
    if (inventory.finished) return finish(deployment, visit, inventory.finished, pass);
    const isHolder = inventory.holder === deployment.metadata.name;

    let content: Content | undefined;
    try {
      content = await this.#around.contents.of(deployment, revision, visit, pass);
      await admit(deployment, content, visit, this.#around, pass);
    } catch (error) {
      if (isHolder && !isClusterWide(error)) {
        const objects = alreadyApplied(visit, [
          ...(content?.placed.wanted ?? []),
          ...(await this.#running(deployment, content, visit, pass)),
        ]);
        visit.watch(objects);
        await repair(visit, objects);
      }
      throw error;
    }
    // Only now, or deleting a deployment that was never let through would uninstall what it found.
    inventory.holder = deployment.metadata.name;
    return this.#apply(deployment, content, visit, pass);
  }

  /** The objects of the applied revision, which are still repaired while the next is broken or has to wait. */
  async #running(
    deployment: BundleDeployment,
    next: Content | undefined,
    visit: Visit,
    pass: Pass<BundleDeployment>,
  ): Promise<Wanted[]> {
    const applied = deployment.status?.appliedRevision;
    if (!applied || applied === next?.revision) return [];
    try {
      return (await this.#around.contents.of(deployment, applied, visit, pass)).placed.wanted;
    } catch (error) {
      if (isClusterWide(error)) throw error;
      return [];
    }
  }

  async #apply(
    deployment: BundleDeployment,
    content: Content,
    visit: Visit,
    pass: Pass<BundleDeployment>,
  ): Promise<Progress> {
    const { metadata, spec, status } = deployment;
    const { revision, version, defaultNamespace, placed, warnings } = content;
    const record = (healthy: boolean): void =>
      pass.setStatus({
        appliedRevision: revision,
        appliedVersion: version,
        appliedGeneration: metadata.generation,
        history: withRevision(status?.history, revision, healthy, timestamp()),
      });
    const healthRules = compileHealthChecks(spec.healthChecks);
    visit.watch(placed.wanted);
    const synced = await sync(visit, placed, {
      ...spec,
      defaultNamespace,
      healthRules,
      running: () => this.#running(deployment, content, visit, pass),
      onApplied: () => record(false),
    });
    const isAtEnd = reportMode(deployment, visit, placed.wanted, pass);

    const key = keyOf(metadata);
    if (synced.awaited.length > 0) {
      const patience = this.#patience.get(key) ?? new Patience();
      this.#patience.set(key, patience);
      if (patience.stalledForMs(placed.digest, synced.awaited, Date.now()) < durationMs(spec.timeout))
        return waitingFor(synced);
      throw new Failure(
        "TimedOut",
        `no progress for ${spec.timeout} (spec.timeout), waiting for ${describeWait(synced)}`,
      );
    }
    this.#patience.delete(key);
    record(true);
    if (isAtEnd) return finish(deployment, visit, revision, pass);
    const notes = [...synced.notes, ...warnings.map((warning) => `warning: ${warning}`)];
    return {
      kind: "ready",
      message: listSome(
        [`applied revision ${revision} (${plural(placed.wanted.length, "object")})`, ...notes],
        4,
        "; ",
      ),
    };
  }
}
