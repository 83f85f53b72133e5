import { ANNOTATIONS } from "../../../../schemas/api/annotations.ts";
import type { BundleDeployment } from "../../../../schemas/api/bundle-deployment.ts";
import { FinishedRecord, HANDED_OVER, INSTALLED } from "../../../../schemas/api/deployment-status.ts";
import { describeId } from "../../../../schemas/external/object.ts";
import type { ApplyContext } from "../../../../src/apply/context.ts";
import type { InventoryView, InventoryWriter } from "../../../../src/apply/inventory.ts";
import { orphanAll, recordFinished } from "../../../../src/apply/prune/uninstall.ts";
import type { DesiredObject } from "../../../../src/apply/resolve.ts";
import { shortHash } from "../../../../src/base/digest.ts";
import { listSome } from "../../../../src/base/failure.ts";
import { toCanonicalJson, tryParseJson } from "../../../../src/base/json.ts";
import { hasStatus } from "../../../../src/kube/api-error.ts";
import { NAMESPACE } from "../../../../src/kube/resource-types.ts";
import { tagOf } from "../../../../src/source/revision.ts";
import type { ReconcileContext, ResourceUpdate } from "../../../runtime/reconciler.ts";
import type { AnnotationWriter } from "../../annotation-writer.ts";
import type { DeploymentResult } from "../provisioner.ts";

/**
 * Returns the conditions that show the progress of `spec.mode`, and whether the mode ends once the objects are healthy.
 */
export function modeProgress(
  { spec }: BundleDeployment,
  inventory: InventoryView,
  objects: DesiredObject[],
): { conditions: ResourceUpdate["conditions"]; isFinal: boolean } {
  const conditions: ResourceUpdate["conditions"] = { [INSTALLED]: undefined, [HANDED_OVER]: undefined };
  if (spec.mode !== "HandOver") return { conditions, isFinal: spec.mode === "InstallOnce" };
  const due = objects.filter(({ handOverTo }) => handOverTo.length > 0);
  const kept = due.filter(({ id }) => !inventory.get(id)?.handedOver).map(({ id }) => describeId(id));
  const counts = `${due.length - kept.length} of ${due.length} objects are handed over`;
  conditions[HANDED_OVER] =
    kept.length > 0
      ? { status: "False", reason: "Progressing", message: `${counts}; still managed: ${listSome(kept)}` }
      : { status: "True", reason: "HandedOver", message: counts };
  return { conditions, isFinal: kept.length === 0 && due.length === objects.length };
}

/**
 * Returns the revision with which InstallOnce or HandOver has ended in this cluster, if it has. The deployment records
 * that too, because a lost inventory must not cause a new install over the changes of the cluster's owner.
 */
export async function finishedRevision(
  deployment: BundleDeployment,
  { api, inventory }: ApplyContext,
  annotations: AnnotationWriter | undefined,
  ctx: ReconcileContext,
): Promise<string | undefined> {
  if (deployment.spec.mode === "Reconcile" && !ctx.unknownFields) {
    await annotations?.write(deployment, { [ANNOTATIONS.finished.key]: null });
    return undefined;
  }
  if (inventory.state.finished) return inventory.state.finished;
  const record = FinishedRecord.safeParse(
    tryParseJson(deployment.metadata.annotations?.[ANNOTATIONS.finished.key] ?? ""),
  ).data;
  if (!record) return undefined;
  const now = await identifyCluster(api);
  const isRebuilt =
    now.cluster && record.cluster ? now.cluster !== record.cluster : now.authority !== record.authority;
  return isRebuilt ? undefined : record.revision;
}

/**
 * Identifies a cluster by the UID of kube-system, which never changes. If RBAC forbids reading it, only the cluster's
 * CA is used.
 */
async function identifyCluster(
  api: ApplyContext["api"],
): Promise<Pick<FinishedRecord, "cluster" | "authority">> {
  const authority = api.certificateAuthority && shortHash(api.certificateAuthority.toString());
  try {
    return { authority, cluster: (await api.get(NAMESPACE, { name: "kube-system" }))?.metadata.uid };
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    return { authority };
  }
}

/**
 * Ends InstallOnce or HandOver. The end is recorded before the objects are orphaned, so a crash only repeats the
 * orphaning.
 */
export async function finish(
  deployment: BundleDeployment,
  context: ApplyContext,
  { revision, writer }: { revision: string; writer: InventoryWriter },
  annotations: AnnotationWriter | undefined,
): Promise<DeploymentResult> {
  await recordFinished(context, revision, {
    ...writer,
    holder: context.inventory.state.holder ?? writer.holder,
  });
  if (annotations) {
    const record: FinishedRecord = { version: 1, revision, ...(await identifyCluster(context.api)) };
    await annotations.write(deployment, { [ANNOTATIONS.finished.key]: toCanonicalJson(record) });
  }
  await orphanAll(context);

  const isOnce = deployment.spec.mode === "InstallOnce";
  const message = `${isOnce ? "installed" : "handed over"} revision ${revision}; kubebundle no longer changes this cluster`;
  const hasLostStatus = !deployment.status?.appliedRevision && context.live.size === 0;
  return {
    kind: "ready",
    message,
    status: {
      appliedRevision: revision,
      attemptedRevision: revision,
      pendingApprovals: undefined,
      machineHooks: undefined,
      ...(hasLostStatus && { appliedVersion: tagOf(revision) }),
    },
    conditions: {
      [INSTALLED]: isOnce ? { status: "True", reason: "Succeeded", message } : undefined,
      [HANDED_OVER]: isOnce ? undefined : { status: "True", reason: "HandedOver", message },
    },
  };
}
