import type { Resource, ResourceDefinition } from "../../schemas/api/resource.ts";
import type { Failure } from "../../src/base/failure.ts";
import type { ConditionUpdate, ReconcileOutcome } from "./conditions.ts";
import type { ResourceEvent } from "./events.ts";

/** What a reconciler may do besides returning an outcome. */
export interface ReconcileContext<T extends Resource = Resource> {
  /** Aborts on shutdown, and when the resource's spec changes. */
  signal: AbortSignal;
  /** Present if the spec has more than this version knows. The reconciler then takes no new input, and waits with this. */
  unknownFields?: Failure | undefined;
  /** Sets fields of the status. They are written with the conditions, however the pass ends. */
  setStatus(fields: Partial<NonNullable<T["status"]>>): void;
  /** Sets or removes a condition other than Ready, Reconciling and Stalled. It stays until it is set again. */
  setCondition(type: string, finding: Omit<ConditionUpdate, "type"> | undefined): void;
  /** Reconciles again when this object of the same namespace changes. Call it before reading the object. */
  track: (kind: string, name: string) => void;
  event(event: ResourceEvent): void;
  /** Keeps these texts out of this pass's Ready condition, events and log lines. */
  addSecrets(values: string[]): void;
  /** Adds the finalizer. Call it before the first write that a deletion would have to undo. If that takes a write, these annotations go with it. */
  ensureFinalizer(annotations?: Record<string, string>): Promise<void>;
}

export type ReconcileResult = Extract<ReconcileOutcome, { kind: "ready" | "waiting" }>;

export function waitingOn({ reason, message }: Pick<Failure, "reason" | "message">): ReconcileResult {
  return { kind: "waiting", reason, message };
}

/** Shares one kind's resources out between processes. */
export interface ShardFilter<T extends Resource> {
  owns(resource: T): boolean;
  /** For one that is not held, once no pass over it runs here: lets it go, or takes it over. Gives the time until the next try. */
  transfer(resource: T): Promise<number | undefined>;
}

/** The part of a controller that is particular to one kind. A thrown Failure becomes its Ready condition. */
export interface Reconciler<T extends Resource> {
  definition: ResourceDefinition<T["spec"]>;
  shardFilter?: ShardFilter<T> | undefined;
  /** Names the server that the resource depends on. */
  groupOf(resource: T): string;
  reconcile(resource: T, ctx: ReconcileContext<T>): Promise<ReconcileResult>;
  /** Undefined for a resource that is ours. One that another controller reconciles gets only this: no conditions and no finalizer. */
  reconcileExternal?(resource: T, ctx: ReconcileContext<T>): Promise<void> | undefined;
  /** Sets the parts of the status that others decide. It comes first in every pass, a suspended one too. */
  updateSharedStatus?(resource: T, ctx: ReconcileContext<T>): void;
  /** A paused resource is treated as a suspended one, and has the condition Paused. */
  pauseReason?(resource: T, ctx: ReconcileContext<T>): Promise<string | undefined>;
  /** Runs in place of `reconcile`, and throws if what the status says has stopped being true. */
  reconcileSuspended?(resource: T, ctx: ReconcileContext<T>): Promise<void>;
  /** Undoes the resource's work. Once this gives "ready", the finalizer is removed. */
  finalize?(resource: T, ctx: ReconcileContext<T>): Promise<ReconcileResult>;
  /** Frees what was kept in memory for a resource that is gone, or no longer held. */
  onRemoved?(key: string): void;
}

/** For reading outside a reconcile, where there is nothing to wake. */
export const UNTRACKED: Pick<ReconcileContext, "track"> = { track: () => undefined };
