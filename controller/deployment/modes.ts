import { ANNOTATIONS } from "../../schemas/annotations.ts";
import type { BundleDeployment } from "../../schemas/bundle-deployment.ts";
import { FinishedRecord, HANDED_OVER, INSTALLED } from "../../schemas/deployment-status.ts";
import { describeId } from "../../schemas/object.ts";
import type { Wanted } from "../../src/apply/place.ts";
import { releaseAll } from "../../src/apply/uninstall.ts";
import { shortHash } from "../../src/digest.ts";
import { listSome } from "../../src/failure.ts";
import { toCanonicalJson, tryParseJson } from "../../src/json.ts";
import { hasStatus } from "../../src/kube/api-error.ts";
import { NAMESPACE } from "../../src/kube/types.ts";
import { tagOf } from "../../src/source/revision.ts";
import type { Pass, Progress } from "../runtime/reconciler.ts";
import type { AnnotationWriter } from "./annotation-writer.ts";
import type { Visit } from "./visits.ts";

/** Says how far the mode has come, and gives whether a healthy pass now ends it. */
export function reportMode(
  { spec }: BundleDeployment,
  { inventory }: Visit,
  wanted: Wanted[],
  pass: Pass<BundleDeployment>,
): boolean {
  pass.setCondition(INSTALLED, undefined);
  if (spec.mode !== "HandOver") {
    pass.setCondition(HANDED_OVER, undefined);
    return spec.mode === "InstallOnce";
  }
  const due = wanted.filter(({ handOverTo }) => handOverTo.length > 0);
  const kept = due.filter(({ id }) => !inventory.get(id)?.handedOver).map(({ id }) => describeId(id));
  const counts = `${due.length - kept.length} of ${due.length} objects are handed over`;
  pass.setCondition(
    HANDED_OVER,
    kept.length > 0
      ? { status: "False", reason: "Progressing", message: `${counts}; still kept: ${listSome(kept)}` }
      : { status: "True", reason: "HandedOver", message: counts },
  );
  return kept.length === 0 && due.length === wanted.length;
}

/**
 * The revision with which the mode has ended in this cluster, if it has. The deployment remembers that too, since a lost
 * inventory must not make it install again over what the cluster's owner has changed.
 */
export async function finishedRevision(
  deployment: BundleDeployment,
  { api, inventory }: Visit,
  annotations: AnnotationWriter | undefined,
  pass: Pass<BundleDeployment>,
): Promise<string | undefined> {
  if (deployment.spec.mode === "Reconcile" && !pass.unknownFields) {
    inventory.finished = undefined;
    await annotations?.write(deployment, { [ANNOTATIONS.finished.key]: null });
    return undefined;
  }
  if (inventory.finished) return inventory.finished;
  const record = FinishedRecord.safeParse(
    tryParseJson(deployment.metadata.annotations?.[ANNOTATIONS.finished.key] ?? ""),
  ).data;
  if (!record) return undefined;
  const now = await identifyCluster(api);
  const isRebuilt =
    now.cluster && record.cluster ? now.cluster !== record.cluster : now.authority !== record.authority;
  return isRebuilt ? undefined : record.revision;
}

/** The UID of kube-system lasts as long as the cluster does. Where RBAC forbids reading it, the cluster's CA must do. */
async function identifyCluster(api: Visit["api"]): Promise<Pick<FinishedRecord, "cluster" | "authority">> {
  const authority = api.certificateAuthority && shortHash(api.certificateAuthority.toString());
  try {
    return { authority, cluster: (await api.get(NAMESPACE, { name: "kube-system" }))?.metadata.uid };
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    return { authority };
  }
}

/** The end is recorded first and the objects are let go after, so that a crash in between only repeats the latter. */
export async function finish(
  deployment: BundleDeployment,
  visit: Visit,
  revision: string,
  annotations: AnnotationWriter | undefined,
  pass: Pass<BundleDeployment>,
): Promise<Progress> {
  const isOnce = deployment.spec.mode === "InstallOnce";
  visit.watch([]);
  visit.inventory.finished = revision;
  visit.inventory.holder ??= deployment.metadata.name;
  await visit.inventory.save();
  if (annotations) {
    const record: FinishedRecord = { version: 1, revision, ...(await identifyCluster(visit.api)) };
    await annotations.write(deployment, { [ANNOTATIONS.finished.key]: toCanonicalJson(record) });
  }
  await releaseAll(visit);

  const message = `${isOnce ? "installed" : "handed over"} revision ${revision}; the cluster is no longer touched`;
  pass.setStatus({
    appliedRevision: revision,
    attemptedRevision: revision,
    pendingApprovals: undefined,
    machineHooks: undefined,
  });
  if (!deployment.status?.appliedRevision && visit.live.size === 0)
    pass.setStatus({ appliedVersion: tagOf(revision) });
  pass.setCondition(isOnce ? HANDED_OVER : INSTALLED, undefined);
  pass.setCondition(isOnce ? INSTALLED : HANDED_OVER, {
    status: "True",
    reason: isOnce ? "Succeeded" : "HandedOver",
    message,
  });
  return { kind: "ready", message };
}
