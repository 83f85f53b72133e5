import { CLUSTERCTL_LABEL } from "../../schemas/api/annotations.ts";
import { GROUP } from "../../schemas/api/resource.ts";
import { groupOf, type ObjectHeader } from "../../schemas/external/object.ts";
import { CLUSTER_API_GROUP } from "./cluster.ts";

const MOVE_LABEL = `${CLUSTERCTL_LABEL}/move`;

/** clusterctl treats a Secret as part of a Cluster if its name is the Cluster's name with one of these suffixes. */
const CLUSTER_SECRET = /^(.+?)-(kubeconfig|ca|etcd|sa|proxy|apiserver-etcd-client)$/;

/** Whether `clusterctl move` moves a Secret or ConfigMap. A reference from a moved object is not enough. */
export function isMovedAlong({ kind, metadata }: ObjectHeader, clusters: ReadonlySet<string>): boolean {
  const { name, labels = {}, ownerReferences = [] } = metadata;
  const hasMovedOwner = ownerReferences.some(
    ({ apiVersion }) =>
      groupOf(apiVersion) === GROUP || `.${groupOf(apiVersion)}`.endsWith(`.${CLUSTER_API_GROUP}`),
  );
  const isClusterSecret =
    kind === "Secret" && ownerReferences.length === 0 && clusters.has(CLUSTER_SECRET.exec(name)?.[1] ?? "");
  return hasMovedOwner || isClusterSecret || MOVE_LABEL in labels || `${MOVE_LABEL}-hierarchy` in labels;
}
