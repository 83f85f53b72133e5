import { ANNOTATIONS } from "../../../schemas/api/annotations.ts";
import type { BundleDeployment } from "../../../schemas/api/bundle-deployment.ts";
import { machineHookOf } from "../../../src/apply/annotations.ts";
import { alreadyApplied, applyAll, describeWait, repair } from "../../../src/apply/apply.ts";
import { compileHealthChecks } from "../../../src/apply/health/cel-rules.ts";
import { uninstall } from "../../../src/apply/prune/uninstall.ts";
import type { DesiredObject } from "../../../src/apply/resolve.ts";
import { shortHash } from "../../../src/base/digest.ts";
import { Failure, listSome, plural } from "../../../src/base/failure.ts";
import { timeAt } from "../../../src/base/json.ts";
import { abortsReconcile } from "../../../src/kube/api-error.ts";
import type { KubeApi } from "../../../src/kube/client.ts";
import { assertBundleIsCurrent } from "../../runtime/current-bundle.ts";
import type { ReconcileContext, ReconcileResult } from "../../runtime/reconciler.ts";
import { claimFinder } from "../claims.ts";
import { whyBundleLags } from "../depends-on.ts";
import type { LoadedRevision } from "../desired-state.ts";
import {
  assertInstanceFree,
  checkPreconditions,
  type PreconditionDeps,
  requireApprovals,
} from "../preconditions.ts";
import { RestoreGuard } from "../restore-guard.ts";
import { finish, finishedRevision, readyFor, recordApplied, reportMode } from "../status.ts";
import { ORPHAN_HINT, type Provisioner, UNTOUCHED } from "./provisioner.ts";
import { HEALTH_RECHECK_MS, isSoaking, type Readiness, SOAK_RECHECK_MS } from "./readiness.ts";
import type { Visit, Visits } from "./visits.ts";

/** For old objects that are kept, and nodes that are joining. No watch tells when either ends. */
const SLOW_RECHECK_MS = 30_000;

export interface NativeProvisionerDeps extends PreconditionDeps {
  /** Absent for a command. */
  management?: { api: KubeApi } | undefined;
  readiness: Readiness;
  visits: Visits;
}

/** The provisioner `apply`, which is our own. */
export class NativeProvisioner implements Provisioner {
  readonly #deps: NativeProvisionerDeps;

  constructor(deps: NativeProvisionerDeps) {
    this.#deps = deps;
  }

  apply(
    deployment: BundleDeployment,
    revision: string | undefined,
    ctx: ReconcileContext<BundleDeployment>,
  ): Promise<ReconcileResult> {
    return this.#deps.visits.run(deployment, ctx, (visit) =>
      this.#converge(deployment, revision, visit, ctx),
    );
  }

  async remove(
    deployment: BundleDeployment,
    how: "untouched" | "orphan" | "uninstall",
    ctx: ReconcileContext<BundleDeployment>,
  ): Promise<ReconcileResult> {
    if (how === "untouched") return UNTOUCHED;
    try {
      return await this.#deps.visits.run(deployment, ctx, async (visit): Promise<ReconcileResult> => {
        if (visit.inventory.holder !== deployment.metadata.name)
          return {
            kind: "ready",
            message: "the cluster has no inventory of this deployment, so nothing was removed",
          };
        const keepObjects = how === "orphan" || visit.inventory.finished !== undefined;
        const guard = new RestoreGuard(deployment, visit.inventory, this.#deps.annotations);
        const question = keepObjects ? undefined : guard.approvalTo("uninstall");
        if (question) await requireApprovals(deployment, [question], this.#deps, ctx);
        // Nothing is taken over in a cluster that is being deleted.
        const isClusterGoing = ANNOTATIONS.beforeCluster.key in (deployment.metadata.annotations ?? {});
        const findClaimant = isClusterGoing ? undefined : claimFinder(deployment, visit.api, this.#deps, ctx);
        const awaited = await uninstall(visit, {
          handOver: deployment.spec.handOver,
          keepObjects,
          findClaimant,
        });
        if (awaited.length > 0)
          return {
            kind: "waiting",
            reason: "Progressing",
            message: `waiting for ${describeWait({ awaited, notes: [ORPHAN_HINT] })}`,
            recheckMs: HEALTH_RECHECK_MS,
          };
        return { kind: "ready", message: keepObjects ? "left the objects in the cluster" : "uninstalled" };
      });
    } catch (error) {
      // Marks that stay stand in a successor's way. But Orphan is also the way out from a dead cluster, so it is tried once.
      if (how === "uninstall" || !(error instanceof Failure)) throw error;
      return {
        kind: "ready",
        message: `left the objects in the cluster, with this deployment's marks on them: ${error.message}`,
      };
    }
  }

  forget(key: string): void {
    this.#deps.visits.forget(key);
  }

  async #converge(
    deployment: BundleDeployment,
    revision: string | undefined,
    visit: Visit,
    ctx: ReconcileContext<BundleDeployment>,
  ): Promise<ReconcileResult> {
    const { inventory } = visit;
    assertInstanceFree(deployment, visit, this.#deps, ctx);
    const { annotations } = this.#deps;
    const guard = new RestoreGuard(deployment, inventory, annotations);
    await guard.ensureFinalizer(ctx);
    inventory.isControlled = !this.#deps.command;
    const finished = await finishedRevision(deployment, visit, annotations, ctx);
    if (finished) {
      await guard.proceed({ changesTarget: inventory.finished === undefined });
      return finish(deployment, visit, finished, annotations, ctx);
    }
    // The cluster is new, or was rebuilt, so what the status says was applied is not there.
    if (inventory.holder === undefined)
      ctx.setStatus({ appliedRevision: undefined, appliedVersion: undefined, appliedGeneration: undefined });
    const isHolder = inventory.holder === deployment.metadata.name;

    let content: LoadedRevision | undefined;
    try {
      content = await this.#deps.contents.of(deployment, revision, visit, ctx);
      await checkPreconditions(deployment, content, visit, guard, this.#deps, ctx);
    } catch (error) {
      if (isHolder && !guard.isOlder && !abortsReconcile(error)) {
        const objects = alreadyApplied(visit, [
          ...(content?.placed.objects ?? []),
          ...(await this.#running(deployment, content, visit, ctx)),
        ]);
        visit.watch(objects);
        await repair(visit, objects);
      }
      // Content that cannot be rendered may only lack the unknown field, or be the wrong revision for its values.
      const isRenderError = !content && error instanceof Failure && error.permanent;
      throw (isRenderError && (ctx.unknownFields ?? whyBundleLags(deployment, this.#deps.bundles))) || error;
    }
    // Only now, or deleting a deployment that was never let through would uninstall what it found.
    inventory.holder = deployment.metadata.name;
    const changesTarget = inventory.input !== content.placed.digest;
    const { management } = this.#deps;
    if (
      management &&
      !deployment.spec.revision &&
      inventory.input !== undefined &&
      (changesTarget || guard.isOlder)
    )
      await assertBundleIsCurrent(management.api, content.bundle.metadata, content.bundle);
    await guard.proceed({ changesTarget });
    return this.#apply(deployment, content, visit, guard, ctx);
  }

  /** The objects of the applied revision, which are still repaired while the next is broken or has to wait. */
  async #running(
    deployment: BundleDeployment,
    next: LoadedRevision | undefined,
    visit: Visit,
    ctx: ReconcileContext<BundleDeployment>,
  ): Promise<DesiredObject[]> {
    const applied = deployment.status?.appliedRevision;
    if (!applied || applied === next?.revision) return [];
    try {
      return (await this.#deps.contents.of(deployment, applied, visit, ctx)).placed.objects;
    } catch (error) {
      if (abortsReconcile(error)) throw error;
      return [];
    }
  }

  async #apply(
    deployment: BundleDeployment,
    content: LoadedRevision,
    visit: Visit,
    guard: RestoreGuard,
    ctx: ReconcileContext<BundleDeployment>,
  ): Promise<ReconcileResult> {
    const { metadata, spec, status } = deployment;
    const { revision, defaultNamespace, releaseName, placed, warnings } = content;
    const machineHooks = placed.machineJobs.flatMap((job) => machineHookOf(job) ?? []);
    const record = (healthy: boolean): void => {
      recordApplied(deployment, content, healthy, ctx);
      ctx.setStatus({ machineHooks: machineHooks.length > 0 ? machineHooks : undefined });
    };
    const healthRules = compileHealthChecks(spec.healthChecks);
    const ready = visit.inventory.input === placed.digest ? readyFor(deployment, content) : undefined;
    visit.watch(placed.objects, { rules: healthRules, isSoaking: isSoaking(deployment) });
    const result = await applyAll(visit, placed, {
      ...spec,
      defaultNamespace,
      releaseName,
      healthRules,
      findClaimant: claimFinder(deployment, visit.api, this.#deps, ctx),
      isNewRelease:
        status?.observedGeneration !== metadata.generation || status?.attemptedRevision !== revision,
      readySinceMs: timeAt(ready, "lastTransitionTime"),
      running: () => this.#running(deployment, content, visit, ctx),
      onApplied: () => record(false),
    });
    const isAtEnd = reportMode(deployment, visit, placed.objects, ctx);

    const reading = {
      input: shortHash([placed.digest, revision, metadata.generation].join()),
      ready,
      result,
      api: visit.api,
      objects: [...visit.live.values()],
    };
    const outcome = await this.#deps.readiness.evaluate(deployment, reading, ctx);
    if (!Array.isArray(outcome)) return outcome;
    record(true);
    if (isAtEnd) {
      await guard.proceed({ changesTarget: true });
      return finish(deployment, visit, revision, this.#deps.annotations, ctx);
    }
    const idle =
      machineHooks.length > 0 && !spec.target.cluster
        ? ["warning: its Machine hooks never run, since the target is no Cluster"]
        : [];
    const notes = [...outcome, ...result.notes, ...idle, ...warnings.map((warning) => `warning: ${warning}`)];
    const isProvisional = result.hasRetainedObjects === true || result.hasJoiningNodes === true;
    return {
      kind: "ready",
      recheckMs: isSoaking(deployment) ? SOAK_RECHECK_MS : isProvisional ? SLOW_RECHECK_MS : undefined,
      message: listSome(
        [`applied revision ${revision} (${plural(placed.objects.length, "object")})`, ...notes],
        4,
        "; ",
      ),
    };
  }
}
