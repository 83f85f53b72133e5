import { ANNOTATIONS } from "../../schemas/annotations.ts";
import { BUNDLE_DEPLOYMENT, type BundleDeployment } from "../../schemas/bundle-deployment.ts";
import { describeWipeOut, refuseDroppedVersions, wipedOut } from "../../src/apply/safeguards.ts";
import type { Session } from "../../src/apply/session.ts";
import { shortHash } from "../../src/digest.ts";
import { Failure } from "../../src/failure.ts";
import { approvalsOf, approveCommand } from "../runtime/approvals.ts";
import { keyOf } from "../runtime/cache.ts";
import type { Pass } from "../runtime/reconciler.ts";
import type { Content } from "./contents.ts";
import { awaitDependencies, type DependencySources } from "./dependencies.ts";
import { ownerFor } from "./locate.ts";

/** What the person who runs `bundle apply -f` has allowed. */
export interface CommandRights {
  force?: boolean | undefined;
  approve?: boolean | undefined;
}

export interface Neighbourhood extends DependencySources {
  /** Absent in a controller. */
  command?: CommandRights | undefined;
}

/** Fails if another deployment holds this instance. One that is gone, or has another instance now, does not count. */
export function refuseRival(
  { metadata }: BundleDeployment,
  { inventory, owner }: Session,
  { deployments, command }: Neighbourhood,
  pass: Pass<BundleDeployment>,
): void {
  if (command && !command.force && inventory.wasControlled) {
    const message = `a controller has taken over ${owner.name} in this cluster; change its BundleDeployment instead, or, if it no longer runs, add --force`;
    throw new Failure("InstanceConflict", message, { permanent: true });
  }
  if (!inventory.holder || inventory.holder === metadata.name) return;
  pass.dependOn(BUNDLE_DEPLOYMENT.kind, inventory.holder);
  const holder = deployments.get(keyOf({ namespace: metadata.namespace, name: inventory.holder }));
  if (!holder || ownerFor(holder).name !== owner.name) return;
  const message = `the deployment ${inventory.holder} already uses the instance ${owner.name} in this cluster; give this one another spec.instance`;
  throw new Failure("InstanceConflict", message, { permanent: true });
}

/** Fails if this content may not go to the cluster yet. */
export async function admit(
  deployment: BundleDeployment,
  { revision, kubernetesVersion, placed }: Content,
  session: Session,
  around: Neighbourhood,
  pass: Pass<BundleDeployment>,
): Promise<void> {
  const [{ metadata, spec, status }, { command }] = [deployment, around];
  if (pass.unknownFields) throw pass.unknownFields;
  if (session.inventory.input !== placed.digest)
    await awaitDependencies(deployment, kubernetesVersion, around, pass);

  const doomed = spec.prune === "Never" ? [] : wipedOut(session.inventory.entries, placed);
  // One approval of a set serves all its clusters, and the set withdraws it. Any other ends with the revision that runs.
  const isOfSet = ANNOTATIONS.release.key in (metadata.annotations ?? {});
  const occasion = isOfSet ? [] : [status?.history?.[0]?.appliedAt];
  const names = doomed.map(({ kind, name }) => `${kind}/${name}`).sort();
  const id = shortHash([revision, spec.path, spec.parts, ...names, ...occasion].join());
  if (doomed.length > 0 && !command?.approve && !approvalsOf(deployment).includes(id)) {
    const message = `revision ${revision} ${describeWipeOut(doomed)}`;
    pass.setStatus({ pendingApprovals: [{ id, message }] });
    throw new Failure(
      "ApprovalRequired",
      `${message}; if that is meant, ${command ? "add --approve" : `run: ${approveCommand(deployment)}`}`,
    );
  }
  await refuseDroppedVersions(session, placed);
}
