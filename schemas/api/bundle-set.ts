import * as z from "zod";
import { DeploymentFields, HAND_OVER_RULE, OWN_PROVISIONER, Revision } from "./bundle-deployment.ts";
import { Duration } from "./duration.ts";
import { Helm, Variables } from "./fields/rendering.ts";
import { Lifecycle, LifecycleStatus } from "./lifecycle.ts";
import {
  API_VERSION,
  CommonSpec,
  CommonStatus,
  immutable,
  NamespaceName,
  ObjectName,
  PendingApprovals,
  type Resource,
  type ResourceDefinition,
  rule,
} from "./resource.ts";

const Requirement = z
  .strictObject({
    key: z.string().min(1).max(317).describe("The label key."),
    operator: z
      .enum(["In", "NotIn", "Exists", "DoesNotExist"])
      .describe("How the label is compared with `values`."),
    values: z
      .array(z.string().max(63))
      .max(1000)
      .optional()
      .describe("The label values. Required for `In` and `NotIn`, and not allowed for the other operators."),
  })
  .check(
    rule(
      "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
      "In and NotIn need values, and the other operators take none",
      ({ operator, values = [] }) => ["In", "NotIn"].includes(operator) === values.length > 0,
    ),
  );

export const LabelSelector = z.strictObject({
  matchLabels: z
    .record(z.string(), z.string().max(63))
    .optional()
    .describe("Labels that a Cluster must have, with these values."),
  matchExpressions: z
    .array(Requirement)
    .max(32)
    .optional()
    .describe("Label requirements. A Cluster must meet all of them."),
});
export type LabelSelector = z.infer<typeof LabelSelector>;

const TemplateFields = DeploymentFields.omit({
  bundleRef: true,
  revision: true,
  instance: true,
  target: true,
  suspend: true,
});

const Template = z.strictObject({
  metadata: z
    .strictObject({
      labels: z.record(z.string(), z.string()).optional().describe("Labels to add to each deployment."),
      annotations: z
        .record(z.string(), z.string())
        .optional()
        .describe("Annotations to add to each deployment."),
    })
    .optional()
    .describe("Metadata for each deployment."),
  spec: TemplateFields.check(HAND_OVER_RULE)
    .optional()
    .describe(
      "The spec of each deployment. Takes the fields of a BundleDeployment's spec, except `bundleRef`, `revision`, `instance`, `target` and `suspend`. Here `dependsOn` names BundleSets.",
    ),
});

const { mode, prune, deletionPolicy, interval, timeout } = TemplateFields.shape;
/** An override's fields have no defaults, because a default would replace the template's value. */
const OverrideSpec = TemplateFields.omit({ inventoryNamespace: true, provisioner: true }).extend({
  mode: mode.unwrap().optional(),
  prune: prune.unwrap().optional(),
  deletionPolicy: deletionPolicy.unwrap().optional(),
  interval: interval.unwrap().optional(),
  timeout: timeout.unwrap().optional(),
});
export type OverrideSpec = z.infer<typeof OverrideSpec>;

const Override = z.strictObject({
  clusterSelector: LabelSelector.describe(
    "Selects the clusters that this override applies to. An empty selector selects all of the set's clusters.",
  ),
  spec: OverrideSpec.optional().describe(
    "The fields to merge into `template.spec`. Takes any of its fields except `inventoryNamespace` and `provisioner`.",
  ),
  hold: z
    .boolean()
    .optional()
    .describe(
      "If true, the selected clusters stay on their current release, and rollouts continue without them.",
    ),
});

const BundleChoice = z.strictObject({
  name: ObjectName.describe("The name of a Bundle in this namespace."),
  kubernetes: z
    .string()
    .min(1)
    .max(256)
    .optional()
    .describe(
      "The range of Kubernetes versions that this Bundle is used for, such as `>=1.31 <1.35`. The default is the range in its Bundlefile, or all versions if it has none.",
    ),
  path: TemplateFields.shape.path,
  variables: Variables,
  helm: Helm,
});

const Stage = z.strictObject({
  name: NamespaceName.describe("The stage's name, which must be unique in the set."),
  clusterSelector: LabelSelector.describe(
    "Selects the stage's clusters. An empty selector selects all clusters that are in no earlier stage.",
  ),
  soak: Duration.optional().describe(
    "How long the stage's clusters must stay healthy before the next stage starts. By default there is no wait.",
  ),
  approval: z
    .enum(["Automatic", "Manual"])
    .optional()
    .describe("`Manual` waits for `bundle approve` before this stage starts. The default is `Automatic`."),
});
export type Stage = z.infer<typeof Stage>;

const Window = z.strictObject({
  schedule: z
    .string()
    .min(1)
    .max(256)
    .describe("When the window opens, as a cron expression with five fields, such as `0 2 * * 6`."),
  duration: Duration.describe("How long the window stays open."),
  timeZone: z
    .string()
    .min(1)
    .max(64)
    .optional()
    .describe("The time zone of `schedule`, such as `Europe/Berlin`. The default is UTC."),
});
export type Window = z.infer<typeof Window>;

const MaxUnavailable = z
  .union([z.int(), z.string()])
  .check(
    rule(
      "type(self) == int ? self > 0 : self.matches('^(100|[1-9][0-9]?)%$')",
      "must be a positive number, or a percentage from 1% to 100%",
      (value) => (typeof value === "number" ? value > 0 : /^(100|[1-9][0-9]?)%$/.test(value)),
    ),
  )
  .meta({ "x-kubernetes-int-or-string": true, maxLength: 4 });

const Rollout = z.strictObject({
  maxUnavailable: MaxUnavailable.optional().describe(
    "How many clusters may be updating at the same time, as a number or a percentage. The default is 10%. A percentage is rounded down, but to at least one cluster.",
  ),
  stages: z
    .array(Stage)
    .max(32)
    .optional()
    .meta({
      description:
        "Groups of clusters that are updated in this order. A cluster belongs to the first stage that selects it. Clusters that no stage selects are updated last.",
      "x-kubernetes-list-type": "map",
      "x-kubernetes-list-map-keys": ["name"],
    }),
  windows: z
    .array(Window)
    .max(32)
    .optional()
    .describe(
      "Maintenance windows. A cluster's update starts only while one of them is open; first installs and rollbacks do not wait. By default an update may start at any time.",
    ),
  rollback: z
    .boolean()
    .optional()
    .describe(
      "If true, a failed rollout returns the updated clusters to their last healthy release. By default the rollout only stops.",
    ),
});
export type Rollout = z.infer<typeof Rollout>;

function fixedInTemplate(field: string, fallback: string): { rule: string; message: string } {
  const valueIn = (spec: string): string =>
    `(has(${spec}.template) && has(${spec}.template.spec) && has(${spec}.template.spec.${field}) ? ${spec}.template.spec.${field} : '${fallback}')`;
  return { ...immutable(`template.spec.${field}`), rule: `${valueIn("self")} == ${valueIn("oldSelf")}` };
}

export const BundleSetSpec = CommonSpec.extend({
  clusterSelector: LabelSelector.check(
    rule(
      "(has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)",
      "may not be empty; select clusters by a label",
      ({ matchLabels = {}, matchExpressions = [] }) =>
        Object.keys(matchLabels).length + matchExpressions.length > 0,
    ),
  ).describe("Selects the Clusters in this namespace that get the add-on. The selector may not be empty."),
  bundles: z
    .array(BundleChoice)
    .min(1)
    .max(32)
    .describe(
      "The Bundles that provide the add-on. Each cluster gets the first entry whose range includes its Kubernetes version.",
    ),
  template: Template.optional().describe(
    "The template for the BundleDeployment that the set creates for each cluster.",
  ),
  overrides: z
    .array(Override)
    .max(64)
    .optional()
    .describe(
      "Changes to the template for groups of clusters. All overrides that match a cluster are applied, in order.",
    ),
  onUnselect: z
    .enum(["Orphan", "Delete"])
    .default("Orphan")
    .describe(
      "What happens to the add-on in a cluster that stops matching `clusterSelector`. `Orphan` leaves it running, and `Delete` uninstalls it.",
    ),
  rollout: Rollout.optional().describe(
    "Controls how a new release is rolled out to the clusters. A release consists of the template, the overrides and the Bundles' revisions.",
  ),
  lifecycle: Lifecycle.optional().describe(
    "Lets the add-on take part in the upgrades and deletion of its clusters. A change to these settings takes effect immediately, without a rollout.",
  ),
  interval: Duration.default("10m").describe(
    "How often the set is reconciled when nothing changes. Every change also starts a reconcile.",
  ),
}).meta({
  "x-kubernetes-validations": [
    fixedInTemplate("inventoryNamespace", ""),
    fixedInTemplate("provisioner", OWN_PROVISIONER),
  ],
});
export type BundleSetSpec = z.infer<typeof BundleSetSpec>;

const ClusterSample = z.object({
  name: z.string().describe("The name of the Cluster."),
  reason: z.string().describe("Why the cluster is listed, as one of the condition reasons."),
  message: z.string().describe("The details, shortened to 300 characters."),
});
export type ClusterSample = z.infer<typeof ClusterSample>;

export const BundleSetStatus = CommonStatus.extend({
  clusters: z
    .object({
      matched: z.int().describe("The number of clusters that the set selects."),
      ready: z.int().describe("The number of clusters whose deployment is Ready."),
      updated: z.int().describe("The number of clusters that are up to date with the latest release."),
      failed: z.int().describe("The number of clusters that report a failure."),
      sample: z
        .array(ClusterSample)
        .optional()
        .describe(
          "Up to ten clusters that have a problem or are still progressing, with the failed clusters first.",
        ),
    })
    .optional()
    .describe("A summary of the selected clusters."),
  release: z.string().optional().describe("The ID of the latest release."),
  stableRelease: z.string().optional().describe("The ID of the last release that completed every stage."),
  pendingApprovals: PendingApprovals,
  lifecycle: LifecycleStatus.optional().describe(
    "The lifecycle holds of this set, and the clusters that do not support its lifecycle hooks.",
  ),
  leftBehindOnMove: z
    .array(z.string())
    .optional()
    .describe(
      "Up to twenty Secrets and ConfigMaps that the set refers to and that `clusterctl move` would not move.",
    ),
});
export type BundleSetStatus = z.infer<typeof BundleSetStatus>;

export type BundleSet = Resource<BundleSetSpec, BundleSetStatus>;

export const BUNDLE_SET: ResourceDefinition<BundleSetSpec> = {
  apiVersion: API_VERSION,
  kind: "BundleSet",
  plural: "bundlesets",
  namespaced: true,
  shortNames: ["bset"],
  description:
    "A BundleSet installs one add-on in the selected Cluster API Clusters of its namespace, and rolls out changes to them.",
  spec: BundleSetSpec,
  status: BundleSetStatus,
  move: "move-hierarchy",
  columns: [
    { name: "Matched", type: "integer", jsonPath: ".status.clusters.matched" },
    { name: "Updated", type: "integer", jsonPath: ".status.clusters.updated" },
    { name: "Healthy", type: "integer", jsonPath: ".status.clusters.ready" },
    { name: "Failed", type: "integer", jsonPath: ".status.clusters.failed" },
    { name: "Release", jsonPath: ".status.release", wide: true },
  ],
};

export const RELEASE_KEY = "release.json";

/**
 * A release: a snapshot of everything that decides what a set deploys. It is stored in an immutable
 * ConfigMap.
 */
export const ReleaseDocument = z.object({
  version: z.literal(1),
  /** `revision` is absent for a Bundle that has never had an artifact. */
  bundles: z.array(
    BundleChoice.extend({ revision: Revision.optional(), chartKubernetes: z.string().optional() }),
  ),
  metadata: Template.shape.metadata,
  spec: OverrideSpec.extend({
    inventoryNamespace: TemplateFields.shape.inventoryNamespace,
    provisioner: z.string().optional(),
  }),
  overrides: z.array(Override),
});
export type ReleaseDocument = z.infer<typeof ReleaseDocument>;

/**
 * The state of a set's rollout. It is stored in an annotation, because `clusterctl move` drops the status.
 */
export const RolloutRecord = z.object({
  version: z.literal(1),
  target: z.string().optional(),
  stable: z.string().optional(),
  /** Counts the changes of the target release, so that returning to a previous release is a new rollout. */
  rollout: z.int().optional(),
  /** When the rollout of the stable release started. */
  stableStartedAt: z.string().optional(),
  // The remaining fields describe the rollout of the target release.
  startedAt: z.string().optional(),
  retries: z.int().optional(),
  passed: z.array(z.string()).optional(),
  soak: z.object({ stage: z.string(), since: z.string() }).optional(),
  failure: z.object({ cluster: z.string(), message: z.string(), at: z.string() }).optional(),
});
export type RolloutRecord = z.infer<typeof RolloutRecord>;
