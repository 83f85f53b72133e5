import type { Reason } from "../../schemas/api/reasons.ts";
import type { Resource, ResourceDefinition } from "../../schemas/api/resource.ts";
import type { Failure } from "../../src/base/failure.ts";
import type { ObjectKey } from "../../src/kube/client.ts";
import type { ConditionState } from "./conditions.ts";
import type { ResourceEvent } from "./events.ts";

export interface ReconcileContext {
  /** Aborts on shutdown, and when the resource's spec changes. */
  signal: AbortSignal;
  /**
   * Present if the spec has fields that this kubebundle version does not know. The reconciler must then accept no new
   * input.
   */
  unknownFields?: Failure | undefined;
  /** Reconciles the resource again when this object changes. Call it before reading the object. */
  track: (kind: string, key: ObjectKey) => void;
  /** Keeps these values out of the Ready condition, the Events and the log. */
  addSecrets: (values: string[]) => void;
  /**
   * Adds the finalizer. Call it before the first write that a deletion would have to undo. If the finalizer is missing,
   * these annotations are written together with it.
   */
  ensureFinalizer: (annotations?: Record<string, string>) => Promise<void>;
}

/** What a reconcile changes on its own resource, apart from Ready, Reconciling and Stalled. */
export interface ResourceUpdate<T extends Resource = Resource> {
  /** A field that is not listed stays as it is. An undefined value removes the field. */
  status?: Partial<NonNullable<T["status"]>>;
  /** The conditions by type, with the same rules. */
  conditions?: Record<string, ConditionState | undefined>;
  events?: ResourceEvent[];
  /** The next reconcile comes after this time at the latest. */
  requeueAfterMs?: number | undefined;
}

/** With `pollMs`, the next reconcile comes soon, and the delay then doubles up to `pollMs`. */
export type ReconcileOutcome =
  | { kind: "ready"; message: string; pollMs?: number | undefined }
  | { kind: "waiting"; reason: Reason; message: string; pollMs?: number }
  | { kind: "failed"; error: unknown };

export type ReconcileResult<T extends Resource = Resource> = ResourceUpdate<T> & ReconcileOutcome;

/** The result of a reconcile that does not decide Ready. It can still fail. */
export type PartialResult<T extends Resource> = ResourceUpdate<T> & { error?: unknown };

export function waitingOn({ reason, message }: Pick<Failure, "reason" | "message">): ReconcileOutcome {
  return { kind: "waiting", reason, message };
}

type Failed = ResourceUpdate & { kind: "failed"; error: unknown };

/** Turns a thrown error into an outcome, so that the caller can still return a status together with it. */
export function orFailed<Result>(work: Promise<Result>): Promise<Result | Failed> {
  return work.catch((error: unknown) => ({ kind: "failed", error }));
}

/** Adds an earlier update to a result. Where both set a field or a condition, the result wins. */
export function withUpdate<Result extends ResourceUpdate>(
  update: Pick<NoInfer<Result>, keyof ResourceUpdate>,
  result: Result,
): Result {
  return {
    ...update,
    ...result,
    status: { ...update.status, ...result.status },
    conditions: { ...update.conditions, ...result.conditions },
    events: [...(update.events ?? []), ...(result.events ?? [])],
  };
}

/** Divides the resources of one kind between processes. */
export interface ShardFilter<T extends Resource> {
  owns(resource: T): boolean;
  /**
   * Releases or takes over a resource that this process does not own. No reconcile of it is running here at that time.
   * Returns the time until the next try.
   */
  transfer(resource: T): Promise<number | undefined>;
}

/**
 * The part of a controller that is specific to one kind. If a method throws, the error becomes the Ready condition, and
 * the other status fields stay as they were.
 */
export interface Reconciler<T extends Resource> {
  definition: ResourceDefinition<T["spec"]>;
  shardFilter?: ShardFilter<T> | undefined;
  /** The annotations that the controller itself writes. A change of these starts no reconcile. */
  ownAnnotations?: string[];
  /** Names the server that the resource depends on. */
  groupOf(resource: T): string;
  reconcile(resource: T, ctx: ReconcileContext): Promise<ReconcileResult<T>>;
  /**
   * Runs in place of everything else if another controller reconciles the resource, which then gets no conditions and no
   * finalizer from us. Returns undefined for any other resource.
   */
  reconcileExternal?(resource: T, ctx: ReconcileContext): Promise<PartialResult<Resource>> | undefined;
  /** Returns the status fields that other reconcilers decide. They are written also while the resource is suspended. */
  sharedStatus?(resource: T): ResourceUpdate<T>["status"];
  /** A paused resource is treated as a suspended one, and has the condition Paused. */
  pauseReason?(resource: T, ctx: ReconcileContext): Promise<string | undefined>;
  /** Runs in place of `reconcile` while the resource is suspended. It fails if the status has become untrue. */
  reconcileSuspended?(resource: T, ctx: ReconcileContext): Promise<PartialResult<T>>;
  /** Undoes the resource's work. When this returns "ready", the finalizer is removed. */
  finalize?(resource: T, ctx: ReconcileContext, isCrdTerminating: boolean): Promise<ReconcileResult<T>>;
  /** Frees the memory of a resource that is gone, or that has moved to another shard. */
  onRemoved?(key: string): void;
}

/** A context that tracks nothing, for reads outside a reconcile. */
export const UNTRACKED: Pick<ReconcileContext, "track"> = { track: () => undefined };
