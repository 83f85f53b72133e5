import { CLUSTERCTL_LABEL } from "../../schemas/annotations.ts";
import { groupOf, type ObjectHeader } from "../../schemas/object.ts";
import { CLUSTER_API_GROUP } from "./cluster.ts";

export const MOVE_LABEL = `${CLUSTERCTL_LABEL}/move`;

/** Whether `clusterctl move` takes a Secret or ConfigMap along. Being referred to is not enough. */
export function isMovedAlong({ metadata: { labels = {}, ownerReferences = [] } }: ObjectHeader): boolean {
  const isOwnedByClusterApi = ownerReferences.some(({ apiVersion }) =>
    `.${groupOf(apiVersion)}`.endsWith(`.${CLUSTER_API_GROUP}`),
  );
  return isOwnedByClusterApi || MOVE_LABEL in labels || `${MOVE_LABEL}-hierarchy` in labels;
}
