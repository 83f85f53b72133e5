import { type BundleDeployment, HANDED_OVER, INSTALLED } from "../../schemas/bundle-deployment.ts";
import { describeId } from "../../schemas/object.ts";
import type { Wanted } from "../../src/apply/place.ts";
import { releaseAll } from "../../src/apply/uninstall.ts";
import { listSome } from "../../src/failure.ts";
import { tagOf } from "../../src/source/revision.ts";
import type { Pass, Progress } from "../runtime/reconciler.ts";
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

/** The end is recorded first and the objects are let go after, so that a crash in between only repeats the latter. */
export async function finish(
  deployment: BundleDeployment,
  visit: Visit,
  revision: string,
  pass: Pass<BundleDeployment>,
): Promise<Progress> {
  const isOnce = deployment.spec.mode === "InstallOnce";
  visit.watch([]);
  visit.inventory.finished = revision;
  await visit.inventory.save();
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
