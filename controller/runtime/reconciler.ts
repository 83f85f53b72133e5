import type { Resource, ResourceDefinition } from "../../schemas/api/resource.ts";
import type { Failure } from "../../src/base/failure.ts";
import type { Finding, Outcome } from "./conditions.ts";
import type { ResourceEvent } from "./events.ts";

/** What a reconciler may do besides returning an outcome. */
export interface Pass<T extends Resource = Resource> {
  /** Aborts on shutdown, and when the resource's spec changes. */
  signal: AbortSignal;
  /** Present if the spec has more than this version knows. The reconciler then takes no new input, and waits with this. */
  unknownFields?: Failure | undefined;
  /** Sets fields of the status. They are written with the conditions, however the pass ends. */
  setStatus(fields: Partial<NonNullable<T["status"]>>): void;
  /** Sets or removes a condition other than Ready, Reconciling and Stalled. It stays until it is set again. */
  setCondition(type: string, finding: Omit<Finding, "type"> | undefined): void;
  /** Reconciles again when this object of the same namespace changes. Call it before reading the object. */
  dependOn: (kind: string, name: string) => void;
  event(event: ResourceEvent): void;
  /** Keeps these texts out of this pass's Ready condition, events and log lines. */
  conceal(values: string[]): void;
  /** Adds the finalizer. Call it before the first write that a deletion would have to undo. If that takes a write, these annotations go with it. */
  holdDeletion(annotations?: Record<string, string>): Promise<void>;
}

export type Progress = Extract<Outcome, { kind: "ready" | "waiting" }>;

export function waitingOn({ reason, message }: Pick<Failure, "reason" | "message">): Progress {
  return { kind: "waiting", reason, message };
}

/** Shares one kind's resources out between processes. */
export interface Custody<T extends Resource> {
  holds(resource: T): boolean;
  /** For one that is not held, once no pass over it runs here: lets it go, or takes it over. Gives the time until the next try. */
  settle(resource: T): Promise<number | undefined>;
}

/** The part of a controller that is particular to one kind. A thrown Failure becomes its Ready condition. */
export interface Reconciler<T extends Resource> {
  definition: ResourceDefinition<T["spec"]>;
  custody?: Custody<T> | undefined;
  /** Names the server that the resource depends on. */
  groupOf(resource: T): string;
  reconcile(resource: T, pass: Pass<T>): Promise<Progress>;
  /** Undefined for a resource that is ours. One that another controller reconciles gets only this: no conditions and no finalizer. */
  assist?(resource: T, pass: Pass<T>): Promise<void> | undefined;
  /** Sets the parts of the status that others decide. It comes first in every pass, a suspended one too. */
  observe?(resource: T, pass: Pass<T>): void;
  /** A paused resource is treated as a suspended one, and has the condition Paused. */
  whyPaused?(resource: T, pass: Pass<T>): Promise<string | undefined>;
  /** Runs in place of `reconcile`, and throws if what the status says has stopped being true. */
  whileSuspended?(resource: T, pass: Pass<T>): Promise<void>;
  /** Undoes the resource's work. Once this gives "ready", the finalizer is removed. */
  finalize?(resource: T, pass: Pass<T>): Promise<Progress>;
  /** Frees what was kept in memory for a resource that is gone, or no longer held. */
  forget?(key: string): void;
}

/** For reading outside a reconcile, where there is nothing to wake. */
export const NO_WAKING: Pick<Pass, "dependOn"> = { dependOn: () => undefined };
