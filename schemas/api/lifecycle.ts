import * as z from "zod";
import { Duration } from "./duration.ts";

const OnTimeout = z.enum(["Proceed", "Hold"]);
export const DEFAULT_HOLD = { timeout: "30m", onTimeout: "Proceed" } as const;

export const Lifecycle = z.strictObject({
  gateUpgrades: z
    .boolean()
    .optional()
    .describe(
      "Holds an upgrade for which there is no bundle, and then the workers until the add-on is healthy.",
    ),
  deleteBeforeCluster: z.boolean().optional().describe("Uninstalls before the cluster is torn down."),
  reportAvailability: z
    .boolean()
    .optional()
    .describe("Counts this set in the Cluster's condition `AddonsReady`."),
  nodeLeases: z
    .boolean()
    .optional()
    .describe("Keeps nodes under maintenance from being remediated, as any Machine hook does."),
  timeout: Duration.default(DEFAULT_HOLD.timeout).describe("How long one hold may last."),
  onTimeout: OnTimeout.default(DEFAULT_HOLD.onTimeout).describe("What happens then."),
});
export type Lifecycle = z.infer<typeof Lifecycle>;

export const AVAILABILITY_CONDITION = "AddonsReady";
export const DEFAULT_LEASE_NAMESPACE = "kube-node-maintenance";

export const MachinePoint = z.enum(["pre-drain", "pre-terminate"]);
export type MachinePoint = z.infer<typeof MachinePoint>;

export const MachineHook = z.object({
  name: z.string().describe("Of its Job."),
  point: MachinePoint,
  after: z.array(z.string()).optional().describe("The instances whose hooks go first."),
  timeout: Duration.optional(),
  onTimeout: OnTimeout.optional(),
});
export type MachineHook = z.infer<typeof MachineHook>;

/** A hold under way, kept in an annotation of its Cluster or Machine. */
export const HoldRecord = z.object({
  version: z.literal(1),
  /** A hook of the Runtime SDK, or a point in a Machine's deletion. */
  hook: z.string(),
  /** What is being held: a Kubernetes version, `delete`, or a deployment's hook by that deployment's name. */
  subject: z.string(),
  /** The version that the control plane has reached, since each step of an upgrade has a clock of its own. */
  step: z.string().optional(),
  since: z.string().optional(),
  /** From when the workload cluster has given no answer at all. */
  unreachableSince: z.string().optional(),
  /** It waits for another add-on's hook, and its own time has not begun. */
  isQueued: z.literal(true).optional(),
  message: z.string().optional(),
  /** Its time ran out under `Proceed`. */
  isOver: z.literal(true).optional(),
});
export type HoldRecord = z.infer<typeof HoldRecord>;

const Hold = z.object({
  cluster: z.string(),
  machine: z.string().optional(),
  hook: z.string(),
  since: z.string(),
  message: z.string(),
});
export type Hold = z.infer<typeof Hold>;
export const Holds = z
  .array(Hold)
  .optional()
  .describe("Up to ten of the holds under way, each with how to lift it.");

export const LifecycleStatus = z.object({
  held: z.int().describe("How many upgrades, deletions and Machines this set holds."),
  holds: Holds,
  unsupported: z.int().describe("The clusters on which a requested hook cannot fire."),
  whyUnsupported: z.string().optional(),
});
export type LifecycleStatus = z.infer<typeof LifecycleStatus>;
