import type { BundleDeployment } from "../../../../schemas/api/bundle-deployment.ts";
import { type Artifact, BUNDLE } from "../../../../schemas/api/bundle.ts";
import { findCondition } from "../../../../schemas/api/resource.ts";
import type { KubeObject, ResourceType } from "../../../../schemas/external/object.ts";
import type { JsonObject } from "../../../../schemas/json.ts";
import type { Limits } from "../../../../schemas/limits.ts";
import { conditionOf } from "../../../../src/apply/health/rules.ts";
import { shortHash } from "../../../../src/base/digest.ts";
import { Failure } from "../../../../src/base/failure.ts";
import { isSameJson, textAt, valueAt } from "../../../../src/base/json.ts";
import { timestamp } from "../../../../src/base/time.ts";
import { EXTERNAL_ARTIFACT, SECRET } from "../../../../src/kube/resource-types.ts";
import { chartFactsOf } from "../../../../src/render/helm/chart-metadata.ts";
import { prepareBundle } from "../../../../src/render/load.ts";
import type { Pass, Progress } from "../../../runtime/reconciler.ts";
import type { Targets } from "../../../targets/pool.ts";
import { awaitDependencies } from "../../depends-on.ts";
import type { Neighbourhood } from "../../preconditions.ts";
import { type AppliedInput, appliedInputOf, readyFor, recordApplied } from "../../status.ts";
import { type Provisioner, WAY_OUT } from "../provisioner.ts";
import { isSoaking, type Readiness, SOAK_RECHECK_MS } from "../readiness.ts";
import type { FluxObjects } from "./objects.ts";
import { verdictDuringRun, verdictOf } from "./status.ts";
import { HELM_RELEASE, KUSTOMIZATION, translate, type Translation } from "./translate.ts";
import { readWorkloads, withPodCauses } from "./workloads.ts";

export interface FluxParts extends Neighbourhood {
  objects: FluxObjects;
  readiness: Readiness;
  targets: Targets;
  limits: Limits;
}

/** Applies nothing itself: it keeps a Kustomization or HelmRelease for each deployment, and mirrors what Flux says of it. */
export class FluxProvisioner implements Provisioner {
  readonly #parts: FluxParts;

  constructor(parts: FluxParts) {
    this.#parts = parts;
  }

  async provide(
    deployment: BundleDeployment,
    wanted: string | undefined,
    pass: Pass<BundleDeployment>,
  ): Promise<Progress> {
    const { objects, contents, targets, limits } = this.#parts;
    if (pass.unknownFields) throw pass.unknownFields;
    const { bundle, artifact } = await contents.artifactOf(deployment, wanted, pass);
    const target = await targets.connect(deployment, pass);
    const inputs = await contents.inputsOf(deployment, target.api, pass);
    const tree = await contents.renderings.files(bundle, artifact);
    const prepared = prepareBundle(tree, inputs.render, limits);
    const translation = translate({ deployment, tree, prepared, inputs });
    const version =
      prepared.bundlefile?.version ?? (prepared.chart && chartFactsOf(tree, prepared.chart.build).version);
    const input = appliedInputOf(artifact.revision, version, inputs);

    const present = await objects.findApplier(deployment, pass);
    if (present && present.kind !== translation.type.kind)
      throw new Failure(
        "InvalidSpec",
        `Flux cannot turn a ${present.kind} into a ${translation.type.kind}; delete this deployment as Orphan, and create it again`,
        { permanent: true },
      );
    const live = await this.#keep(deployment, translation, { artifact, input }, present, pass);
    const ours = findCondition(deployment.status, "Ready");
    const isSameInput =
      ours?.observedGeneration === deployment.metadata.generation &&
      deployment.status?.attemptedRevision === artifact.revision &&
      live.metadata.generation === present?.metadata.generation;
    const verdict =
      (ours && isSameInput && verdictDuringRun(live, ours)) ||
      (await withPodCauses(verdictOf(live, artifact.revision), target, live));
    if (verdict instanceof Failure) throw verdict;
    if (verdict.kind !== "ready") return verdict;
    const ready = readyFor(deployment, input);
    recordApplied(deployment, input, true, pass);
    if (!isSoaking(deployment)) {
      pass.setStatus({ progress: undefined });
      return verdict;
    }

    const workloads = await readWorkloads(target, live);
    const reading = { input: `${live.metadata.generation ?? ""}`, ready, api: target.api, ...workloads };
    const outcome = await this.#parts.readiness.evaluate(deployment, reading, pass);
    return Array.isArray(outcome) ? { ...verdict, recheckMs: SOAK_RECHECK_MS } : outcome;
  }

  async rest(deployment: BundleDeployment, pass: Pass<BundleDeployment>): Promise<void> {
    const present = await this.#parts.objects.findApplier(deployment, pass);
    if (present) await this.#parts.objects.patchSpec(typeOf(present), present, { suspend: true });
  }

  async withdraw(
    deployment: BundleDeployment,
    how: "untouched" | "orphan" | "uninstall",
    pass: Pass<BundleDeployment>,
  ): Promise<Progress> {
    const { objects } = this.#parts;
    const present = await objects.findApplier(deployment, pass);
    if (present) {
      // Flux uninstalls nothing of what is suspended.
      const uninstalls = how === "uninstall";
      const policy = present.kind === KUSTOMIZATION.kind && {
        deletionPolicy: uninstalls ? "WaitForTermination" : "Orphan",
      };
      await objects.remove(
        typeOf(present),
        await objects.patchSpec(typeOf(present), present, { suspend: !uninstalls, ...policy }),
      );
      const said = textAt(conditionOf(present, "Ready"), "message") ?? "";
      if (uninstalls)
        return {
          kind: "waiting",
          reason: "Progressing",
          message: `waiting for Flux to uninstall the ${present.kind} (${said}); ${WAY_OUT}`,
          recheckMs: 5000,
        };
    }
    await objects.removeHelpers(deployment, []);
    return {
      kind: "ready",
      message: how === "uninstall" ? "uninstalled" : "left the objects in the cluster",
    };
  }

  /** Sources and values are named after their content, so that Flux gets a revision and its settings in one step. */
  async #keep(
    deployment: BundleDeployment,
    { type, spec, secretValues }: Translation,
    { artifact, input }: { artifact: Artifact; input: AppliedInput },
    present: KubeObject | undefined,
    pass: Pass<BundleDeployment>,
  ): Promise<KubeObject> {
    const { objects } = this.#parts;
    const { namespace, name } = deployment.metadata;
    const named = (content: string): string =>
      `${name.slice(0, 200).replace(/[.-]+$/, "")}-${shortHash(`${name} ${content}`).slice(0, 10)}`;
    const source = named(artifact.revision);
    // Salted, so that the name of a Secret tells nothing of what it holds.
    const values = secretValues === undefined ? undefined : named(secretValues + deployment.metadata.uid);
    const reference = { kind: EXTERNAL_ARTIFACT.kind, name: source };
    const whole: JsonObject =
      type === HELM_RELEASE
        ? {
            ...spec,
            chartRef: reference,
            valuesFrom: values ? [{ kind: SECRET.kind, name: values }] : undefined,
          }
        : { ...spec, sourceRef: reference };
    if (!objects.isCurrent(present, whole))
      await awaitDependencies(deployment, input.kubernetesVersion, this.#parts, pass);
    await pass.holdDeletion();

    const sourceRef = {
      apiVersion: BUNDLE.apiVersion,
      kind: BUNDLE.kind,
      namespace,
      name: deployment.spec.bundleRef.name,
    };
    const published = await objects.keep(
      deployment,
      EXTERNAL_ARTIFACT,
      source,
      { spec: { sourceRef } },
      pass,
    );
    const essence = (of: unknown): unknown[] => ["revision", "url"].map((field) => valueAt(of, field));
    if (!isSameJson(essence(valueAt(published, "status", "artifact")), essence(artifact))) {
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
      await objects.keep(
        deployment,
        SECRET,
        values,
        { data: { "values.yaml": Buffer.from(secretValues ?? "").toString("base64") } },
        pass,
      );
    const live = await objects.keep(deployment, type, name, { spec: whole }, pass);
    if (
      live.metadata.generation !== present?.metadata.generation ||
      deployment.status?.appliedGeneration === undefined
    )
      await objects.removeHelpers(deployment, [source, values]);
    return live;
  }
}

function typeOf({ kind }: KubeObject): ResourceType {
  return kind === HELM_RELEASE.kind ? HELM_RELEASE : KUSTOMIZATION;
}
