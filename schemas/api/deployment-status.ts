import * as z from "zod";
import { Artifact } from "./bundle.ts";
import { Holds, MachineHook } from "./lifecycle.ts";
import { CommonStatus, PendingApprovals, Timestamp } from "./resource.ts";

const HistoryEntry = z.object({
  revision: z.string().describe("The revision that was applied."),
  appliedAt: Timestamp.describe("When the cluster had accepted all objects of this revision."),
  healthy: z.boolean().describe("Whether the deployment became Ready with this revision."),
});
export type HistoryEntry = z.infer<typeof HistoryEntry>;

const ProgressStatus = z.object({
  input: z.string().describe("A hash of the content that the deployment is waiting for."),
  remaining: z
    .array(z.int())
    .describe(
      "The smallest amount of remaining work seen so far, as a list of counts that are compared in order.",
    ),
  availablePods: z
    .int()
    .describe(
      "The highest number of available pods seen so far, counting only pods of the current pod templates.",
    ),
  lastProgressTime: Timestamp.describe(
    "When the deployment last made progress. `spec.timeout` is measured from this time.",
  ),
});
export type ProgressStatus = z.infer<typeof ProgressStatus>;

const SoakStatus = z.object({
  id: z.string().describe("The soak's ID, from the annotation `kubebundle.dev/soak`."),
  startTime: Timestamp.describe(
    "When the deployment was first healthy during this soak. Container restarts are counted from this time.",
  ),
  healthySince: Timestamp.optional().describe(
    "When a container last restarted or the deployment last recovered. Only the time after this counts towards the soak.",
  ),
  checkedUntil: Timestamp.optional().describe(
    "The end time of the soak. It is set when a check after that time has found all objects healthy.",
  ),
  message: z
    .string()
    .optional()
    .describe("Names the pod that interrupted the soak, or explains why restarts could not be checked."),
  containers: z
    .array(
      z.object({
        podUID: z.string().describe("The UID of the container's pod."),
        name: z.string().describe("The container's name."),
        restartCount: z.int().describe("The container's total number of restarts."),
        duringSoak: z.int().describe("How many of those restarts count against the soak."),
      }),
    )
    .optional()
    .describe("Up to twenty containers that have restarted."),
});
export type SoakStatus = z.infer<typeof SoakStatus>;

/** Records that the mode InstallOnce or HandOver has finished. It is stored in an annotation. */
export const FinishedRecord = z.object({
  version: z.literal(1),
  revision: z.string(),
  /** The UID of the Namespace kube-system in the target cluster. */
  cluster: z.string().optional(),
  /** A hash of the target cluster's CA certificate. */
  authority: z.string().optional(),
});
export type FinishedRecord = z.infer<typeof FinishedRecord>;

/** The condition that is True once the mode InstallOnce has finished. */
export const INSTALLED = "Installed";
/** The condition that is True once the mode HandOver has finished. */
export const HANDED_OVER = "HandedOver";

export const BundleDeploymentStatus = CommonStatus.extend({
  appliedRevision: z
    .string()
    .optional()
    .describe("The last revision whose objects were all applied. They may not be healthy yet."),
  appliedVersion: z
    .string()
    .optional()
    .describe(
      "The version of `appliedRevision`: the version in its Bundlefile, or its tag if there is none.",
    ),
  appliedGeneration: z
    .int()
    .optional()
    .describe("The last generation of the spec whose objects were all applied."),
  appliedKubernetesVersion: z
    .string()
    .optional()
    .describe("The Kubernetes version for which the applied objects were rendered."),
  appliedInput: z
    .string()
    .optional()
    .describe(
      "A hash of the other applied inputs: the values taken from the Cluster, and the versions of the referenced Secrets and ConfigMaps.",
    ),
  progress: ProgressStatus.optional().describe(
    "The progress towards health. Present only while the deployment waits for its objects.",
  ),
  soak: SoakStatus.optional().describe(
    "The state of the soak. Present only while the deployment's set soaks a release in this cluster.",
  ),
  history: z
    .array(HistoryEntry)
    .optional()
    .describe("The last ten revisions that were applied, newest first."),
  pendingApprovals: PendingApprovals,
  machineHooks: z
    .array(MachineHook)
    .optional()
    .describe("The Machine hooks of the applied revision: Jobs that run when a Machine is deleted."),
  holds: Holds,
  artifact: Artifact.optional().describe(
    "The artifact that an external provisioner must apply. While this field is absent, the provisioner must do nothing.",
  ),
  attemptedRevision: z.string().optional().describe("The revision that the controller last tried to apply."),
});
export type BundleDeploymentStatus = z.infer<typeof BundleDeploymentStatus>;
