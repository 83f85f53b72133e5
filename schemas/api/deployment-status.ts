import * as z from "zod";
import { Artifact } from "./bundle.ts";
import { Holds, MachineHook } from "./lifecycle.ts";
import { CommonStatus, PendingApprovals, Timestamp } from "./resource.ts";

const HistoryEntry = z.object({
  revision: z.string(),
  appliedAt: Timestamp.describe("When all its objects had been accepted."),
  healthy: z.boolean().describe("Whether it then became Ready."),
});
export type HistoryEntry = z.infer<typeof HistoryEntry>;

const ProgressStatus = z.object({
  input: z.string().describe("A hash of the content that is awaited."),
  remaining: z
    .array(z.int())
    .describe("The least work that has remained so far, as counts that are compared in order."),
  availablePods: z.int().describe("The most pods of the current templates that have been available."),
  lastProgressTime: Timestamp.describe("When the wait last got closer to its end. `timeout` runs from then."),
});
export type ProgressStatus = z.infer<typeof ProgressStatus>;

const SoakStatus = z.object({
  id: z.string().describe("The soak, as the annotation `kubebundle.dev/soak` names it."),
  startTime: Timestamp.describe(
    "When the deployment was first healthy in this soak. Restarts count from then.",
  ),
  healthySince: Timestamp.optional().describe(
    "The last restart or recovery. The soak's time runs from no earlier.",
  ),
  checkedUntil: Timestamp.optional().describe(
    "The end of the soak, once a reading after it has found all healthy.",
  ),
  message: z
    .string()
    .optional()
    .describe("The pod that disturbed the soak, or why restarts could not be checked."),
  containers: z
    .array(z.object({ podUID: z.string(), name: z.string(), restartCount: z.int(), duringSoak: z.int() }))
    .optional()
    .describe("Up to twenty containers that have restarted, and how many of those restarts count."),
});
export type SoakStatus = z.infer<typeof SoakStatus>;

/** That a mode has come to its end, kept in an annotation. */
export const FinishedRecord = z.object({
  version: z.literal(1),
  revision: z.string(),
  /** The UID of the target's kube-system. */
  cluster: z.string().optional(),
  /** A hash of the target's CA. */
  authority: z.string().optional(),
});
export type FinishedRecord = z.infer<typeof FinishedRecord>;

/** Conditions that are true once a mode has come to its end. */
export const [INSTALLED, HANDED_OVER] = ["Installed", "HandedOver"];

export const BundleDeploymentStatus = CommonStatus.extend({
  appliedRevision: z.string().optional().describe("The last revision of which every object was applied."),
  appliedVersion: z
    .string()
    .optional()
    .describe("That revision's version: its Bundlefile's, or else its tag."),
  appliedGeneration: z.int().optional().describe("The last generation of which every object was applied."),
  appliedKubernetesVersion: z
    .string()
    .optional()
    .describe("The Kubernetes version for which that was rendered."),
  appliedInput: z
    .string()
    .optional()
    .describe("A hash of what it took from its cluster, and of the versions of its Secrets and ConfigMaps."),
  progress: ProgressStatus.optional().describe("Present while the deployment waits for its objects."),
  soak: SoakStatus.optional().describe("Present while its set soaks a release in this cluster."),
  history: z
    .array(HistoryEntry)
    .optional()
    .describe("The last ten revisions that were applied, latest first."),
  pendingApprovals: PendingApprovals,
  machineHooks: z
    .array(MachineHook)
    .optional()
    .describe("The Jobs that the applied revision runs when a Machine is deleted."),
  holds: Holds,
  artifact: Artifact.optional().describe(
    "For another controller's provisioner: what it is to apply. Absent while it is to do nothing.",
  ),
  attemptedRevision: z.string().optional().describe("The revision of the last attempt."),
});
export type BundleDeploymentStatus = z.infer<typeof BundleDeploymentStatus>;
