import { idOf, type KubeObject } from "../../../schemas/external/object.ts";
import { messageOf } from "../../base/failure.ts";
import { numberAt, textAt } from "../../base/json.ts";
import { abortsReconcile, hasStatus, optionalRequest } from "../../kube/api-error.ts";
import { POD } from "../../kube/resource-types.ts";
import { type ApplyContext, recordChange } from "../context.ts";
import { isOwnedBy } from "../ownership/owner.ts";
import { isReady, type PodState } from "./pod-state.ts";
import type { PodReader } from "./reader.ts";

/**
 * Kubernetes does not replace a StatefulSet's pod that never became ready, even after the template is fixed or rolled
 * back. This finds such a pod, and says whether it is safe to delete.
 */
export function findStuckPod(
  statefulSet: KubeObject,
  pods: PodState[],
): { pod: PodState; mayDelete: boolean } | undefined {
  const current = textAt(statefulSet, "status", "currentRevision");
  const update = textAt(statefulSet, "status", "updateRevision");
  const isObserved =
    numberAt(statefulSet, "status", "observedGeneration") === statefulSet.metadata.generation;
  const own = pods.filter(({ metadata }) =>
    metadata.ownerReferences?.some(({ uid }) => uid === statefulSet.metadata.uid),
  );
  // Pods are replaced one at a time, so nothing is deleted while one is terminating.
  if (!isObserved || !current || !update || own.some(({ metadata }) => metadata.deletionTimestamp))
    return undefined;

  const revisionOf = ({ metadata }: PodState): string | undefined =>
    metadata.labels?.["controller-revision-hash"];
  const ordinalOf = ({ metadata }: PodState): number => Number(/-(\d+)$/.exec(metadata.name)?.[1]);
  const isRolling = textAt(statefulSet, "spec", "updateStrategy", "type") === "RollingUpdate";
  const firstUpdated =
    (numberAt(statefulSet, "spec", "ordinals", "start") ?? 0) +
    (numberAt(statefulSet, "spec", "updateStrategy", "rollingUpdate", "partition") ?? 0);
  const outdated = own
    .filter((pod) => !isReady(pod) && (revisionOf(pod) ?? update) !== update)
    .sort((left, right) => ordinalOf(right) - ordinalOf(left));
  const abandoned = outdated.find(
    (pod) => isRolling && revisionOf(pod) !== current && ordinalOf(pod) >= firstUpdated,
  );
  const pod = abandoned ?? outdated[0];
  return pod && { pod, mayDelete: pod === abandoned };
}

/** Deletes the stuck pod of an unhealthy StatefulSet if that is safe. Otherwise returns a note for the user. */
export async function replaceStuckPod(
  context: ApplyContext,
  reader: PodReader,
  statefulSet: KubeObject,
): Promise<string | undefined> {
  const stuck = findStuckPod(statefulSet, (await optionalRequest(reader.podsOf(statefulSet))) ?? []);
  if (!stuck) return undefined;
  const { pod, mayDelete } = stuck;
  const problem = `the pod ${pod.metadata.name} has an outdated template, and Kubernetes may not replace it while it is not ready`;
  if (!mayDelete || !isOwnedBy(statefulSet, context.owner))
    return `${problem}; delete it if it does not recover`;
  try {
    await context.api.delete(POD, pod);
    recordChange(context, { id: idOf(pod), action: "deleted" });
  } catch (error) {
    if (abortsReconcile(error)) throw error;
    // After a 409 the pod has changed, and the next reconcile checks it again.
    if (!hasStatus(error, 409))
      return `${problem}; delete it manually, because the automatic deletion failed: ${messageOf(error)}`;
  }
  return undefined;
}
