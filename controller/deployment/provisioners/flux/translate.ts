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
  /** The spec without its source reference. */
  spec: JsonObject;
  /** A chart's values, if some come from a Secret. They must then be passed in a Secret too. */
  secretValues?: string | undefined;
}

export interface TranslateInput {
  deployment: BundleDeployment;
  summary: BundleSummary;
  inputs: Inputs;
}

type Unsupported = [isAsked: unknown, what: string];

/**
 * Translates a deployment into a Kustomization or HelmRelease. It rejects every setting for which Flux would behave
 * differently.
 */
export function translate(input: TranslateInput): Translation {
  const { spec } = input.deployment;
  assertSupported([
    [input.summary.hasMachineHook, "a Machine hook"],
    [spec.secrets?.length, "spec.secrets"],
    [spec.objects?.length, "spec.objects"],
    [spec.imageMirrors?.length, "spec.imageMirrors"],
    [spec.mode !== "Reconcile", `spec.mode ${spec.mode}`],
    [spec.prune === "BeforeApply", "spec.prune BeforeApply"],
    [spec.driftDetection === "Watch", "spec.driftDetection Watch"],
    [input.summary.roots.length !== 1, "several spec.parts"],
  ]);
  const secretRef = kubeconfigSecretOf(spec.target);
  const common = {
    interval: spec.interval,
    timeout: spec.timeout,
    kubeConfig: secretRef && { secretRef },
    // Flux runs as a cluster administrator, and a tenant must not get its permissions, just as it does not get ours.
    serviceAccountName: serviceAccountOf(input.deployment),
    healthCheckExprs: spec.healthChecks,
  };
  const { chart } = input.summary;
  const translation = chart ? toHelmRelease(input, chart) : toKustomization(input);
  return { ...translation, spec: { ...common, ...translation.spec } };
}

function assertSupported(candidates: Unsupported[]): void {
  const asked = candidates.filter(([isAsked]) => isAsked).map(([, what]) => what);
  if (asked.length > 0)
    throw new Failure(
      "InvalidSpec",
      `Flux cannot honour ${listSome(asked, 10, "; ")}; remove that, or set spec.provisioner to apply`,
      { permanent: true },
    );
}

function toKustomization({ deployment: { spec }, summary, inputs }: TranslateInput): Translation {
  const { usedValues: values, kustomizationFolders, manifestFiles, isSubstituted, leftAsText } = summary;
  const root = summary.roots[0] ?? "";
  const folder = kustomizationFolders[0] ?? root;
  const unread = manifestFiles.find((file) => !/\.ya?ml$/.test(file));
  const multiLine = Object.keys(values).find((name) => values[name]?.includes("\n"));
  assertSupported([
    [spec.defaultNamespace, "spec.defaultNamespace, because Flux's targetNamespace moves every object"],
    [spec.createNamespace, "spec.createNamespace"],
    [spec.inventoryNamespace, "spec.inventoryNamespace"],
    [spec.ignoreFields?.length, "spec.ignoreFields"],
    [summary.rootIsFile, "a path to one file"],
    [unread, `${unread ?? ""}, because Flux reads only .yaml and .yml files`],
    [multiLine, `the line breaks in the variable ${multiLine ?? ""}`],
    [
      kustomizationFolders.length > 1 || (folder !== root && manifestFiles.length > 0),
      "a kustomization beside other manifests",
    ],
    [
      isSubstituted && leftAsText,
      `the placeholder at ${formatLocation(leftAsText ?? { file: "" })}, which is not a variable, but which Flux would replace too`,
    ],
  ]);

  // Values from a Secret stay in that Secret. Flux prefers inline values, so only the other values are passed inline.
  const isSecretByName = new Map(
    inputs.sources.flatMap((source) => dataOf(source).map(([name]) => [name, isSecret(source)] as const)),
  );
  const isFromSecret = (name: string): boolean =>
    !Object.hasOwn(inputs.render.values ?? {}, name) && isSecretByName.get(name) === true;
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
      // The policy is changed just before we delete the object, so that a deletion by anyone else does not uninstall.
      deletionPolicy: "Orphan",
      wait: true,
      retryInterval: "30s",
      patches: spec.patches,
      // Without at least one variable, Flux substitutes nothing, not even a placeholder's default.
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
  assertSupported([
    [!chart.isWholeBundle, "a chart inside a bundle, because Flux reads only charts from helm push"],
    [chart.hasVariablesInDefaults, "variables in the chart's own values.yaml"],
    [spec.prune === "Never", "spec.prune Never"],
    [redactor.redact(toJson(patches)) !== toJson(patches), "a Secret's value in spec.patches"],
  ]);

  const { values } = chart;
  const hasSecretValues =
    inputs.sources.some(isSecret) || (spec.helm?.valuesFrom?.some(({ secretRef }) => secretRef) ?? false);
  const namespace = inputs.defaultNamespace ?? "default";
  // Without this strategy, Flux stops retrying after one failure.
  const strategy = { name: "RetryOnFailure", retryInterval: "30s" };
  return {
    type: HELM_RELEASE,
    secretValues: hasSecretValues ? writeYaml([values]) : undefined,
    spec: {
      releaseName: inputs.render.helm?.releaseName ?? spec.instance ?? metadata.name,
      targetNamespace: namespace,
      storageNamespace: spec.inventoryNamespace ? ownerFor(deployment).inventory.namespace : namespace,
      install: { createNamespace: spec.createNamespace ?? false, crds: "CreateReplace", strategy },
      upgrade: { crds: "CreateReplace", strategy },
      driftDetection: { mode: "enabled", ignore: ignoredPaths(spec) },
      values: hasSecretValues ? undefined : values,
      postRenderers: patches.length > 0 ? [{ kustomize: { patches } }] : undefined,
    },
  };
}

function ignoredPaths({ ignoreFields }: BundleDeploymentSpec): BundleDeploymentSpec["ignoreFields"] {
  assertSupported([
    [
      ignoreFields?.some(({ paths }) => paths.some((path) => path.split("/").includes("*"))),
      "a * in spec.ignoreFields",
    ],
  ]);
  return ignoreFields;
}
