import type { HealthCheck } from "../../schemas/api/bundle-deployment.ts";
import { idKey } from "../../schemas/external/object.ts";
import type { GeneratedValues, InventoryEntry } from "../../schemas/stored/inventory.ts";
import { compileHealthChecks, type HealthRules } from "../apply/health/cel-rules.ts";
import { findPriorFailures } from "../apply/health/prior-failures.ts";
import { dueHooks, nextHookRecord } from "../apply/hooks/record.ts";
import { entryId, type InventoryChange, type InventoryView } from "../apply/inventory.ts";
import type { LiveObjects } from "../apply/object/live-objects.ts";
import { type ObjectStep, planObject } from "../apply/object/plan-object.ts";
import type { Owner } from "../apply/ownership/owner.ts";
import { findDroppedVersion, findFullPrune } from "../apply/preconditions.ts";
import type { DesiredObject, DesiredState } from "../apply/resolve.ts";
import type { Failure } from "../base/failure.ts";
import type { LiveState } from "./observe.ts";

export interface DesiredRevision extends DesiredState {
  defaultNamespace?: string | undefined;
  /** Present for a chart. Only a chart's hooks are run. */
  releaseName?: string | undefined;
  /** The values that the chart has generated for this cluster, in the form that the inventory stores. */
  generated?: GeneratedValues | undefined;
}

type PruneMode = "AfterHealthy" | "BeforeApply" | "Never";

export interface PlanOptions {
  owner: Owner;
  /** The default is AfterHealthy. Under Never, stale objects stay listed, and an uninstall deletes them. */
  prune?: PruneMode | undefined;
  createNamespace?: boolean | undefined;
  handOver?: { managers: string[] } | undefined;
  healthChecks?: HealthCheck[] | undefined;
  /** The revision or the spec has changed, even if the objects have not. */
  isNewInput?: boolean | undefined;
}

/** Everything that one reconcile will do in the target. */
export interface Plan {
  desired: DesiredRevision;
  /** If present, the desired content must not be applied. */
  blocker: Failure | undefined;
  /** The installed objects, if the new content keeps none of them. The caller must then get approval first. */
  fullPrune: InventoryEntry[];
  /** Nothing is written yet, because one of our Services could take the address of `default/kubernetes`. */
  waitsForKubernetesService: boolean;
  namespaceToCreate: string | undefined;
  /** Saved before any object is written, so that no object is left untracked after a crash. */
  inventory: InventoryChange;
  /** The desired objects that the inventory has not listed before. */
  unlisted: DesiredObject[];
  /** The hooks that must succeed before any object gets new content. */
  preHooks: DesiredObject[];
  steps: ObjectStep[];
  /** The listed objects that the bundle no longer has. Each is read and checked again just before it is deleted. */
  stale: InventoryEntry[];
  prune: PruneMode;
  /** A stale object that one of these field managers has written belongs to that manager, and is not deleted. */
  takeoverManagers: string[];
  healthRules: HealthRules;
}

/** Builds the plan, as a pure function. Throws only if a decision depends on an object that could not be read. */
export function planApply(
  desired: DesiredRevision,
  live: LiveState,
  inventory: InventoryView,
  options: PlanOptions,
): Plan {
  const { objects, digest, generated } = desired;
  const { owner, prune = "AfterHealthy" } = options;
  const healthRules = compileHealthChecks(options.healthChecks);
  const hooks = nextHookRecord(desired, live.objects, inventory, desired.releaseName);
  const priorFailures =
    options.isNewInput || inventory.state.input !== digest
      ? findPriorFailures(objects, live.objects, healthRules)
      : inventory.state.priorFailures;

  const objectKeys = new Set(objects.map(({ id }) => idKey(id)));
  const hookKeys = new Set(desired.hooks.map(({ id }) => idKey(id)));
  const dropped = inventory.entries.filter((entry) => !entry.hook && !objectKeys.has(idKey(entryId(entry))));
  // An object that has become a hook is still part of the chart, so it is not stale.
  const isHookNow = (entry: InventoryEntry): boolean => hookKeys.has(idKey(entryId(entry)));
  const newHooks = dropped.filter(isHookNow).map((entry): InventoryEntry => ({ ...entry, hook: true }));
  const entries = objects.map((object) => intendedEntry(inventory.get(object.id), object));
  return {
    desired,
    blocker: findDroppedVersion(objects, live.objects, inventory),
    fullPrune: prune === "Never" ? [] : findFullPrune(inventory.entries, desired),
    waitsForKubernetesService: live.lacksKubernetesService,
    namespaceToCreate: options.createNamespace ? (desired.defaultNamespace ?? "default") : undefined,
    inventory: {
      state: { input: digest, finished: undefined, hooks, generated, priorFailures },
      entries: [...newHooks, ...entries],
    },
    unlisted: objects.filter(({ id }) => !inventory.get(id)),
    preHooks: dueHooks(hooks, desired.hooks, "pre"),
    steps: objects.map((object, index) =>
      planObject(object, live.objects.get(idKey(object.id)), entries[index], owner),
    ),
    stale: dropped.filter((entry) => !isHookNow(entry)),
    prune,
    takeoverManagers: options.handOver?.managers ?? [],
    healthRules,
  };
}

/** Plans objects that are already applied, with no change to what the inventory lists. */
export function planRepairs(
  objects: DesiredObject[],
  live: LiveObjects,
  inventory: InventoryView,
  owner: Owner,
): ObjectStep[] {
  return objects.map((object) =>
    planObject(object, live.get(idKey(object.id)), inventory.get(object.id), owner),
  );
}

/**
 * Records new content in the entry before it is written. Otherwise, after a crash and a revert, the new content would
 * stay in the cluster unnoticed.
 */
function intendedEntry(
  entry: InventoryEntry | undefined,
  { id, type, hash, handOverTo }: DesiredObject,
): InventoryEntry {
  if (entry?.handedOver && handOverTo.length > 0) return entry;
  if (entry?.hash === hash) return entry.next ? { ...entry, next: undefined, fingerprint: undefined } : entry;
  const { apiVersion, kind } = type;
  const { namespace, name } = id;
  return { ...entry, apiVersion, kind, namespace, name, handedOver: undefined, hook: undefined, next: hash };
}
