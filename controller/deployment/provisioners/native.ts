import { ANNOTATIONS } from "../../../schemas/api/annotations.ts";
import type { BundleDeployment } from "../../../schemas/api/bundle-deployment.ts";
import { machineHookOf } from "../../../src/apply/annotations.ts";
import { alreadyApplied, describeWait, repair, sync } from "../../../src/apply/apply.ts";
import { compileHealthChecks } from "../../../src/apply/health/cel-rules.ts";
import { uninstall } from "../../../src/apply/prune/uninstall.ts";
import type { Wanted } from "../../../src/apply/resolve.ts";
import { shortHash } from "../../../src/base/digest.ts";
import { Failure, listSome, plural } from "../../../src/base/failure.ts";
import { timeAt } from "../../../src/base/json.ts";
import { isClusterWide } from "../../../src/kube/api-error.ts";
import type { KubeApi } from "../../../src/kube/client.ts";
import { requireCurrentBundle } from "../../runtime/current-bundle.ts";
import type { Pass, Progress } from "../../runtime/reconciler.ts";
import { claimFinder } from "../claims.ts";
import { whyBundleLags } from "../depends-on.ts";
import type { Content } from "../desired-state.ts";
import { admit, type Neighbourhood, refuseRival, requireApprovals } from "../preconditions.ts";
import { RestoreGuard } from "../restore-guard.ts";
import { finish, finishedRevision, readyFor, recordApplied, reportMode } from "../status.ts";
import { type Provisioner, UNTOUCHED, WAY_OUT } from "./provisioner.ts";
import { HEALTH_RECHECK_MS, isSoaking, type Readiness, SOAK_RECHECK_MS } from "./readiness.ts";
import type { Visit, Visits } from "./visits.ts";

/** For old objects that are kept, and nodes that are joining. No watch tells when either ends. */
const SLOW_RECHECK_MS = 30_000;

export interface ApplierParts extends Neighbourhood {
  /** Absent for a command. */
  management?: { api: KubeApi } | undefined;
  readiness: Readiness;
  visits: Visits;
}

/** The provisioner `apply`, which is our own. */
export class Applier implements Provisioner {
  readonly #around: ApplierParts;

  constructor(parts: ApplierParts) {
    this.#around = parts;
  }

  provide(
    deployment: BundleDeployment,
    revision: string | undefined,
    pass: Pass<BundleDeployment>,
  ): Promise<Progress> {
    return this.#around.visits.run(deployment, pass, (visit) =>
      this.#converge(deployment, revision, visit, pass),
    );
  }

  async withdraw(
    deployment: BundleDeployment,
    how: "untouched" | "orphan" | "uninstall",
    pass: Pass<BundleDeployment>,
  ): Promise<Progress> {
    if (how === "untouched") return UNTOUCHED;
    try {
      return await this.#around.visits.run(deployment, pass, async (visit): Promise<Progress> => {
        if (visit.inventory.holder !== deployment.metadata.name)
          return {
            kind: "ready",
            message: "the cluster has no inventory of this deployment, so nothing was removed",
          };
        const keepObjects = how === "orphan" || visit.inventory.finished !== undefined;
        const guard = new RestoreGuard(deployment, visit.inventory, this.#around.annotations);
        const question = keepObjects ? undefined : guard.approvalTo("uninstall");
        if (question) await requireApprovals(deployment, [question], this.#around, pass);
        // Nothing is taken over in a cluster that is being deleted.
        const isClusterGoing = ANNOTATIONS.beforeCluster.key in (deployment.metadata.annotations ?? {});
        const findClaimant = isClusterGoing
          ? undefined
          : claimFinder(deployment, visit.api, this.#around, pass);
        const awaited = await uninstall(visit, {
          handOver: deployment.spec.handOver,
          keepObjects,
          findClaimant,
        });
        if (awaited.length > 0)
          return {
            kind: "waiting",
            reason: "Progressing",
            message: `waiting for ${describeWait({ awaited, notes: [WAY_OUT] })}`,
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
    this.#around.visits.forget(key);
  }

  async #converge(
    deployment: BundleDeployment,
    revision: string | undefined,
    visit: Visit,
    pass: Pass<BundleDeployment>,
  ): Promise<Progress> {
    const { inventory } = visit;
    refuseRival(deployment, visit, this.#around, pass);
    const { annotations } = this.#around;
    const guard = new RestoreGuard(deployment, inventory, annotations);
    await guard.holdDeletion(pass);
    inventory.isControlled = !this.#around.command;
    const finished = await finishedRevision(deployment, visit, annotations, pass);
    if (finished) {
      await guard.proceed({ changesTarget: inventory.finished === undefined });
      return finish(deployment, visit, finished, annotations, pass);
    }
    // The cluster is new, or was rebuilt, so what the status says was applied is not there.
    if (inventory.holder === undefined)
      pass.setStatus({ appliedRevision: undefined, appliedVersion: undefined, appliedGeneration: undefined });
    const isHolder = inventory.holder === deployment.metadata.name;

    let content: Content | undefined;
    try {
      content = await this.#around.contents.of(deployment, revision, visit, pass);
      await admit(deployment, content, visit, guard, this.#around, pass);
    } catch (error) {
      if (isHolder && !guard.isOlder && !isClusterWide(error)) {
        const objects = alreadyApplied(visit, [
          ...(content?.placed.wanted ?? []),
          ...(await this.#running(deployment, content, visit, pass)),
        ]);
        visit.watch(objects);
        await repair(visit, objects);
      }
      // Content that cannot be rendered may only lack the unknown field, or be the wrong revision for its values.
      const isRenderError = !content && error instanceof Failure && error.permanent;
      throw (
        (isRenderError && (pass.unknownFields ?? whyBundleLags(deployment, this.#around.bundles))) || error
      );
    }
    // Only now, or deleting a deployment that was never let through would uninstall what it found.
    inventory.holder = deployment.metadata.name;
    const changesTarget = inventory.input !== content.placed.digest;
    const { management } = this.#around;
    if (
      management &&
      !deployment.spec.revision &&
      inventory.input !== undefined &&
      (changesTarget || guard.isOlder)
    )
      await requireCurrentBundle(management.api, content.bundle.metadata, content.bundle);
    await guard.proceed({ changesTarget });
    return this.#apply(deployment, content, visit, guard, pass);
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
    guard: RestoreGuard,
    pass: Pass<BundleDeployment>,
  ): Promise<Progress> {
    const { metadata, spec, status } = deployment;
    const { revision, defaultNamespace, releaseName, placed, warnings } = content;
    const machineHooks = placed.machineJobs.flatMap((job) => machineHookOf(job) ?? []);
    const record = (healthy: boolean): void => {
      recordApplied(deployment, content, healthy, pass);
      pass.setStatus({ machineHooks: machineHooks.length > 0 ? machineHooks : undefined });
    };
    const healthRules = compileHealthChecks(spec.healthChecks);
    const ready = visit.inventory.input === placed.digest ? readyFor(deployment, content) : undefined;
    visit.watch(placed.wanted, { rules: healthRules, isSoaking: isSoaking(deployment) });
    const result = await sync(visit, placed, {
      ...spec,
      defaultNamespace,
      releaseName,
      healthRules,
      findClaimant: claimFinder(deployment, visit.api, this.#around, pass),
      isNewRelease:
        status?.observedGeneration !== metadata.generation || status?.attemptedRevision !== revision,
      readySinceMs: timeAt(ready, "lastTransitionTime"),
      running: () => this.#running(deployment, content, visit, pass),
      onApplied: () => record(false),
    });
    const isAtEnd = reportMode(deployment, visit, placed.wanted, pass);

    const reading = {
      input: shortHash([placed.digest, revision, metadata.generation].join()),
      ready,
      result,
      api: visit.api,
      objects: [...visit.live.values()],
    };
    const outcome = await this.#around.readiness.evaluate(deployment, reading, pass);
    if (!Array.isArray(outcome)) return outcome;
    record(true);
    if (isAtEnd) {
      await guard.proceed({ changesTarget: true });
      return finish(deployment, visit, revision, this.#around.annotations, pass);
    }
    const idle =
      machineHooks.length > 0 && !spec.target.cluster
        ? ["warning: its Machine hooks never run, since the target is no Cluster"]
        : [];
    const notes = [...outcome, ...result.notes, ...idle, ...warnings.map((warning) => `warning: ${warning}`)];
    const isProvisional = result.hasLeftovers === true || result.hasJoiningNodes === true;
    return {
      kind: "ready",
      recheckMs: isSoaking(deployment) ? SOAK_RECHECK_MS : isProvisional ? SLOW_RECHECK_MS : undefined,
      message: listSome(
        [`applied revision ${revision} (${plural(placed.wanted.length, "object")})`, ...notes],
        4,
        "; ",
      ),
    };
  }
}
