import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import { AVAILABILITY_CONDITION } from "../../schemas/api/lifecycle.ts";
import type { Condition } from "../../schemas/api/resource.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import type { JsonObject } from "../../schemas/json.ts";
import { listSome, plural } from "../../src/base/failure.ts";
import { isSameJson, objectsAt } from "../../src/base/json.ts";
import { timestamp } from "../../src/base/time.ts";
import { conditionsPathOf, topologyVersion, typeOf } from "../../src/clusterapi/cluster.ts";
import { deploymentState } from "../../src/fleet/deployment-state.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import { parseHold, subjectOf } from "../../src/lifecycle/holds.ts";
import { type ConditionUpdate, toConditions } from "../runtime/conditions.ts";
import type { ClusterIndex } from "./cluster-index.ts";

/**
 * Removes outdated hold records. The record of a cancelled upgrade would otherwise start the next upgrade's timeout in
 * the past.
 */
export async function dropStaleHolds(
  api: KubeApi,
  cluster: KubeObject,
  clusterIndex: ClusterIndex,
): Promise<void> {
  const prefix = ANNOTATIONS.holdPrefix.key;
  const isStale = ([key, text]: [string, string]): boolean =>
    key.startsWith(prefix) &&
    (parseHold(text)?.subject !== subjectOf(cluster) ||
      !clusterIndex.setsOf(cluster).some(({ metadata }) => prefix + metadata.name === key));
  const stale = Object.entries(cluster.metadata.annotations ?? {}).filter(isStale);
  if (stale.length === 0) return;
  const annotations = Object.fromEntries(stale.map(([key]) => [key, null]));
  await api.patch(typeOf(cluster), cluster.metadata, {
    metadata: { resourceVersion: cluster.metadata.resourceVersion, annotations },
  });
}

/** Keeps our one condition on the Cluster, and leaves all others as they are. */
export async function reportAvailability(
  api: KubeApi,
  cluster: KubeObject,
  clusterIndex: ClusterIndex,
): Promise<void> {
  const path = conditionsPathOf(cluster);
  const existing = objectsAt(cluster, ...path);
  const before = existing.filter(({ type }) => type === AVAILABILITY_CONDITION) as Condition[];
  const after = toConditions(
    conditionUpdatesFor(cluster, clusterIndex, before.length > 0),
    before,
    cluster.metadata.generation,
    timestamp(),
  );
  if (isSameJson(after, before)) return;
  const conditions = [...existing.filter(({ type }) => type !== AVAILABILITY_CONDITION), ...after];
  const status = path
    .slice(0, -1)
    .reduceRight<JsonObject>((inner, field) => ({ [field]: inner }), { conditions });
  await api.patch(
    typeOf(cluster),
    cluster.metadata,
    { metadata: { resourceVersion: cluster.metadata.resourceVersion }, ...status },
    { subresource: "status" },
  );
}

function conditionUpdatesFor(
  cluster: KubeObject,
  clusterIndex: ClusterIndex,
  isReported: boolean,
): ConditionUpdate[] {
  const sets = clusterIndex.setsOf(cluster).filter(({ spec }) => spec.lifecycle?.reportAvailability);
  // Keep the condition if it may be an availability gate, because a missing condition keeps the Cluster unavailable. A
  // gate from the ClusterClass is not visible here, so any Cluster with a topology counts.
  const isGated =
    topologyVersion(cluster) !== undefined ||
    objectsAt(cluster, "spec", "availabilityGates").some(
      ({ conditionType }) => conditionType === AVAILABILITY_CONDITION,
    );
  if (sets.length === 0 && !(isGated && isReported)) return [];
  // List only the reasons, because a message changes with every pod and each write triggers a Cluster API reconcile.
  const unready = sets.flatMap((set) => {
    const deployment = clusterIndex.deploymentOf(set, cluster);
    const status = deployment && deploymentState(deployment, Date.now());
    return status?.state === "healthy" ? [] : [`${set.metadata.name} (${status?.reason ?? "not installed"})`];
  });
  const type = AVAILABILITY_CONDITION;
  return unready.length > 0
    ? [
        {
          type,
          status: "False",
          reason: "AddonsNotReady",
          message: `waiting for ${listSome(unready.sort(), 10)}`,
        },
      ]
    : [{ type, status: "True", reason: "Succeeded", message: `${plural(sets.length, "add-on")} ready` }];
}
