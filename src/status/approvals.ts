import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import type { ObjectHeader } from "../../schemas/external/object.ts";

export function approvalsOf({ metadata }: ObjectHeader): string[] {
  return metadata.annotations?.[ANNOTATIONS.approved.key]?.split(",").filter(Boolean) ?? [];
}

export function approveCommand({ kind, metadata }: ObjectHeader): string {
  return `bundle approve ${kind.toLowerCase()}/${metadata.name} -n ${metadata.namespace ?? ""}`;
}
