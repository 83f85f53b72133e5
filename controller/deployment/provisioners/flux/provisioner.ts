// The Flux provisioner translates a deployment into a Kustomization or HelmRelease, and reads the result from that
// object's status.
import type { BundleDeployment } from "../../../../schemas/api/bundle-deployment.ts";
import { type Artifact, BUNDLE } from "../../../../schemas/api/bundle.ts";
import { findCondition } from "../../../../schemas/api/resource.ts";
import type { KubeObject, ResourceType } from "../../../../schemas/external/object.ts";
import type { JsonObject } from "../../../../schemas/json.ts";
import { conditionOf } from "../../../../src/apply/health/rules.ts";
import { shortHash } from "../../../../src/base/digest.ts";
import { Failure } from "../../../../src/base/failure.ts";
import { isSameJson, textAt, valueAt } from "../../../../src/base/json.ts";
import { timestamp } from "../../../../src/base/time.ts";
import { EXTERNAL_ARTIFACT, SECRET } from "../../../../src/kube/resource-types.ts";
import { orFailed, type ReconcileContext, withUpdate } from "../../../runtime/reconciler.ts";
import type { TargetPool } from "../../../targets/pool.ts";
import { type DependsOnDeps, findUnmetDependency } from "../../depends-on.ts";
import { type AppliedInput, appliedInputOf, appliedStatus, readyFor } from "../../status.ts";
import {
  type DeploymentResult,
  ORPHAN_HINT,
  outcomeOf,
  type Provisioner,
  type Removal,
} from "../provisioner.ts";
import { isSoaking, type Readiness, SOAK_RECHECK_MS } from "../readiness.ts";
import type { FluxObjects } from "./objects.ts";
import { resultDuringFluxRun, resultFromFlux } from "./status.ts";
import { HELM_RELEASE, KUSTOMIZATION, translate, type Translation } from "./translate.ts";
import { readWorkloads, withPodCauses } from "./workloads.ts";

export interface FluxProvisionerDeps extends DependsOnDeps {
  objects: FluxObjects;
  readiness: Readiness;
  targets: TargetPool;
}

/**
 * The provisioner for Flux. It applies nothing itself: it maintains a Kustomization or HelmRelease for each deployment,
 * and mirrors its status.
 */
export class FluxProvisioner implements Provisioner {
  readonly #deps: FluxProvisionerDeps;

  constructor(deps: FluxProvisionerDeps) {
    this.#deps = deps;
  }

  async apply(
    deployment: BundleDeployment,
    wanted: string | undefined,
    ctx: ReconcileContext,
  ): Promise<DeploymentResult> {
    const { objects, loader, targets } = this.#deps;
    if (ctx.unknownFields) return outcomeOf(ctx.unknownFields);
    const { bundle, artifact } = await loader.artifactOf(deployment, wanted, ctx);
    const target = await targets.connect(deployment, ctx);
    const inputs = await loader.inputsOf(deployment, target.api, ctx);
    const summary = await loader.renderCache.summarize({ bundle, artifact, inputs: inputs.render });
    const translation = translate({ deployment, summary, inputs });
    const input = appliedInputOf(artifact.revision, summary.version, inputs);

    const existing = await objects.findFluxObject(deployment, ctx);
    if (existing && existing.kind !== translation.type.kind)
      throw new Failure(
        "InvalidSpec",
        `Flux cannot turn a ${existing.kind} into a ${translation.type.kind}; delete this deployment with deletionPolicy Orphan, and create it again`,
        { permanent: true },
      );
    const live = await this.#writeFluxObjects(deployment, translation, { artifact, input }, existing, ctx);
    if (live instanceof Failure) return outcomeOf(live);
    const ours = findCondition(deployment.status, "Ready");
    const isSameInput =
      ours?.observedGeneration === deployment.metadata.generation &&
      deployment.status?.attemptedRevision === artifact.revision &&
      live.metadata.generation === existing?.metadata.generation;
    const fluxResult =
      (ours && isSameInput && resultDuringFluxRun(live, ours)) ||
      (await withPodCauses(resultFromFlux(live, artifact.revision), target, live));
    if (fluxResult instanceof Failure) return { kind: "failed", error: fluxResult };
    if (fluxResult.kind !== "ready") return fluxResult;
    const status = appliedStatus(deployment, input, true);
    if (!isSoaking(deployment)) return { ...fluxResult, status: { ...status, progress: undefined } };

    const checkSoak = async (): Promise<DeploymentResult> => {
      const workloads = await readWorkloads(target, live);
      const ready = readyFor(deployment, input);
      const reading = { input: `${live.metadata.generation ?? ""}`, ready, api: target.api, ...workloads };
      const health = await this.#deps.readiness.evaluate(deployment, reading);
      return { ...(health.outcome ?? { ...fluxResult, pollMs: SOAK_RECHECK_MS }), status: health.status };
    };
    return withUpdate<DeploymentResult>({ status }, await orFailed(checkSoak()));
  }

  async suspend(deployment: BundleDeployment, ctx: ReconcileContext): Promise<void> {
    const existing = await this.#deps.objects.findFluxObject(deployment, ctx);
    if (existing) await this.#deps.objects.patchSpec(typeOf(existing), existing, { suspend: true });
  }

  async remove(deployment: BundleDeployment, how: Removal, ctx: ReconcileContext): Promise<DeploymentResult> {
    const { objects } = this.#deps;
    const existing = await objects.findFluxObject(deployment, ctx);
    if (existing) {
      // Flux does not uninstall a suspended object, so the object is suspended exactly when it is to be orphaned.
      const uninstalls = how === "uninstall";
      const policy = existing.kind === KUSTOMIZATION.kind && {
        deletionPolicy: uninstalls ? "WaitForTermination" : "Orphan",
      };
      await objects.remove(
        typeOf(existing),
        await objects.patchSpec(typeOf(existing), existing, { suspend: !uninstalls, ...policy }),
      );
      const fluxMessage = textAt(conditionOf(existing, "Ready"), "message") ?? "";
      if (uninstalls)
        return {
          kind: "waiting",
          reason: "Progressing",
          message: `waiting for Flux to uninstall the ${existing.kind} (${fluxMessage}); ${ORPHAN_HINT}`,
          pollMs: 5000,
        };
    }
    await objects.removeSourcesAndValues(deployment, []);
    return {
      kind: "ready",
      message: how === "uninstall" ? "uninstalled" : "left the objects in the cluster",
    };
  }

  /** Sources and values are named after their content, so that Flux gets a revision and its settings in one step. */
  async #writeFluxObjects(
    deployment: BundleDeployment,
    { type, spec, secretValues }: Translation,
    { artifact, input }: { artifact: Artifact; input: AppliedInput },
    existing: KubeObject | undefined,
    ctx: ReconcileContext,
  ): Promise<KubeObject | Failure> {
    const { objects } = this.#deps;
    const { namespace, name } = deployment.metadata;
    const nameFor = (content: string): string =>
      `${name.slice(0, 200).replace(/[.-]+$/, "")}-${shortHash(`${name} ${content}`).slice(0, 10)}`;
    const source = nameFor(artifact.revision);
    // The hash is salted with the UID, so that the name of the Secret reveals nothing about its content.
    const values = secretValues === undefined ? undefined : nameFor(secretValues + deployment.metadata.uid);
    const reference = { kind: EXTERNAL_ARTIFACT.kind, name: source };
    const whole: JsonObject =
      type === HELM_RELEASE
        ? {
            ...spec,
            chartRef: reference,
            valuesFrom: values ? [{ kind: SECRET.kind, name: values }] : undefined,
          }
        : { ...spec, sourceRef: reference };
    if (!objects.isCurrent(existing, whole)) {
      const unmet = await findUnmetDependency(deployment, input.kubernetesVersion, this.#deps, ctx);
      if (unmet) return unmet;
    }
    await ctx.ensureFinalizer();

    const sourceRef = {
      apiVersion: BUNDLE.apiVersion,
      kind: BUNDLE.kind,
      namespace,
      name: deployment.spec.bundleRef.name,
    };
    const published = await objects.upsert(
      deployment,
      EXTERNAL_ARTIFACT,
      source,
      { spec: { sourceRef } },
      ctx,
    );
    const revisionAndUrl = (of: unknown): unknown[] => ["revision", "url"].map((field) => valueAt(of, field));
    if (!isSameJson(revisionAndUrl(valueAt(published, "status", "artifact")), revisionAndUrl(artifact))) {
      const ready = {
        type: "Ready",
        status: "True",
        reason: "Succeeded",
        message: `serving revision ${artifact.revision}`,
        lastTransitionTime: timestamp(),
        observedGeneration: published.metadata.generation,
      };
      await objects.writeStatus(EXTERNAL_ARTIFACT, published, { artifact, conditions: [ready] });
    }
    if (values)
      await objects.upsert(
        deployment,
        SECRET,
        values,
        { data: { "values.yaml": Buffer.from(secretValues ?? "").toString("base64") } },
        ctx,
      );
    const live = await objects.upsert(deployment, type, name, { spec: whole }, ctx);
    if (
      live.metadata.generation !== existing?.metadata.generation ||
      deployment.status?.appliedGeneration === undefined
    )
      await objects.removeSourcesAndValues(deployment, [source, values]);
    return live;
  }
}

function typeOf({ kind }: KubeObject): ResourceType {
  return kind === HELM_RELEASE.kind ? HELM_RELEASE : KUSTOMIZATION;
}
