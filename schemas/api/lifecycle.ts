import * as z from "zod";
import { Duration } from "./duration.ts";

const OnTimeout = z.enum(["Proceed", "Hold"]);
export const DEFAULT_HOLD = { timeout: "30m", onTimeout: "Proceed" } as const;

export const Lifecycle = z.strictObject({
  gateUpgrades: z
    .boolean()
    .optional()
    .describe(
      "If true, blocks a Kubernetes upgrade while the set has no usable Bundle for the new version. After the control plane is upgraded, blocks the workers' upgrade until the add-on is healthy. Needs the runtime extension.",
    ),
  deleteBeforeCluster: z
    .boolean()
    .optional()
    .describe(
      "If true, uninstalls the add-on before Cluster API deletes the cluster, regardless of `deletionPolicy`. Needs the runtime extension.",
    ),
  reportAvailability: z
    .boolean()
    .optional()
    .describe(
      "If true, the Cluster's condition `AddonsReady` is True only while this add-on is Ready in that cluster.",
    ),
  nodeLeases: z
    .boolean()
    .optional()
    .describe(
      "If true, Cluster API does not remediate a Machine while its node's maintenance Lease is held. This is always enabled in a cluster that has a Machine hook.",
    ),
  timeout: Duration.default(DEFAULT_HOLD.timeout).describe(
    "How long one lifecycle hold may block an upgrade, a Cluster's deletion or a Machine's deletion.",
  ),
  onTimeout: OnTimeout.default(DEFAULT_HOLD.onTimeout).describe(
    "What happens when a lifecycle hold exceeds `timeout`. `Proceed` unblocks the operation, and `Hold` keeps blocking it.",
  ),
});
export type Lifecycle = z.infer<typeof Lifecycle>;

export const AVAILABILITY_CONDITION = "AddonsReady";
export const DEFAULT_LEASE_NAMESPACE = "kube-node-maintenance";

export const MachinePoint = z.enum(["pre-drain", "pre-terminate"]);
export type MachinePoint = z.infer<typeof MachinePoint>;

export const MachineHook = z.object({
  name: z.string().describe("The name of the hook's Job."),
  point: MachinePoint.describe("The point in a Machine's deletion at which the hook runs."),
  after: z
    .array(z.string())
    .optional()
    .describe("The instances whose hooks must finish before this hook starts."),
  timeout: Duration.optional().describe("Overrides the set's `lifecycle.timeout` for this hook."),
  onTimeout: OnTimeout.optional().describe("Overrides the set's `lifecycle.onTimeout` for this hook."),
});
export type MachineHook = z.infer<typeof MachineHook>;

/** An active lifecycle hold. It is stored in an annotation of the Cluster or Machine that it blocks. */
export const HoldRecord = z.object({
  version: z.literal(1),
  /** A hook of the Runtime SDK, or a point in a Machine's deletion. */
  hook: z.string(),
  /**
   * What the hold is for: a Kubernetes version, `delete`, or for a Machine hook the name of its deployment.
   */
  subject: z.string(),
  /** The version that the control plane has reached. Each step of an upgrade has its own timeout. */
  step: z.string().optional(),
  since: z.string().optional(),
  /** When the workload cluster became unreachable. */
  unreachableSince: z.string().optional(),
  /** The hook is waiting for another add-on's hook, so its own timeout has not started. */
  isQueued: z.literal(true).optional(),
  message: z.string().optional(),
  /** The hold timed out with `onTimeout: Proceed`, and does not block any more. */
  isOver: z.literal(true).optional(),
});
export type HoldRecord = z.infer<typeof HoldRecord>;

const Hold = z.object({
  cluster: z.string().describe("The name of the Cluster."),
  machine: z.string().optional().describe("The name of the Machine, if a Machine's deletion is blocked."),
  hook: z.string().describe("The Runtime SDK hook, or the point in a Machine's deletion, that is blocked."),
  since: z.string().describe("When the hold started."),
  message: z.string().describe("Why the operation is blocked, and how to unblock it."),
});
export type Hold = z.infer<typeof Hold>;
export const Holds = z
  .array(Hold)
  .optional()
  .describe("Up to ten active lifecycle holds. Each message explains how to lift the hold.");

export const LifecycleStatus = z.object({
  held: z
    .int()
    .describe("The number of upgrades, Cluster deletions and Machine deletions that this set is blocking."),
  holds: Holds,
  unsupported: z
    .int()
    .describe(
      "The number of clusters for which Cluster API cannot call a lifecycle hook that the set asks for.",
    ),
  whyUnsupported: z.string().optional().describe("Explains why the hook cannot be called."),
});
export type LifecycleStatus = z.infer<typeof LifecycleStatus>;
