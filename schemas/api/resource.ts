import * as z from "zod";
import type { ObjectHeader, ResourceType } from "../external/object.ts";

export const GROUP = "kubebundle.dev";
export const VERSION = "v1alpha1";
export const API_VERSION = `${GROUP}/${VERSION}`;

export const ObjectName = z
  .string()
  .max(253)
  .regex(
    /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/,
    "must be a lower-case DNS name",
  );

export const NamespaceName = z
  .string()
  .max(63)
  .regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/, "must be a lower-case DNS label");

export const LocalReference = z.strictObject({
  name: ObjectName.describe("The name of an object in the same namespace."),
});

export const Timestamp = z.string().meta({ format: "date-time" });

export const Condition = z.object({
  type: z.string(),
  status: z.enum(["True", "False", "Unknown"]),
  reason: z.string(),
  message: z.string(),
  observedGeneration: z.int().optional(),
  lastTransitionTime: Timestamp,
});
export type Condition = z.infer<typeof Condition>;

export const CommonSpec = z.strictObject({
  suspend: z
    .boolean()
    .optional()
    .describe("If true, the controller stops reconciling this resource, and leaves everything as it is."),
});
export type CommonSpec = z.infer<typeof CommonSpec> & { interval: string };

export const CommonStatus = z.object({
  observedGeneration: z.int().optional().describe("The generation of the spec that this status describes."),
  lastHandledReconcileAt: z
    .string()
    .optional()
    .describe(
      "The last value of the annotation `reconcile.fluxcd.io/requestedAt` that the controller has handled.",
    ),
  conditions: z
    .array(Condition)
    .optional()
    .meta({
      description:
        "The resource's conditions. Ready, Reconciling and Stalled follow the kstatus conventions.",
      "x-kubernetes-list-type": "map",
      "x-kubernetes-list-map-keys": ["type"],
    }),
});
export type CommonStatus = z.infer<typeof CommonStatus>;

export const PendingApproval = z.object({
  id: z
    .string()
    .describe("Identifies exactly this step, so that approving it never approves a different step."),
  message: z.string().describe("What will happen if the step is approved."),
});
export type PendingApproval = z.infer<typeof PendingApproval>;
export const PendingApprovals = z
  .array(PendingApproval)
  .optional()
  .describe("The steps that are waiting for `bundle approve`.");

export type Resource<Spec = CommonSpec, Status = CommonStatus> = ObjectHeader & {
  metadata: { namespace: string; uid: string };
  spec: Spec;
  status?: Status;
};

export interface PrinterColumn {
  name: string;
  jsonPath: string;
  type?: "integer";
  /** Shown only by `kubectl get -o wide`. */
  wide?: boolean;
}

/** Everything that is needed to generate a kind's CRD and to reconcile its resources. */
export interface ResourceDefinition<Spec = unknown> extends ResourceType {
  description: string;
  shortNames: string[];
  spec: z.ZodType<Spec>;
  status: z.ZodType;
  columns: PrinterColumn[];
  /** Whether `clusterctl move` moves only the resource, or also the objects that it owns. */
  move: "move" | "move-hierarchy";
}

export function findCondition(status: CommonStatus | undefined, type: string): Condition | undefined {
  return status?.conditions?.find((condition) => condition.type === type);
}

/** Returns a CEL rule that forbids changing, adding or removing a field after the resource is created. */
export function immutable(field: string): { rule: string; message: string } {
  return {
    rule: `has(self.${field}) == has(oldSelf.${field}) && (!has(self.${field}) || self.${field} == oldSelf.${field})`,
    message: `${field} is immutable; create another resource instead`,
  };
}

const CEL_RULES = new WeakMap<object, { rule: string; message: string }>();

/**
 * Defines one constraint in two forms: CEL for the API server, and a function for specs that are read from
 * files.
 */
export function rule<T>(cel: string, message: string, isValid: (value: T) => boolean): z.core.$ZodCheck<T> {
  const check = z.refine<T>(isValid, message);
  CEL_RULES.set(check, { rule: cel, message });
  return check;
}

export function celRulesOf(schema: z.core.$ZodType): { rule: string; message: string }[] {
  return schema._zod.def.checks?.flatMap((check) => CEL_RULES.get(check) ?? []) ?? [];
}
