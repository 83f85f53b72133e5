import type { KubeObject } from "../../schemas/external/object.ts";
import type { JsonObject } from "../../schemas/json.ts";

/** What one resource of another tool becomes. */
export interface Conversion {
  resources: JsonObject[];
  /** What could not be translated, or needs a step by hand. */
  notes: string[];
}

/** What identifies and describes a resource, without what its server or its GitOps tool put there. */
export function plainMetadata({ metadata: { name, namespace, labels = {} } }: KubeObject): JsonObject {
  const own = Object.entries(labels).filter(([key]) => !key.includes("toolkit.fluxcd.io/"));
  return { name, namespace, labels: own.length > 0 ? Object.fromEntries(own) : undefined };
}
