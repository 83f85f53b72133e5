import { BUNDLE_DEPLOYMENT, type BundleDeployment } from "../../schemas/bundle-deployment.ts";
import { BUNDLE, type Bundle } from "../../schemas/bundle.ts";
import { describeWipeOut, refuseDroppedVersions, wipedOut } from "../../src/apply/safeguards.ts";
import type { Session } from "../../src/apply/session.ts";
import { shortHash } from "../../src/digest.ts";
import { Failure } from "../../src/failure.ts";
import { requirePrerequisites } from "../../src/fleet/prerequisites.ts";
import { approvalsOf, approveCommand } from "../runtime/approvals.ts";
import { type Cache, keyOf } from "../runtime/cache.ts";
import type { Pass } from "../runtime/reconciler.ts";
import { type Content, wantedRevision } from "./contents.ts";
import { ownerFor } from "./locate.ts";

/** What the person who runs `bundle apply -f` has allowed. */
export interface CommandRights {
  force?: boolean | undefined;
  approve?: boolean | undefined;
}

export interface Neighbourhood {
  /** Absent in a controller. */
  command?: CommandRights | undefined;
  bundles: Cache<Bundle>;
  deployments: Cache<BundleDeployment>;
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
  { revision, placed }: Content,
  session: Session,
  around: Neighbourhood,
  pass: Pass<BundleDeployment>,
): Promise<void> {
  const [{ spec }, { command }] = [deployment, around];
  if (session.inventory.input !== placed.digest) {
    awaitDependencies(deployment, around, pass);
  }

  const doomed = spec.prune === "Never" ? [] : wipedOut(session.inventory.entries, placed);
  // It holds no UID, so that one approval serves every cluster in which the same would happen.
  const id = shortHash(
    [revision, spec.path, spec.parts, ...doomed.map(({ kind, name }) => `${kind}/${name}`).sort()].join(),
  );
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

/** Fails unless `dependsOn` is met. */
export function awaitDependencies(
  deployment: BundleDeployment,
  { bundles, deployments }: Neighbourhood,
  pass: Pick<Pass, "dependOn">,
): void {
  requirePrerequisites(deployment, {
    find(name) {
      pass.dependOn(BUNDLE_DEPLOYMENT.kind, name);
      return deployments.get(keyOf({ namespace: deployment.metadata.namespace, name }));
    },
    wantedRevision(other) {
      pass.dependOn(BUNDLE.kind, other.spec.bundleRef.name);
      return wantedRevision(other, bundles);
    },
  });
}
