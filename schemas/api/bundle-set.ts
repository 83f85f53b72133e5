import * as z from "zod";
import {
  DeploymentFields,
  HAND_OVER_RULE,
  Helm,
  OWN_PROVISIONER,
  Revision,
  Variables,
} from "./bundle-deployment.ts";
import { Duration } from "./duration.ts";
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
    key: z.string().min(1).max(317),
    operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]),
    values: z.array(z.string().max(63)).max(1000).optional(),
  })
  .check(
    rule(
      "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
      "In and NotIn need values, and the other operators take none",
      ({ operator, values = [] }) => ["In", "NotIn"].includes(operator) === values.length > 0,
    ),
  );

export const LabelSelector = z.strictObject({
  matchLabels: z.record(z.string(), z.string().max(63)).optional(),
  matchExpressions: z.array(Requirement).max(32).optional(),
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
      labels: z.record(z.string(), z.string()).optional(),
      annotations: z.record(z.string(), z.string()).optional(),
    })
    .optional(),
  spec: TemplateFields.check(HAND_OVER_RULE)
    .optional()
    .describe(
      "A BundleDeployment's, less `bundleRef`, `revision`, `instance`, `target` and `suspend`. `dependsOn` names BundleSets.",
    ),
});

const { mode, prune, deletionPolicy, interval, timeout } = TemplateFields.shape;
/** It has no defaults, which would override the template. */
const OverrideSpec = TemplateFields.omit({ inventoryNamespace: true, provisioner: true }).extend({
  mode: mode.unwrap().optional(),
  prune: prune.unwrap().optional(),
  deletionPolicy: deletionPolicy.unwrap().optional(),
  interval: interval.unwrap().optional(),
  timeout: timeout.unwrap().optional(),
});
export type OverrideSpec = z.infer<typeof OverrideSpec>;

const Override = z.strictObject({
  clusterSelector: LabelSelector.describe("An empty one selects all of the set's clusters."),
  spec: OverrideSpec.optional().describe(
    "Any part of the template's but `inventoryNamespace` and `provisioner`.",
  ),
  hold: z.boolean().optional().describe("Keeps these clusters on the release that they have."),
});

const Choice = z.strictObject({
  name: ObjectName.describe("A Bundle in this namespace."),
  kubernetes: z
    .string()
    .min(1)
    .max(256)
    .optional()
    .describe("The versions that it is for. The default is its Bundlefile's range, or else all."),
  path: TemplateFields.shape.path,
  variables: Variables,
  helm: Helm,
});

const Stage = z.strictObject({
  name: NamespaceName,
  clusterSelector: LabelSelector,
  soak: Duration.optional().describe("How long its clusters must stay healthy before the next stage starts."),
  approval: z
    .enum(["Automatic", "Manual"])
    .optional()
    .describe("`Manual` waits for `bundle approve` before this stage starts."),
});
export type Stage = z.infer<typeof Stage>;

const Window = z.strictObject({
  schedule: z.string().min(1).max(256).describe("When it opens, as five cron fields."),
  duration: Duration,
  timeZone: z.string().min(1).max(64).optional().describe("Such as `Europe/Berlin`. The default is UTC."),
});
export type Window = z.infer<typeof Window>;

const Budget = z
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
  maxUnavailable: Budget.optional().describe(
    "How many clusters may be updating at once. The default is 10%; it is rounded down, but never to none.",
  ),
  stages: z
    .array(Stage)
    .max(32)
    .optional()
    .meta({
      description: "A cluster is in the first that selects it, and the rest go last.",
      "x-kubernetes-list-type": "map",
      "x-kubernetes-list-map-keys": ["name"],
    }),
  windows: z.array(Window).max(32).optional().describe("A cluster's update starts only within one of these."),
  rollback: z
    .boolean()
    .optional()
    .describe("After a failure, returns the updated clusters to their last healthy release."),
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
  ).describe("The Clusters of this namespace that get the add-on."),
  bundles: z
    .array(Choice)
    .min(1)
    .max(32)
    .describe("A cluster gets the first that fits its Kubernetes version."),
  template: Template.optional().describe("What each cluster's deployment starts from."),
  overrides: z
    .array(Override)
    .max(64)
    .optional()
    .describe("Changes for groups of clusters. Every match applies, in order."),
  onUnselect: z
    .enum(["Orphan", "Delete"])
    .default("Orphan")
    .describe("Whether the add-on stays in a cluster that is no longer selected."),
  rollout: Rollout.optional().describe("How a new revision or template moves through the clusters."),
  lifecycle: Lifecycle.optional().describe(
    "The add-on's part in its clusters' upgrades and deletion. It acts at once.",
  ),
  interval: Duration.default("10m").describe("How often the set is checked, besides on every change."),
}).meta({
  "x-kubernetes-validations": [
    fixedInTemplate("inventoryNamespace", ""),
    fixedInTemplate("provisioner", OWN_PROVISIONER),
  ],
});
export type BundleSetSpec = z.infer<typeof BundleSetSpec>;

const ClusterSample = z.object({ name: z.string(), reason: z.string(), message: z.string() });
export type ClusterSample = z.infer<typeof ClusterSample>;

export const BundleSetStatus = CommonStatus.extend({
  clusters: z
    .object({
      matched: z.int(),
      ready: z.int().describe("Those whose deployment is Ready."),
      updated: z.int().describe("Those that have what the latest release gives them."),
      failed: z.int(),
      sample: z
        .array(ClusterSample)
        .optional()
        .describe("Up to ten that are not in order, the failed ones first."),
    })
    .optional(),
  release: z.string().optional().describe("The latest release."),
  stableRelease: z.string().optional().describe("The last release that went through every stage."),
  pendingApprovals: PendingApprovals,
  lifecycle: LifecycleStatus.optional(),
  leftBehindOnMove: z
    .array(z.string())
    .optional()
    .describe("Up to twenty referenced Secrets and ConfigMaps that `clusterctl move` would not take along."),
});
export type BundleSetStatus = z.infer<typeof BundleSetStatus>;

export type BundleSet = Resource<BundleSetSpec, BundleSetStatus>;

export const BUNDLE_SET: ResourceDefinition<BundleSetSpec> = {
  apiVersion: API_VERSION,
  kind: "BundleSet",
  plural: "bundlesets",
  namespaced: true,
  shortNames: ["bset"],
  description: "One add-on across the Cluster API Clusters of its namespace.",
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

/** All that decides what a set gives its clusters, frozen in a ConfigMap. */
export const ReleaseDocument = z.object({
  version: z.literal(1),
  /** A Bundle that has never had an artifact has no revision. */
  bundles: z.array(Choice.extend({ revision: Revision.optional(), chartKubernetes: z.string().optional() })),
  metadata: Template.shape.metadata,
  spec: OverrideSpec.extend({
    inventoryNamespace: TemplateFields.shape.inventoryNamespace,
    provisioner: z.string().optional(),
  }),
  overrides: z.array(Override),
});
export type ReleaseDocument = z.infer<typeof ReleaseDocument>;

/** What a set must remember, kept in an annotation since `clusterctl move` drops the status. */
export const RolloutRecord = z.object({
  version: z.literal(1),
  target: z.string().optional(),
  stable: z.string().optional(),
  /** Counts the changes of target, so that a release which comes back is another rollout. */
  rollout: z.int().optional(),
  /** When the stable release became the target. */
  stableStartedAt: z.string().optional(),
  // The rest is about the target.
  startedAt: z.string().optional(),
  retries: z.int().optional(),
  passed: z.array(z.string()).optional(),
  soak: z.object({ stage: z.string(), since: z.string() }).optional(),
  failure: z.object({ cluster: z.string(), message: z.string(), at: z.string() }).optional(),
});
export type RolloutRecord = z.infer<typeof RolloutRecord>;
