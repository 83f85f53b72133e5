import * as z from "zod";
import { PartName, Substitution, VariableName } from "../stored/bundlefile.ts";
import { ANNOTATIONS } from "./annotations.ts";
import { BundleDeploymentStatus, HANDED_OVER, INSTALLED } from "./deployment-status.ts";
import { Duration } from "./duration.ts";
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

export const [OWN_PROVISIONER, FLUX_PROVISIONER] = ["apply", "flux"];

const AnyValue = z
  .unknown()
  .refine((value) => value !== undefined && value !== null, "is required")
  .meta({ "x-kubernetes-preserve-unknown-fields": true });

const Target = z
  .strictObject({
    cluster: LocalReference.optional().describe(
      "A Cluster API Cluster, reached through its kubeconfig Secret.",
    ),
    kubeConfig: z
      .strictObject({
        secretRef: LocalReference.extend({
          key: z.string().min(1).max(253).optional().describe("The default is `value`, then `value.yaml`."),
        }).describe("The Secret that holds the kubeconfig."),
      })
      .optional()
      .describe("A kubeconfig with its credentials inline. It may not run a command or name a file."),
    local: z
      .strictObject({})
      .optional()
      .describe("The management cluster itself, always as a ServiceAccount of this namespace."),
  })
  .check(
    rule(
      "[has(self.cluster), has(self.kubeConfig), has(self.local)].exists_one(given, given)",
      "give exactly one target",
      (target) => Object.values(target).filter(Boolean).length === 1,
    ),
  );

const NameWithBuiltIns = z
  .string()
  .max(253)
  .regex(
    /^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$/,
    "must be a lower-case DNS name, which may hold built-in variables",
  );
/** It is part of a deployment's identity, so only what never changes may go into it. */
const InventoryNamespace = z
  .string()
  .max(63)
  .regex(/^([a-z0-9-]|\$\{CLUSTER_NAME(SPACE)?\})+$/, "must be a lower-case DNS label");
const SourceReference = z.strictObject({
  name: NameWithBuiltIns.describe("A name in the same namespace. Built-in variables work in it."),
});

const Cel = z.string().min(1).max(4096);

export const Variables = z
  .array(
    z
      .strictObject({
        name: VariableName,
        value: AnyValue.optional().describe(
          "Text, or a value of the variable's type. Built-in variables work in it.",
        ),
        expression: Cel.optional().describe("CEL over `cluster`, `controlPlane` and `infrastructure`."),
      })
      .refine(
        ({ value, expression }) => (value === undefined) !== (expression === undefined),
        "give either value or expression",
      )
      // The API server's CEL cannot see a field that has no type.
      .meta({ oneOf: [{ required: ["value"] }, { required: ["expression"] }] }),
  )
  .max(1000)
  .optional()
  .meta({
    description: "Values for the bundle's variables.",
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": ["name"],
  });

const ONE_SOURCE = rule<{ secretRef?: unknown; configMapRef?: unknown }>(
  "has(self.secretRef) != has(self.configMapRef)",
  "give either secretRef or configMapRef",
  (source) => !source.secretRef !== !source.configMapRef,
);

const VariablesSource = z
  .strictObject({
    secretRef: SourceReference.optional(),
    configMapRef: SourceReference.optional(),
    optional: z.boolean().optional().describe("Goes on without it if it does not exist."),
  })
  .check(ONE_SOURCE);

const ValuesSource = z
  .strictObject({
    ...VariablesSource.shape,
    key: z.string().min(1).max(253).optional().describe("The default is `values.yaml`."),
  })
  .check(ONE_SOURCE);

export const Helm = z
  .strictObject({
    releaseName: NameWithBuiltIns.optional().describe("The default is the instance."),
    values: z.looseObject({}).optional().meta({
      description: "They win over `valuesFrom`. Variables work in both.",
      "x-kubernetes-preserve-unknown-fields": true,
    }),
    valuesFrom: z
      .array(ValuesSource)
      .max(16)
      .optional()
      .describe("Values files in ConfigMaps and Secrets. Later ones win."),
  })
  .optional()
  .describe("For a bundle that holds a chart. Its release namespace is `defaultNamespace`.");

const SecretCopy = z.strictObject({
  from: NameWithBuiltIns.describe("A Secret in this namespace. Built-in variables work in its name."),
  to: z.strictObject({
    namespace: NameWithBuiltIns.optional().describe("The default is `defaultNamespace`."),
    name: NameWithBuiltIns.optional().describe("The default is the same name."),
  }),
});

const ImagePrefix = z
  .string()
  .max(256)
  .regex(
    /^([\w.:-]|\$\{\w+\})+(\/([\w.-]|\$\{\w+\})+)*\/?$/,
    "must be a registry, with or without the start of a repository",
  );
const ImageMirror = z.strictObject({
  from: ImagePrefix.describe("Such as `quay.io`."),
  to: ImagePrefix.describe("Such as `mirror.site/quay`."),
});

export const Revision = z
  .string()
  .max(256)
  .regex(
    /^([\w.+-]+@)?sha(256:[0-9a-f]{64}|512:[0-9a-f]{128})$/,
    "must be a revision as a status gives it, such as 1.2.3@sha256:…",
  );

const Dependency = z.strictObject({
  name: ObjectName.describe("A deployment in this namespace."),
  until: z
    .enum(["Ready", "Applied"])
    .optional()
    .describe("`Applied` does not wait for its health. The default is `Ready`."),
  version: z
    .string()
    .min(1)
    .max(256)
    .optional()
    .describe("A semver range that its `status.appliedVersion` must be in."),
  optional: z.boolean().optional().describe("Goes on without it if it does not exist."),
});
export type Dependency = z.infer<typeof Dependency>;

const IgnoredFields = z.strictObject({
  target: PatchTarget.optional().describe("Which objects. The default is all."),
  paths: z
    .array(
      z
        .string()
        .max(1024)
        .regex(/^(\/[^/]+)+$/, "must be a JSON Pointer, such as /spec/replicas"),
    )
    .min(1)
    .max(64)
    .describe("JSON Pointers. `*` stands for every item of a list."),
});
export type IgnoredFields = z.infer<typeof IgnoredFields>;

const HealthCheck = z.strictObject({
  apiVersion: z.string().min(1).max(317).describe("Only its group counts."),
  kind: z.string().min(1).max(63),
  inProgress: Cel.optional().describe("CEL over the object's top-level fields, tried first."),
  failed: Cel.optional().describe("The same, tried second."),
  current: Cel.describe("The same, tried last. True means healthy."),
});
export type HealthCheck = z.infer<typeof HealthCheck>;

const HandOver = z.strictObject({
  managers: z.array(z.string().min(1).max(128)).min(1).max(16).describe("The field managers that take over."),
  except: z.array(PatchTarget).max(64).optional().describe("Objects that are never handed over."),
});
export type HandOver = z.infer<typeof HandOver>;

export const DeploymentFields = CommonSpec.extend({
  bundleRef: LocalReference.describe("The Bundle to apply."),
  revision: Revision.optional().describe("Applies this revision of the Bundle, not its latest."),
  target: Target.describe("The cluster to apply it to. Immutable."),
  serviceAccountName: ObjectName.optional().describe(
    "Acts in the target as this ServiceAccount of the deployment's namespace. For `local` the default is `default`.",
  ),
  instance: ObjectName.optional().describe(
    "The deployment's identity in the target. The default is its name. Immutable.",
  ),
  inventoryNamespace: InventoryNamespace.optional().describe(
    "Where the inventory Secret is kept in the target. The default is `kube-system`, or the ServiceAccount's namespace. `${CLUSTER_NAME}` and `${CLUSTER_NAMESPACE}` work in it. Immutable.",
  ),
  path: z.string().max(1024).optional().describe("Applies only this folder or file of the bundle."),
  parts: z.array(PartName).min(1).max(100).optional().describe("Applies only these parts of the Bundlefile."),
  substitution: Substitution.optional(),
  variables: Variables,
  variablesFrom: z
    .array(VariablesSource)
    .max(64)
    .optional()
    .describe(
      "ConfigMaps and Secrets whose keys are variables. Later ones win, and `variables` wins over all.",
    ),
  secrets: z.array(SecretCopy).max(64).optional().describe("Secrets to copy to the target and keep current."),
  objects: z
    .array(z.looseObject({}).meta({ "x-kubernetes-preserve-unknown-fields": true }))
    .max(64)
    .optional()
    .describe("More objects to apply with the bundle's."),
  patches: z.array(Patch).max(256).optional().describe("Changes to the objects, as in a kustomization."),
  imageMirrors: z
    .array(ImageMirror)
    .max(256)
    .optional()
    .describe("Renames container images. The longest `from` that fits wins."),
  defaultNamespace: NameWithBuiltIns.optional().describe(
    "For namespaced objects that name none. The default is `default`.",
  ),
  createNamespace: z
    .boolean()
    .optional()
    .describe("Creates `defaultNamespace` if it is missing. It is never changed or deleted."),
  helm: Helm,
  provisioner: z
    .string()
    .min(1)
    .max(253)
    .default(OWN_PROVISIONER)
    .describe(
      "Who applies it: `apply` is kubebundle, `flux` is Flux, and any other name is another controller. Immutable.",
    ),
  dependsOn: z
    .array(Dependency)
    .max(32)
    .optional()
    .describe("New input waits for these, and they are uninstalled after this one. Repairs do not wait."),
  mode: z
    .enum(["Reconcile", "InstallOnce", "HandOver"])
    .default("Reconcile")
    .describe(
      "Whether the objects are kept for good, until their first success, or until another tool has them.",
    ),
  handOver: HandOver.optional().describe("For the mode `HandOver`."),
  ignoreFields: z
    .array(IgnoredFields)
    .max(64)
    .optional()
    .describe("Fields that are set on creation, and then left to others."),
  healthChecks: z
    .array(HealthCheck)
    .max(64)
    .optional()
    .describe("Health rules for kinds, as Flux's `healthCheckExprs`."),
  prune: z
    .enum(["AfterHealthy", "BeforeApply", "Never"])
    .default("AfterHealthy")
    .describe("When objects that have left the bundle are deleted."),
  driftDetection: z
    .enum(["Watch", "Interval"])
    .optional()
    .describe(
      "Whether an edit in the target is repaired at once, or on the interval. The default is `Watch`, and for Flux `Interval`.",
    ),
  deletionPolicy: z
    .enum(["Delete", "Orphan"])
    .default("Delete")
    .describe("Whether deleting the deployment uninstalls its objects or leaves them."),
  interval: Duration.default("10m").describe("How often the target is checked and repaired."),
  timeout: Duration.default("5m").describe(
    "How long a wait for health may go without progress before it counts as failed.",
  ),
});

export const HAND_OVER_RULE = rule<{ mode: string; handOver?: unknown }>(
  "(self.mode == 'HandOver') == has(self.handOver)",
  "mode HandOver and handOver go together",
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

/** InstallOnce or HandOver has come to its end, so the cluster is no longer touched. */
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
  description: "One Bundle, kept applied in one cluster.",
  spec: BundleDeploymentSpec,
  status: BundleDeploymentStatus,
  move: "move",
  columns: [
    { name: "Bundle", jsonPath: ".spec.bundleRef.name" },
    { name: "Revision", jsonPath: ".status.appliedRevision", wide: true },
  ],
};

/** Its set has moved it to another Kubernetes version than it has applied. That changes an annotation, and no generation. */
export function isForOtherVersion(deployment: BundleDeployment): boolean {
  const applied = deployment.status?.appliedKubernetesVersion;
  const wanted = deployment.metadata.annotations?.[ANNOTATIONS.kubernetesVersion.key] ?? applied;
  return applied !== undefined && applied !== wanted && !hasFinished(deployment);
}
