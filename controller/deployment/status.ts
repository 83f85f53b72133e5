import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import {
  FinishedRecord,
  HANDED_OVER,
  type HistoryEntry,
  INSTALLED,
} from "../../schemas/api/deployment-status.ts";
import { type Condition, findCondition } from "../../schemas/api/resource.ts";
import { describeId } from "../../schemas/external/object.ts";
import { orphanAll } from "../../src/apply/prune/uninstall.ts";
import type { DesiredObject } from "../../src/apply/resolve.ts";
import { shortHash } from "../../src/base/digest.ts";
import { listSome } from "../../src/base/failure.ts";
import { toCanonicalJson, tryParseJson } from "../../src/base/json.ts";
import { timestamp } from "../../src/base/time.ts";
import { hasStatus } from "../../src/kube/api-error.ts";
import { NAMESPACE } from "../../src/kube/resource-types.ts";
import { tagOf } from "../../src/source/revision.ts";
import type { ReconcileContext, ReconcileResult } from "../runtime/reconciler.ts";
import type { AnnotationWriter } from "./annotation-writer.ts";
import type { Inputs } from "./inputs.ts";
import type { Visit } from "./provisioners/visits.ts";

const LENGTH = 10;

/** Unchanged if the revision is already the latest, except that it may have become healthy since. */
export function withRevision(
  history: HistoryEntry[] | undefined,
  revision: string,
  healthy: boolean,
  now: string,
): HistoryEntry[] {
  const [latest, ...earlier] = history ?? [];
  if (latest?.revision === revision) return [{ ...latest, healthy: latest.healthy || healthy }, ...earlier];
  return [{ revision, appliedAt: now, healthy }, ...(history ?? [])].slice(0, LENGTH);
}

/** Which input a status speaks of, beside its generation. */
export interface AppliedInput {
  revision: string;
  version: string | undefined;
  kubernetesVersion: string | undefined;
  inputDigest: string;
}

export function appliedInputOf(revision: string, version: string | undefined, inputs: Inputs): AppliedInput {
  return {
    revision,
    version: version ?? tagOf(revision),
    kubernetesVersion: inputs.render.builtIns?.KUBERNETES_VERSION,
    inputDigest: inputs.digest,
  };
}

export function recordApplied(
  { metadata, status }: BundleDeployment,
  { revision, version, kubernetesVersion, inputDigest }: AppliedInput,
  healthy: boolean,
  ctx: ReconcileContext<BundleDeployment>,
): void {
  ctx.setStatus({
    appliedRevision: revision,
    appliedVersion: version,
    appliedGeneration: metadata.generation,
    appliedKubernetesVersion: kubernetesVersion,
    appliedInput: inputDigest,
    history: withRevision(status?.history, revision, healthy, timestamp()),
  });
}

/** The Ready condition, if it is true and was reached with this same input. */
export function readyFor(
  { metadata, status }: BundleDeployment,
  { revision, inputDigest }: AppliedInput,
): Condition | undefined {
  const ready = findCondition(status, "Ready");
  const isSameInput =
    ready?.observedGeneration === metadata.generation &&
    status?.appliedRevision === revision &&
    (status.appliedInput ?? inputDigest) === inputDigest;
  return isSameInput && ready?.status === "True" ? ready : undefined;
}

/** Says how far the mode has come, and gives whether a healthy pass now ends it. */
export function reportMode(
  { spec }: BundleDeployment,
  { inventory }: Visit,
  wanted: DesiredObject[],
  ctx: ReconcileContext<BundleDeployment>,
): boolean {
  ctx.setCondition(INSTALLED, undefined);
  if (spec.mode !== "HandOver") {
    ctx.setCondition(HANDED_OVER, undefined);
    return spec.mode === "InstallOnce";
  }
  const due = wanted.filter(({ handOverTo }) => handOverTo.length > 0);
  const kept = due.filter(({ id }) => !inventory.get(id)?.handedOver).map(({ id }) => describeId(id));
  const counts = `${due.length - kept.length} of ${due.length} objects are handed over`;
  ctx.setCondition(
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
  ctx: ReconcileContext<BundleDeployment>,
): Promise<string | undefined> {
  if (deployment.spec.mode === "Reconcile" && !ctx.unknownFields) {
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
  ctx: ReconcileContext<BundleDeployment>,
): Promise<ReconcileResult> {
  const isOnce = deployment.spec.mode === "InstallOnce";
  visit.watch([]);
  visit.inventory.finished = revision;
  visit.inventory.holder ??= deployment.metadata.name;
  await visit.inventory.save();
  if (annotations) {
    const record: FinishedRecord = { version: 1, revision, ...(await identifyCluster(visit.api)) };
    await annotations.write(deployment, { [ANNOTATIONS.finished.key]: toCanonicalJson(record) });
  }
  await orphanAll(visit);

  const message = `${isOnce ? "installed" : "handed over"} revision ${revision}; the cluster is no longer touched`;
  ctx.setStatus({
    appliedRevision: revision,
    attemptedRevision: revision,
    pendingApprovals: undefined,
    machineHooks: undefined,
  });
  if (!deployment.status?.appliedRevision && visit.live.size === 0)
    ctx.setStatus({ appliedVersion: tagOf(revision) });
  ctx.setCondition(isOnce ? HANDED_OVER : INSTALLED, undefined);
  ctx.setCondition(isOnce ? INSTALLED : HANDED_OVER, {
    status: "True",
    reason: isOnce ? "Succeeded" : "HandedOver",
    message,
  });
  return { kind: "ready", message };
}
