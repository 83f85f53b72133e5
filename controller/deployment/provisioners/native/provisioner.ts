// The default provisioner loads the desired state, runs observe, plan and execute from `src/deploy`, and watches drift
// and health between reconciles.
import { ANNOTATIONS } from "../../../../schemas/api/annotations.ts";
import type { BundleDeployment } from "../../../../schemas/api/bundle-deployment.ts";
import { BUNDLE, REVISION_PATH } from "../../../../schemas/api/bundle.ts";
import type { Condition } from "../../../../schemas/api/resource.ts";
import { type ApplyContext, openApplyContext } from "../../../../src/apply/context.ts";
import { uninstall } from "../../../../src/apply/prune/uninstall.ts";
import type { DesiredObject } from "../../../../src/apply/resolve.ts";
import { type ApplyResult, describeWait } from "../../../../src/apply/result.ts";
import { shortHash } from "../../../../src/base/digest.ts";
import { Failure } from "../../../../src/base/failure.ts";
import { timeAt } from "../../../../src/base/json.ts";
import {
  executePlan,
  planDeployment,
  type PreviousObjects,
  repairWhileBlocked,
} from "../../../../src/deploy/deploy.ts";
import type { Plan } from "../../../../src/deploy/plan.ts";
import { abortsReconcile, optionalRequest } from "../../../../src/kube/api-error.ts";
import type { KubeApi } from "../../../../src/kube/client.ts";
import { keyOf } from "../../../runtime/cache.ts";
import { orFailed, type ReconcileContext, withUpdate } from "../../../runtime/reconciler.ts";
import { assertCacheIsCurrent } from "../../../runtime/resource-store.ts";
import { ownerFor } from "../../../targets/config.ts";
import type { TargetPool } from "../../../targets/pool.ts";
import { type ClaimDeps, claimFinder } from "../../claims.ts";
import { findUnmetDependency, unresolvedBundleFailure } from "../../depends-on.ts";
import type { LoadedRevision } from "../../desired-state.ts";
import {
  assertInstanceFree,
  fullPruneApproval,
  type PreconditionDeps,
  waitForApprovals,
} from "../../preconditions.ts";
import { RestoreGuard } from "../../restore-guard.ts";
import { readyFor } from "../../status.ts";
import {
  type DeploymentResult,
  ORPHAN_HINT,
  outcomeOf,
  type Provisioner,
  type Removal,
  UNTOUCHED,
} from "../provisioner.ts";
import { HEALTH_RECHECK_MS, isSoaking, type Readiness } from "../readiness.ts";
import { finish, finishedRevision, modeProgress } from "./modes.ts";
import { DeploymentMonitor } from "./monitor.ts";
import { readyOutcome, statusAfterApply } from "./status.ts";

export interface NativeProvisionerDeps extends PreconditionDeps, ClaimDeps {
  /** The management cluster. A command has none. */
  api: KubeApi | undefined;
  targets: TargetPool;
  readiness: Readiness;
  requeue: (key: string, delayMs: number) => void;
}

/** What the steps of one reconcile share. */
interface Reconcile {
  deployment: BundleDeployment;
  context: ApplyContext;
  guard: RestoreGuard;
  monitor: DeploymentMonitor;
  ctx: ReconcileContext;
}

/** The provisioner `apply`. It runs the sequence of `src/deploy/`, and adds the checks that need the management cluster. */
export class NativeProvisioner implements Provisioner {
  readonly #deps: NativeProvisionerDeps;
  readonly #monitors = new Map<string, DeploymentMonitor>();

  constructor(deps: NativeProvisionerDeps) {
    this.#deps = deps;
  }

  apply(
    deployment: BundleDeployment,
    revision: string | undefined,
    ctx: ReconcileContext,
  ): Promise<DeploymentResult> {
    return this.#inTarget(deployment, ctx, async (reconcile) => {
      const { context, guard } = reconcile;
      const { annotations } = this.#deps;
      assertInstanceFree(deployment, context, this.#deps, ctx);
      await guard.ensureFinalizer(ctx);
      const { holder, finished } = context.inventory.state;
      const lastRevision = await finishedRevision(deployment, context, annotations, ctx);
      if (lastRevision) {
        const writer = await guard.proceed({ changesTarget: finished === undefined });
        return finish(deployment, context, { revision: lastRevision, writer }, annotations);
      }
      // Without an inventory the cluster is new or was rebuilt, so the applied revision in the status is cleared.
      const nothingApplied = {
        appliedRevision: undefined,
        appliedVersion: undefined,
        appliedGeneration: undefined,
      };
      const status = holder === undefined ? nothingApplied : {};
      return withUpdate<DeploymentResult>({ status }, await orFailed(this.#deploy(reconcile, revision)));
    });
  }

  async remove(deployment: BundleDeployment, how: Removal, ctx: ReconcileContext): Promise<DeploymentResult> {
    if (how === "untouched") return UNTOUCHED;
    const result: DeploymentResult = await orFailed(
      this.#inTarget(deployment, ctx, (reconcile) => this.#uninstall(reconcile, how)),
    );
    if (how === "uninstall" || result.kind !== "failed" || !(result.error instanceof Failure)) return result;
    // Owner annotations that remain will block the next owner. But Orphan must also work for a cluster that is
    // unreachable, so removing them is tried only once.
    const message = `left the objects in the cluster, but could not remove this deployment's owner annotations: ${result.error.message}`;
    return { kind: "ready", message, events: result.events };
  }

  forget(key: string): void {
    this.#deps.targets.release(key);
    this.#monitors.get(key)?.health.pause();
    this.#monitors.delete(key);
  }

  /** Connects to the target and reads the inventory. Afterwards it adds the Events for whatever `work` has changed. */
  async #inTarget(
    deployment: BundleDeployment,
    ctx: ReconcileContext,
    work: (reconcile: Reconcile) => Promise<DeploymentResult>,
  ): Promise<DeploymentResult> {
    const { targets, requeue, command, annotations } = this.#deps;
    const key = keyOf(deployment.metadata);
    const target = await targets.connect(deployment, ctx);
    const monitor = this.#monitors.get(key) ?? new DeploymentMonitor(key, requeue);
    this.#monitors.set(key, monitor);
    monitor.pause(target.liveCache);
    const context = await openApplyContext(target, ownerFor(deployment), { isController: !command });
    context.watch = monitor.watcher(target.liveCache, deployment, context);
    const guard = new RestoreGuard(deployment, context.inventory.state, annotations);
    const result = await orFailed(work({ deployment, context, guard, monitor, ctx }));
    return withUpdate<DeploymentResult>({ events: monitor.resume(target.liveCache, context) }, result);
  }

  async #deploy(reconcile: Reconcile, revision: string | undefined): Promise<DeploymentResult> {
    const { deployment, context, ctx } = reconcile;
    const { bundles, loader } = this.#deps;
    const loaded = await orFailed(loader.load(deployment, revision, context, ctx));
    const previous = this.#previousObjects(reconcile, "kind" in loaded ? undefined : loaded.revision);
    if ("kind" in loaded) {
      // A render error may only be the result of an ignored unknown field, or of new values with an old revision. If
      // so, report that cause instead.
      const isRenderError = loaded.error instanceof Failure && loaded.error.permanent;
      const cause = isRenderError
        ? (ctx.unknownFields ?? unresolvedBundleFailure(deployment, bundles))
        : undefined;
      return this.#repairInstead(reconcile, [], previous, outcomeOf(cause ?? loaded.error));
    }
    const plan = await orFailed(this.#plan(reconcile, loaded));
    if ("kind" in plan) return this.#repairInstead(reconcile, loaded.desired.objects, previous, plan);
    return this.#execute(reconcile, loaded, plan, previous);
  }

  /** Returns the plan, or a result that says why this revision cannot be applied yet. */
  async #plan(
    { deployment, context, guard, ctx }: Reconcile,
    loaded: LoadedRevision,
  ): Promise<Plan | DeploymentResult> {
    const { metadata, spec, status } = deployment;
    const { revision, kubernetesVersion, desired } = loaded;
    if (ctx.unknownFields) return outcomeOf(ctx.unknownFields);
    if (context.inventory.state.input !== desired.digest) {
      const unmet = await findUnmetDependency(deployment, kubernetesVersion, this.#deps, ctx);
      if (unmet) return outcomeOf(unmet);
    }
    const isNewInput =
      status?.observedGeneration !== metadata.generation || status?.attemptedRevision !== revision;
    const plan = await planDeployment(context, desired, { ...spec, isNewInput });
    const approvals = [
      guard.approvalToApply(revision, desired.digest),
      fullPruneApproval(deployment, revision, plan.fullPrune),
    ];
    const wait = await waitForApprovals(deployment, approvals, this.#deps);
    return wait ?? (plan.blocker ? outcomeOf(plan.blocker) : plan);
  }

  /** Repairs what the deployment has applied before, while new content is blocked. Returns `reason` unchanged. */
  async #repairInstead(
    { deployment, context, guard }: Reconcile,
    blocked: DesiredObject[],
    previous: PreviousObjects,
    reason: DeploymentResult,
  ): Promise<DeploymentResult> {
    const isHolder = context.inventory.state.holder === deployment.metadata.name;
    if (isHolder && !guard.isOlder && !(reason.kind === "failed" && abortsReconcile(reason.error)))
      await repairWhileBlocked(context, blocked, previous);
    return reason;
  }

  /** The applied revision is rendered only if a repair needs it. */
  #previousObjects({ deployment, context, ctx }: Reconcile, next: string | undefined): PreviousObjects {
    const applied = deployment.status?.appliedRevision;
    return async () => {
      if (!applied || applied === next) return [];
      const loaded = await optionalRequest(this.#deps.loader.load(deployment, applied, context, ctx));
      return loaded?.desired.objects ?? [];
    };
  }

  async #execute(
    reconcile: Reconcile,
    loaded: LoadedRevision,
    plan: Plan,
    previous: PreviousObjects,
  ): Promise<DeploymentResult> {
    const { deployment, context, guard, monitor, ctx } = reconcile;
    const { api } = this.#deps;
    const { input } = context.inventory.state;
    const changesTarget = input !== loaded.desired.digest;
    const { bundle } = loaded;
    if (api && !deployment.spec.revision && input !== undefined && (changesTarget || guard.isOlder))
      await assertCacheIsCurrent(api, BUNDLE, bundle.metadata, bundle, REVISION_PATH);
    const ready = changesTarget ? undefined : readyFor(deployment, loaded);
    const { isApplied, outcome } = await executePlan(context, plan, {
      writer: await guard.proceed({ changesTarget }),
      findClaimant: claimFinder(deployment, context.api, this.#deps, ctx),
      readySinceMs: timeAt(ready, "lastTransitionTime"),
      previous,
    });
    const interest = { rules: plan.healthRules, isSoaking: isSoaking(deployment) };
    monitor.health.expect(context.api, context.live.values(), interest);
    const status = isApplied ? statusAfterApply(deployment, loaded, false) : {};
    if (outcome instanceof Failure) return { status, ...outcomeOf(outcome) };
    return withUpdate<DeploymentResult>(
      { status },
      await orFailed(this.#conclude(reconcile, loaded, outcome, ready)),
    );
  }

  /** Decides Ready from the result of the execution, and ends InstallOnce or HandOver if it is complete. */
  async #conclude(
    { deployment, context, guard }: Reconcile,
    loaded: LoadedRevision,
    result: ApplyResult,
    ready: Condition | undefined,
  ): Promise<DeploymentResult> {
    const { revision, desired } = loaded;
    const { conditions, isFinal } = modeProgress(deployment, context.inventory, desired.objects);
    const input = shortHash([desired.digest, revision, deployment.metadata.generation].join());
    const reading = { input, ready, result, api: context.api, objects: [...context.live.values()] };
    const health = await this.#deps.readiness.evaluate(deployment, reading);
    if (health.outcome) return { status: health.status, conditions, ...health.outcome };
    const update = {
      status: { ...health.status, ...statusAfterApply(deployment, loaded, true) },
      conditions,
    };
    if (!isFinal) return { ...update, ...readyOutcome(deployment, loaded, result, health.notes) };
    const end = async (): Promise<DeploymentResult> => {
      const writer = await guard.proceed({ changesTarget: true });
      return finish(deployment, context, { revision, writer }, this.#deps.annotations);
    };
    return withUpdate<DeploymentResult>(update, await orFailed(end()));
  }

  async #uninstall({ deployment, context, guard, ctx }: Reconcile, how: Removal): Promise<DeploymentResult> {
    const { metadata, spec } = deployment;
    const { holder, finished } = context.inventory.state;
    if (holder !== metadata.name)
      return {
        kind: "ready",
        message: "the cluster has no inventory of this deployment, so nothing was removed",
      };
    const keepObjects = how === "orphan" || finished !== undefined;
    const approval = keepObjects ? undefined : guard.approvalTo("uninstall");
    const wait = approval && (await waitForApprovals(deployment, [approval], this.#deps));
    if (wait) return wait;
    // No other deployment takes an object over in a cluster that is being deleted.
    const isClusterTerminating = ANNOTATIONS.beforeCluster.key in (metadata.annotations ?? {});
    const findClaimant = isClusterTerminating
      ? undefined
      : claimFinder(deployment, context.api, this.#deps, ctx);
    const pending = await uninstall(context, { handOver: spec.handOver, keepObjects, findClaimant });
    if (pending.length === 0)
      return { kind: "ready", message: keepObjects ? "left the objects in the cluster" : "uninstalled" };
    const message = `waiting for ${describeWait({ pending, notes: [ORPHAN_HINT] })}`;
    return { kind: "waiting", reason: "Progressing", message, pollMs: HEALTH_RECHECK_MS };
  }
}
