import { ANNOTATIONS } from "../../../schemas/api/annotations.ts";
import { idOf, type KubeObject, type ObjectId } from "../../../schemas/external/object.ts";
import { ADMISSION_STAGE, inGroups, isOtherKind, stageOf, waveOf, WORKLOAD_STAGE } from "../order.ts";

/** The API groups of Kubernetes itself. Others that end in `k8s.io`, such as the Gateway API's, come from CRDs. */
const BUILT_IN_GROUP =
  /^([a-z]*|(admissionregistration|certificates|coordination|discovery|events|flowcontrol\.apiserver|networking|node|resource|scheduling|storage)\.k8s\.io)$/;

/**
 * Groups live objects in the order in which to delete them: by wave in reverse, and then by stage in reverse. The wave is
 * read from the object, since the revision that brought it may be gone.
 */
export function inDeletionOrder<T extends { live: KubeObject }>(items: T[]): T[][] {
  const ownWave = ({ live }: T): number => {
    const stated = Number.parseInt(live.metadata.annotations?.[ANNOTATIONS.wave.key] ?? "");
    return waveOf({ id: idOf(live), wave: Number.isNaN(stated) ? undefined : stated });
  };
  const lastOperatorWave = items
    .filter(({ live }) => mayRunOperator(idOf(live)))
    .reduce((highest, item) => Math.max(highest, ownWave(item)), -Infinity);
  // Webhooks and policy bindings are deleted first, because they can reject the other deletions.
  const wave = (item: T): number =>
    stageOf(idOf(item.live)) === ADMISSION_STAGE
      ? Infinity
      : Math.max(ownWave(item), needsOperator(item.live) ? lastOperatorWave : -Infinity);
  return inGroups(items, (item) => -wave(item))
    .flatMap((group) => inGroups(group, ({ live }) => -stageOf(idOf(live))))
    .flatMap((group) => inGroups(group, (item) => -ownWave(item)));
}

/** Whether the object may be part of an operator: a workload, its RBAC or a CRD. */
function mayRunOperator(id: ObjectId): boolean {
  return (
    stageOf(id) === WORKLOAD_STAGE ||
    ["rbac.authorization.k8s.io", "apiextensions.k8s.io"].includes(id.group) ||
    id.kind === "ServiceAccount"
  );
}

/**
 * Whether an operator may remove the object's finalizers or serve its API. If so, it is deleted before operators in any
 * wave.
 */
function needsOperator(live: KubeObject): boolean {
  const id = idOf(live);
  if (!isOtherKind(id)) return stageOf(id) > WORKLOAD_STAGE;
  return !BUILT_IN_GROUP.test(id.group) || Boolean(live.metadata.finalizers?.length);
}
