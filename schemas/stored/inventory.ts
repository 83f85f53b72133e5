// This folder defines the formats that users store. Every later version must read them, so never rename a key.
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
  // The remaining fields are absent until the object has been applied.
  uid: z.string().optional(),
  /** A hash of the content that was applied. */
  hash: z.string().optional(),
  /** A hash of the live object's generation and our managed fields, taken just after that apply. */
  fingerprint: z.string().optional(),
  /** A hash of the content that is about to be applied. The write may or may not have happened. */
  next: z.string().optional(),
  /** The object is a Job that deletes itself when it finishes, and it completed with this content. */
  completed: z.literal(true).optional(),
  /** The object is a Helm hook. Hooks are never repaired or pruned, and an uninstall deletes them last. */
  hook: z.literal(true).optional(),
  /**
   * The object was removed from the bundle, but not pruned because the named deployment is about to adopt it.
   */
  claimedBy: z.string().optional(),
  /** Another tool has taken over the object. */
  handedOver: z.literal(true).optional(),
});
export type InventoryEntry = z.infer<typeof InventoryEntry>;

/** The progress of a chart's Helm hooks for the current install, upgrade or deletion. */
export const HookRecord = z.object({
  event: z.enum(["install", "upgrade", "delete"]),
  /** Counts the events, so that returning to previous content is a new upgrade. */
  number: z.int(),
  /** A hash of the content that is being installed, upgraded to or deleted. */
  input: z.string(),
  /** The hooks that have run, and the phases that are complete. */
  done: z.array(z.string()),
  /** The number of an install that was upgraded before its last hooks ran. Those hooks must still run. */
  unfinishedInstall: z.int().optional(),
  /** The delete hooks. They are stored because the Bundle may be deleted before they are needed. */
  onDelete: z.array(z.looseObject({})),
});
export type HookRecord = z.infer<typeof HookRecord>;

/** The random values that a chart generated for this cluster, keyed by the field that contains them. */
export const GeneratedValues = z.record(
  z.string(),
  z.array(z.object({ before: z.string(), context: z.array(z.string()), value: z.string() })),
);
export type GeneratedValues = z.infer<typeof GeneratedValues>;

export const InventoryDocument = z.object({
  version: z.literal(INVENTORY_VERSION),
  /** The name of the BundleDeployment that manages the instance. Empty for `bundle apply`. */
  holder: z.string(),
  /**
   * A hash of the last set of objects that was allowed to be applied, so that `dependsOn` can detect new
   * input.
   */
  input: z.string().optional(),
  /**
   * The time that the deployment recorded before it applied `input`. A deployment that is restored from a
   * backup has an earlier time.
   */
  writtenAt: z.string().optional(),
  /**
   * `input` was applied with `prune: Never`, which a deployment that is restored from a backup may not have.
   */
  keepsStale: z.literal(true).optional(),
  /** The revision with which the mode InstallOnce or HandOver finished. */
  finished: z.string().optional(),
  /** A controller made the last change, so a command must not overwrite it without `--force`. */
  controlled: z.literal(true).optional(),
  hooks: HookRecord.optional(),
  generated: GeneratedValues.optional(),
  /** The Jobs to run when a Machine is deleted, as they were last applied. */
  machineJobs: z.array(z.looseObject({})).optional(),
  /**
   * Identifies the failures that the objects had before `input` was applied. Removed once all objects are
   * healthy.
   */
  priorFailures: z.array(z.string()).optional(),
  entries: z.array(InventoryEntry),
});
export type InventoryDocument = z.infer<typeof InventoryDocument>;
