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

export const LocalReference = z.strictObject({ name: ObjectName.describe("A name in the same namespace.") });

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
  suspend: z.boolean().optional().describe("Stops reconciling, and leaves everything as it is."),
});
export type CommonSpec = z.infer<typeof CommonSpec> & { interval: string };

export const CommonStatus = z.object({
  observedGeneration: z.int().optional().describe("The generation that this status describes."),
  lastHandledReconcileAt: z.string().optional().describe("The last `requestedAt` value acted on."),
  conditions: z
    .array(Condition)
    .optional()
    .meta({
      description: "Ready, Reconciling and Stalled, with kstatus's meaning.",
      "x-kubernetes-list-type": "map",
      "x-kubernetes-list-map-keys": ["type"],
    }),
});
export type CommonStatus = z.infer<typeof CommonStatus>;

export const PendingApproval = z.object({
  id: z.string().describe("Stands for exactly this step, so that an approval never covers another."),
  message: z.string().describe("What would happen."),
});
export type PendingApproval = z.infer<typeof PendingApproval>;
export const PendingApprovals = z
  .array(PendingApproval)
  .optional()
  .describe("What waits for `bundle approve`.");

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

/** All that is needed to generate a kind's CRD and to reconcile it. */
export interface ResourceDefinition<Spec = unknown> extends ResourceType {
  description: string;
  shortNames: string[];
  spec: z.ZodType<Spec>;
  status: z.ZodType;
  columns: PrinterColumn[];
  /** Whether `clusterctl move` takes such a resource alone, or with all that it owns. */
  move: "move" | "move-hierarchy";
}

export function findCondition(status: CommonStatus | undefined, type: string): Condition | undefined {
  return status?.conditions?.find((condition) => condition.type === type);
}

/** A CEL rule for a spec: the field keeps the value, or the absence, that it was created with. */
export function immutable(field: string): { rule: string; message: string } {
  return {
    rule: `has(self.${field}) == has(oldSelf.${field}) && (!has(self.${field}) || self.${field} == oldSelf.${field})`,
    message: `${field} is immutable; create another resource instead`,
  };
}

const CEL_RULES = new WeakMap<object, { rule: string; message: string }>();

/** One constraint for both places that check a spec: as CEL for the API server, and as a function for files. */
export function rule<T>(cel: string, message: string, holds: (value: T) => boolean): z.core.$ZodCheck<T> {
  const check = z.refine<T>(holds, message);
  CEL_RULES.set(check, { rule: cel, message });
  return check;
}

export function celRulesOf(schema: z.core.$ZodType): { rule: string; message: string }[] {
  return schema._zod.def.checks?.flatMap((check) => CEL_RULES.get(check) ?? []) ?? [];
}
