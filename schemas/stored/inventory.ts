import * as z from "zod";

export const INVENTORY_SECRET_TYPE = "kubebundle.dev/inventory";
export const INVENTORY_SECRET_KEY = "inventory.json.gz";
export const INVENTORY_VERSION = 1;

export const InventoryEntry = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  /** Empty for a cluster-scoped object. */
  namespace: z.string(),
  name: z.string(),
  // The rest is absent until the object has been applied.
  uid: z.string().optional(),
  /** Of the content that was applied. */
  hash: z.string().optional(),
  /** Of the live object's generation and our fields, just after that apply. */
  fingerprint: z.string().optional(),
  /** Of content that is on its way, and may or may not have been written. */
  next: z.string().optional(),
  /** A Job that removes itself was seen to complete with this content. */
  completed: z.literal(true).optional(),
  /** It is a chart's hook, which is never repaired or pruned, and goes last on uninstall. */
  hook: z.literal(true).optional(),
  /** It has left the bundle, and was kept because this other deployment was about to take it over. */
  claimedBy: z.string().optional(),
  /** Another tool has taken it over. */
  handedOver: z.literal(true).optional(),
});
export type InventoryEntry = z.infer<typeof InventoryEntry>;

/** How far the hooks of a chart have come. */
export const HookRecord = z.object({
  event: z.enum(["install", "upgrade", "delete"]),
  /** Counts events, so that a return to earlier content is another upgrade. */
  number: z.int(),
  /** Of the content that the event is for. */
  input: z.string(),
  /** The hooks that have run, and the phases that are over. */
  done: z.array(z.string()),
  /** The number of an install that was upgraded before its last hooks had run. They are still owed. */
  unfinishedInstall: z.int().optional(),
  /** The delete hooks, since the Bundle may be gone by the time that they are needed. */
  onDelete: z.array(z.looseObject({})),
});
export type HookRecord = z.infer<typeof HookRecord>;

/** What a chart made up for this cluster, by the field in which it stands. */
export const GeneratedValues = z.record(
  z.string(),
  z.array(z.object({ before: z.string(), context: z.array(z.string()), value: z.string() })),
);
export type GeneratedValues = z.infer<typeof GeneratedValues>;

export const InventoryDocument = z.object({
  version: z.literal(INVENTORY_VERSION),
  /** The name of the BundleDeployment that holds the instance, or empty for `bundle apply`. */
  holder: z.string(),
  /** Of the last set of objects that was let through, so that `dependsOn` can tell what is new. */
  input: z.string().optional(),
  /** The time that the deployment noted before it let `input` through. An older copy of the deployment has an earlier one. */
  writtenAt: z.string().optional(),
  /** `input` was let through under `prune: Never`, which an older copy of the deployment may lack. */
  keepsStale: z.literal(true).optional(),
  /** The revision with which InstallOnce or HandOver came to its end. */
  finished: z.string().optional(),
  /** Whether its last change came from a controller, which a command must then not overrule unasked. */
  controlled: z.literal(true).optional(),
  hooks: HookRecord.optional(),
  generated: GeneratedValues.optional(),
  /** The Jobs to run when a Machine is deleted, as they were last applied. */
  machineJobs: z.array(z.looseObject({})).optional(),
  /** Identifies the failures that the objects had before `input` was applied. It is removed once all are healthy. */
  priorFailures: z.array(z.string()).optional(),
  entries: z.array(InventoryEntry),
});
export type InventoryDocument = z.infer<typeof InventoryDocument>;
