import * as z from "zod";
import { PartName, Substitution } from "../stored/bundlefile.ts";
import { ANNOTATIONS } from "./annotations.ts";
import { BundleDeploymentStatus, HANDED_OVER, INSTALLED } from "./deployment-status.ts";
import { Duration } from "./duration.ts";
import {
  Cel,
  Helm,
  ImageMirror,
  NameWithBuiltIns,
  SecretCopy,
  Variables,
  VariablesSource,
} from "./fields/rendering.ts";
import { Patch, PatchTarget } from "./patch.ts";
import {
  API_VERSION,
  CommonSpec,
  findCondition,
  immutable,
  LocalReference,
  ObjectName,
  type Resource,
  type ResourceDefinition,
  rule,
} from "./resource.ts";

export const OWN_PROVISIONER = "apply";
export const FLUX_PROVISIONER = "flux";

const Target = z
  .strictObject({
    cluster: LocalReference.optional().describe(
      "A Cluster API Cluster in this namespace. The controller connects with the Cluster's kubeconfig Secret.",
    ),
    kubeConfig: z
      .strictObject({
        secretRef: LocalReference.extend({
          key: z
            .string()
            .min(1)
            .max(253)
            .optional()
            .describe(
              "The key that contains the kubeconfig. The default is `value`, or `value.yaml` if there is no such key.",
            ),
        }).describe("The Secret that contains the kubeconfig."),
      })
      .optional()
      .describe(
        "Any cluster, reached with a kubeconfig from a Secret. The kubeconfig must contain its credentials inline: it may not run a command or refer to a file.",
      ),
    local: z
      .strictObject({})
      .optional()
      .describe(
        "Set to `{}` to apply to the management cluster itself. The controller then always impersonates a ServiceAccount of this namespace; see `serviceAccountName`.",
      ),
  })
  .check(
    rule(
      "[has(self.cluster), has(self.kubeConfig), has(self.local)].exists_one(given, given)",
      "set exactly one target: cluster, kubeConfig or local",
      (target) => Object.values(target).filter(Boolean).length === 1,
    ),
  );

/** The namespace is part of a deployment's identity, so it may use only the variables that never change. */
const InventoryNamespace = z
  .string()
  .max(63)
  .regex(/^([a-z0-9-]|\$\{CLUSTER_NAME(SPACE)?\})+$/, "must be a lower-case DNS label");

export const Revision = z
  .string()
  .max(256)
  .regex(
    /^([\w.+-]+@)?sha(256:[0-9a-f]{64}|512:[0-9a-f]{128})$/,
    "must be a revision as shown in a status, such as 1.2.3@sha256:…",
  );

const Dependency = z.strictObject({
  name: ObjectName.describe(
    "The name of a BundleDeployment in this namespace. In a BundleSet, the name of another BundleSet.",
  ),
  until: z
    .enum(["Ready", "Applied"])
    .optional()
    .describe(
      "What to wait for. `Ready`, the default, waits until the dependency is applied and healthy. `Applied` does not wait for health.",
    ),
  version: z
    .string()
    .min(1)
    .max(256)
    .optional()
    .describe(
      "A semver range. The deployment waits until the dependency's `status.appliedVersion` is in this range.",
    ),
  optional: z
    .boolean()
    .optional()
    .describe("If true, the dependency is skipped when it does not exist. The default is false."),
});
export type Dependency = z.infer<typeof Dependency>;

const IgnoredFields = z.strictObject({
  target: PatchTarget.optional().describe(
    "Selects the objects whose fields are ignored. The default is all objects.",
  ),
  paths: z
    .array(
      z
        .string()
        .max(1024)
        .regex(/^(\/[^/]+)+$/, "must be a JSON Pointer, such as /spec/replicas"),
    )
    .min(1)
    .max(64)
    .describe(
      "The fields to ignore, as JSON Pointers such as `/spec/replicas`. `*` matches every item of a list.",
    ),
});
export type IgnoredFields = z.infer<typeof IgnoredFields>;

const HealthCheck = z.strictObject({
  apiVersion: z
    .string()
    .min(1)
    .max(317)
    .describe("The API version of the objects to check. Only the group is compared, not the version."),
  kind: z.string().min(1).max(63).describe("The kind of the objects to check."),
  inProgress: Cel.optional().describe(
    "A CEL expression over the object's top-level fields, evaluated first. True means that the object is still progressing.",
  ),
  failed: Cel.optional().describe(
    "A CEL expression, evaluated second. True means that the object has failed.",
  ),
  current: Cel.describe("A CEL expression, evaluated last. True means that the object is healthy."),
});
export type HealthCheck = z.infer<typeof HealthCheck>;

const HandOver = z.strictObject({
  managers: z
    .array(z.string().min(1).max(128))
    .min(1)
    .max(16)
    .describe(
      "The field managers of the tool that takes over. An object is handed over once one of them has written to it.",
    ),
  except: z
    .array(PatchTarget)
    .max(64)
    .optional()
    .describe("Selects objects that are never handed over. The deployment keeps reconciling them."),
});
export type HandOver = z.infer<typeof HandOver>;

export const DeploymentFields = CommonSpec.extend({
  bundleRef: LocalReference.describe("The Bundle to apply, in the same namespace."),
  revision: Revision.optional().describe(
    "Pins the deployment to this revision of the Bundle, such as one from `status.history`. By default the deployment follows the Bundle's latest revision.",
  ),
  target: Target.describe(
    "The cluster to apply the Bundle to. Set exactly one of `cluster`, `kubeConfig` and `local`. This field is immutable.",
  ),
  serviceAccountName: ObjectName.optional().describe(
    "A ServiceAccount to impersonate in the target cluster, in the namespace that has the same name as the deployment's. By default the kubeconfig's own user is used; for a `local` target the default is `default`.",
  ),
  instance: ObjectName.optional().describe(
    "The name that, with the deployment's namespace, identifies this installation in the target cluster. The default is the deployment's name. This field is immutable.",
  ),
  inventoryNamespace: InventoryNamespace.optional().describe(
    "The namespace of the inventory Secret in the target cluster. The default is `kube-system`, or the ServiceAccount's namespace if one is impersonated. The value may use `${CLUSTER_NAME}` and `${CLUSTER_NAMESPACE}`. This field is immutable.",
  ),
  path: z
    .string()
    .max(1024)
    .optional()
    .describe("Applies only this folder or file of the bundle. The default is the whole bundle."),
  parts: z
    .array(PartName)
    .min(1)
    .max(100)
    .optional()
    .describe("Applies only these parts, which the Bundlefile defines. The default is the whole bundle."),
  substitution: Substitution.optional(),
  variables: Variables,
  variablesFrom: z
    .array(VariablesSource)
    .max(64)
    .optional()
    .describe(
      "ConfigMaps and Secrets in which each key sets a variable. Later entries override earlier entries, and `variables` overrides all of them.",
    ),
  secrets: z
    .array(SecretCopy)
    .max(64)
    .optional()
    .describe(
      "Secrets to copy from this namespace to the target cluster. A copy is updated when its source changes.",
    ),
  objects: z
    .array(z.looseObject({}).meta({ "x-kubernetes-preserve-unknown-fields": true }))
    .max(64)
    .optional()
    .describe("Additional Kubernetes objects to apply together with the bundle's objects."),
  patches: z
    .array(Patch)
    .max(256)
    .optional()
    .describe(
      "Patches to apply to the objects, written as in a kustomization. They are applied after variables are replaced.",
    ),
  imageMirrors: z
    .array(ImageMirror)
    .max(256)
    .optional()
    .describe(
      "Rewrites container image names to use a mirror. If several entries match an image, the one with the longest `from` is used.",
    ),
  defaultNamespace: NameWithBuiltIns.optional().describe(
    "The namespace for namespaced objects whose manifest does not set one. The default is `default`.",
  ),
  createNamespace: z
    .boolean()
    .optional()
    .describe(
      "If true, creates `defaultNamespace` when it does not exist. That Namespace is never updated or deleted. The default is false.",
    ),
  helm: Helm,
  provisioner: z
    .string()
    .min(1)
    .max(253)
    .default(OWN_PROVISIONER)
    .describe(
      "The controller that applies the objects: `apply` is kubebundle itself, `flux` is Flux, and any other name refers to an external controller. This field is immutable.",
    ),
  dependsOn: z
    .array(Dependency)
    .max(32)
    .optional()
    .describe(
      "The deployments that this deployment depends on. A new revision or spec is applied only after they are Ready, and they are uninstalled after this deployment. Drift repair does not wait for them.",
    ),
  mode: z
    .enum(["Reconcile", "InstallOnce", "HandOver"])
    .default("Reconcile")
    .describe(
      "How long the deployment manages its objects. `Reconcile` manages them permanently. `InstallOnce` stops after the deployment is first Ready. `HandOver` stops for each object when another tool takes it over.",
    ),
  handOver: HandOver.optional().describe(
    "Settings for the mode `HandOver`. Required in that mode, and not allowed in the others.",
  ),
  ignoreFields: z
    .array(IgnoredFields)
    .max(64)
    .optional()
    .describe(
      "Fields that are set when an object is created, and that keep their live values afterwards. Use this for fields that another controller changes.",
    ),
  healthChecks: z
    .array(HealthCheck)
    .max(64)
    .optional()
    .describe("Custom health checks for kinds of objects, in the format of Flux's `healthCheckExprs`."),
  prune: z
    .enum(["AfterHealthy", "BeforeApply", "Never"])
    .default("AfterHealthy")
    .describe(
      "When to delete objects that were removed from the bundle. `AfterHealthy` deletes them once the new revision is applied and healthy. `BeforeApply` deletes them first, which can cause downtime. `Never` keeps them until this field changes or the deployment is deleted.",
    ),
  driftDetection: z
    .enum(["Watch", "Interval"])
    .optional()
    .describe(
      "When to repair an object that was edited or deleted in the target cluster. `Watch` repairs it immediately, and `Interval` at the next `interval`. The default is `Watch`, or `Interval` with the provisioner `flux`.",
    ),
  deletionPolicy: z
    .enum(["Delete", "Orphan"])
    .default("Delete")
    .describe(
      "What happens to the applied objects when the deployment is deleted. `Delete` uninstalls them, and `Orphan` leaves them in the cluster.",
    ),
  interval: Duration.default("10m").describe(
    "How often the objects in the target cluster are checked and repaired.",
  ),
  timeout: Duration.default("5m").describe(
    "How long the deployment may wait for its objects to become healthy without making progress. After that it reports `TimedOut`, and keeps waiting.",
  ),
});

export const HAND_OVER_RULE = rule<{ mode: string; handOver?: unknown }>(
  "(self.mode == 'HandOver') == has(self.handOver)",
  "mode HandOver needs handOver, and the other modes do not allow it",
  (spec) => (spec.mode === "HandOver") === (spec.handOver !== undefined),
);

export const BundleDeploymentSpec = DeploymentFields.check(HAND_OVER_RULE).meta({
  "x-kubernetes-validations": [
    ...["target", "instance", "inventoryNamespace", "provisioner"].map(immutable),
    {
      rule: "has(self.inventoryNamespace) || has(self.target.local) || has(self.serviceAccountName) == has(oldSelf.serviceAccountName)",
      message:
        "adding or removing serviceAccountName would move the inventory, which is immutable; create another resource instead",
    },
  ],
});
export type BundleDeploymentSpec = z.infer<typeof BundleDeploymentSpec>;

export type BundleDeployment = Resource<BundleDeploymentSpec, BundleDeploymentStatus>;

export function hasExternalProvisioner({ spec }: Pick<BundleDeployment, "spec">): boolean {
  return ![OWN_PROVISIONER, FLUX_PROVISIONER].includes(spec.provisioner);
}

/**
 * Whether the mode InstallOnce or HandOver has finished, so that the deployment does not write to its
 * cluster.
 */
export function hasFinished({ spec, status }: BundleDeployment): boolean {
  return (
    spec.mode !== "Reconcile" &&
    !spec.handOver?.except?.length &&
    [INSTALLED, HANDED_OVER].some((type) => findCondition(status, type)?.status === "True")
  );
}

export const BUNDLE_DEPLOYMENT: ResourceDefinition<BundleDeploymentSpec> = {
  apiVersion: API_VERSION,
  kind: "BundleDeployment",
  plural: "bundledeployments",
  namespaced: true,
  shortNames: ["bdep"],
  description: "A BundleDeployment applies one Bundle to one cluster, and keeps it applied.",
  spec: BundleDeploymentSpec,
  status: BundleDeploymentStatus,
  move: "move",
  columns: [
    { name: "Bundle", jsonPath: ".spec.bundleRef.name" },
    { name: "Revision", jsonPath: ".status.appliedRevision", wide: true },
  ],
};

/**
 * Whether the set has assigned the deployment a Kubernetes version that it has not applied yet. The version
 * is in an annotation, so a change does not increase the generation.
 */
export function isForOtherVersion(deployment: BundleDeployment): boolean {
  const applied = deployment.status?.appliedKubernetesVersion;
  const wanted = deployment.metadata.annotations?.[ANNOTATIONS.kubernetesVersion.key] ?? applied;
  return applied !== undefined && applied !== wanted && !hasFinished(deployment);
}
