import type { BundleDeployment, BundleDeploymentSpec } from "../../../../schemas/api/bundle-deployment.ts";
import { dataOf, isSecret, type ResourceType } from "../../../../schemas/external/object.ts";
import type { JsonObject } from "../../../../schemas/json.ts";
import { Failure, listSome } from "../../../../src/base/failure.ts";
import { toJson } from "../../../../src/base/json.ts";
import { Redactor, secretValuesIn } from "../../../../src/base/redact.ts";
import { kubeconfigSecretOf } from "../../../../src/kube/config/secret.ts";
import { formatLocation } from "../../../../src/manifest/problem.ts";
import { writeYaml } from "../../../../src/manifest/yaml/write.ts";
import type { BundleSummary } from "../../../../src/render/summary.ts";
import { ownerFor, serviceAccountOf } from "../../../targets/config.ts";
import type { Inputs } from "../../inputs.ts";

export const KUSTOMIZATION: ResourceType = {
  apiVersion: "kustomize.toolkit.fluxcd.io/v1",
  kind: "Kustomization",
  plural: "kustomizations",
  namespaced: true,
};
export const HELM_RELEASE: ResourceType = {
  apiVersion: "helm.toolkit.fluxcd.io/v2",
  kind: "HelmRelease",
  plural: "helmreleases",
  namespaced: true,
};

export interface Translation {
  type: ResourceType;
  /** Without its source. */
  spec: JsonObject;
  /** A chart's values, where some come from a Secret and so must go into one. */
  secretValues?: string | undefined;
}

export interface TranslateInput {
  deployment: BundleDeployment;
  summary: BundleSummary;
  inputs: Inputs;
}

type Unsupported = [isAsked: unknown, what: string];

/** A deployment as Flux's object. Whatever Flux would do differently is refused. */
export function translate(material: TranslateInput): Translation {
  const { spec } = material.deployment;
  refuse([
    [material.summary.hasMachineHook, "a Machine hook"],
    [spec.secrets?.length, "spec.secrets"],
    [spec.objects?.length, "spec.objects"],
    [spec.imageMirrors?.length, "spec.imageMirrors"],
    [spec.mode !== "Reconcile", `spec.mode ${spec.mode}`],
    [spec.prune === "BeforeApply", "spec.prune BeforeApply"],
    [spec.driftDetection === "Watch", "spec.driftDetection Watch"],
    [material.summary.roots.length !== 1, "several spec.parts"],
  ]);
  const secretRef = kubeconfigSecretOf(spec.target);
  const common = {
    interval: spec.interval,
    timeout: spec.timeout,
    kubeConfig: secretRef && { secretRef },
    // Flux is a cluster administrator, and its rights are no more lent to a tenant than ours are.
    serviceAccountName: serviceAccountOf(material.deployment),
    healthCheckExprs: spec.healthChecks,
  };
  const { chart } = material.summary;
  const translation = chart ? toHelmRelease(material, chart) : toKustomization(material);
  return { ...translation, spec: { ...common, ...translation.spec } };
}

function refuse(candidates: Unsupported[]): void {
  const asked = candidates.filter(([isAsked]) => isAsked).map(([, what]) => what);
  if (asked.length > 0)
    throw new Failure(
      "InvalidSpec",
      `Flux cannot honour ${listSome(asked, 10, "; ")}; remove that, or use the provisioner apply`,
      { permanent: true },
    );
}

function toKustomization({ deployment: { spec }, summary, inputs }: TranslateInput): Translation {
  const { usedValues: values, kustomizationFolders, manifestFiles, isSubstituted, leftAsText } = summary;
  const root = summary.roots[0] ?? "";
  const folder = kustomizationFolders[0] ?? root;
  const unread = manifestFiles.find((file) => !/\.ya?ml$/.test(file));
  const multiLine = Object.keys(values).find((name) => values[name]?.includes("\n"));
  refuse([
    [spec.defaultNamespace, "spec.defaultNamespace, since its own field moves every object"],
    [spec.createNamespace, "spec.createNamespace"],
    [spec.inventoryNamespace, "spec.inventoryNamespace"],
    [spec.ignoreFields?.length, "spec.ignoreFields"],
    [summary.rootIsFile, "a path to one file"],
    [unread, `${unread ?? ""}, since it reads only .yaml and .yml files`],
    [multiLine, `the line breaks in the variable ${multiLine ?? ""}`],
    [
      kustomizationFolders.length > 1 || (folder !== root && manifestFiles.length > 0),
      "a kustomization beside other manifests",
    ],
    [
      isSubstituted && leftAsText,
      `the placeholder at ${formatLocation(leftAsText ?? { file: "" })}, which is no variable and which it would replace too`,
    ],
  ]);

  // What a Secret gives stays in it. Flux lets its inline values win, so those are all the others.
  const winners = new Map(
    inputs.sources.flatMap((source) => dataOf(source).map(([name]) => [name, isSecret(source)] as const)),
  );
  const isFromSecret = (name: string): boolean =>
    !Object.hasOwn(inputs.render.values ?? {}, name) && winners.get(name) === true;
  const substituteFrom = inputs.sources
    .filter(isSecret)
    .map(({ kind, metadata: { name } }) => ({ kind, name }));
  // Flux does not watch these Secrets, so a change to one must change the spec.
  const secretVersions = inputs.sources
    .filter(isSecret)
    .map(({ metadata }) => metadata.resourceVersion)
    .join("-");
  const substitute = Object.fromEntries(Object.entries(values).filter(([name]) => !isFromSecret(name)));
  return {
    type: KUSTOMIZATION,
    spec: {
      path: `./${folder}`,
      prune: spec.prune !== "Never",
      // Only our own deletion, which changes this first, may uninstall.
      deletionPolicy: "Orphan",
      wait: true,
      retryInterval: "30s",
      patches: spec.patches,
      // Flux replaces nothing, not even by a placeholder's own default, unless it has some variable.
      postBuild: isSubstituted
        ? {
            substitute: { KUBEBUNDLE: secretVersions || "true", ...substitute },
            substituteFrom: substituteFrom.length > 0 ? substituteFrom : undefined,
          }
        : undefined,
    },
  };
}

function toHelmRelease(
  { deployment, summary, inputs }: TranslateInput,
  chart: NonNullable<BundleSummary["chart"]>,
): Translation {
  const { spec, metadata } = deployment;
  const patches = summary.patches.map(({ value, target }) => ({ patch: writeYaml([value]), target }));
  const redactor = new Redactor();
  redactor.addSecrets(secretValuesIn(inputs.sources));
  refuse([
    [!chart.isWholeBundle, "a chart inside a bundle: it reads only what helm push makes"],
    [chart.hasVariablesInDefaults, "variables in the chart's own values.yaml"],
    [spec.prune === "Never", "spec.prune Never"],
    [redactor.redact(toJson(patches)) !== toJson(patches), "a Secret's value in spec.patches"],
  ]);

  const { values } = chart;
  const isSecretive =
    inputs.sources.some(isSecret) || (spec.helm?.valuesFrom?.some(({ secretRef }) => secretRef) ?? false);
  const namespace = inputs.defaultNamespace ?? "default";
  // Otherwise Flux gives up for good after one failure.
  const strategy = { name: "RetryOnFailure", retryInterval: "30s" };
  return {
    type: HELM_RELEASE,
    secretValues: isSecretive ? writeYaml([values]) : undefined,
    spec: {
      releaseName: inputs.render.helm?.releaseName ?? spec.instance ?? metadata.name,
      targetNamespace: namespace,
      storageNamespace: spec.inventoryNamespace ? ownerFor(deployment).inventory.namespace : namespace,
      install: { createNamespace: spec.createNamespace ?? false, crds: "CreateReplace", strategy },
      upgrade: { crds: "CreateReplace", strategy },
      driftDetection: { mode: "enabled", ignore: ignoredPaths(spec) },
      values: isSecretive ? undefined : values,
      postRenderers: patches.length > 0 ? [{ kustomize: { patches } }] : undefined,
    },
  };
}

function ignoredPaths({ ignoreFields }: BundleDeploymentSpec): BundleDeploymentSpec["ignoreFields"] {
  refuse([
    [
      ignoreFields?.some(({ paths }) => paths.some((path) => path.split("/").includes("*"))),
      "a * in spec.ignoreFields",
    ],
  ]);
  return ignoreFields;
}
