// Converts the resources of other tools to Bundles and BundleSets: a ClusterResourceSet (`resource-sets.ts`), a
// HelmChartProxy (`helm-chart-proxy.ts`) or a Flux OCIRepository (`oci-repository.ts`). The converters are pure
// functions. Anything that they cannot convert is returned as a note for the user.

import type { KubeObject } from "../../schemas/external/object.ts";
import type { JsonObject } from "../../schemas/json.ts";

/** The result of converting one resource of another tool. */
export interface Conversion {
  resources: JsonObject[];
  /** Messages about settings that could not be converted, and about manual steps. */
  notes: string[];
}

/** Returns a resource's name, namespace and labels, without the metadata that the API server or Flux added. */
export function plainMetadata({ metadata: { name, namespace, labels = {} } }: KubeObject): JsonObject {
  const own = Object.entries(labels).filter(([key]) => !key.includes("toolkit.fluxcd.io/"));
  return { name, namespace, labels: own.length > 0 ? Object.fromEntries(own) : undefined };
}
