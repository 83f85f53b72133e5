import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import type { BundleSet } from "../../schemas/api/bundle-set.ts";
import type { Bundle } from "../../schemas/api/bundle.ts";
import { findCondition } from "../../schemas/api/resource.ts";
import { describeId, idOf } from "../../schemas/external/object.ts";
import { Failure } from "../../src/base/failure.ts";
import { Redactor } from "../../src/base/redact.ts";
import { asDeployment, desiredDeployment } from "../../src/fleet/desired-deployment.ts";
import { assignImmediately, type ClusterState } from "../../src/fleet/rollout/assignment.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import { versionsOnTheWay } from "../../src/lifecycle/holds.ts";
import { findRemovedApis } from "../../src/lint/removed-apis.ts";
import type { DesiredStateLoader } from "../deployment/desired-state.ts";
import { type Cache, keyOf } from "../runtime/cache.ts";
import { UNTRACKED } from "../runtime/reconciler.ts";
import type { SetSnapshot } from "../set/snapshot.ts";

export interface UpgradeCheck {
  set: BundleSet;
  snapshot: SetSnapshot;
  clusterState: ClusterState;
  targetVersion: string;
  /** The exact versions of the steps, where they are known. */
  intermediateVersions?: string[];
  bundles: Cache<Bundle>;
  loader: DesiredStateLoader;
  api: KubeApi;
}

/**
 * Simulates a cluster's upgrade for one set, one minor version at a time. Returns the final deployment, or the reason
 * why the upgrade would fail.
 */
export async function checkUpgrade({
  set,
  snapshot,
  clusterState,
  targetVersion,
  intermediateVersions,
  bundles,
  loader,
  api,
}: UpgradeCheck): Promise<BundleDeployment | string> {
  const redactor = new Redactor();
  const ctx = { ...UNTRACKED, addSecrets: (values: string[]) => redactor.addSecrets(values) };
  const cluster = snapshot.clusters.get(clusterState.name);
  let { assigned } = clusterState;
  let outcome: BundleDeployment | string = "there is no Kubernetes version to upgrade to";
  for (const version of versionsOnTheWay(clusterState.version, targetVersion, intermediateVersions)) {
    assigned = assignImmediately(
      { ...clusterState, isPaused: false, version, assigned },
      snapshot.releases,
      snapshot.record,
      false,
    );
    const release = assigned?.version === version ? snapshot.releases.find(assigned.release) : undefined;
    const desired =
      assigned && release && cluster && desiredDeployment(set, cluster, release, assigned, snapshot.findSet);
    if (!desired) return `the set has no bundle for Kubernetes ${version}`;
    outcome = asDeployment(desired);
    const { name } = desired.spec.bundleRef;
    const ready = findCondition(
      bundles.get(keyOf({ namespace: set.metadata.namespace, name }))?.status,
      "Ready",
    );
    if (ready?.status !== "True")
      return `its Bundle ${name}, for Kubernetes ${version}, is not Ready${ready ? `: ${ready.message}` : ""}`;
    try {
      const { objects } = await loader.render(outcome, desired.spec.revision, api, ctx);
      const [removed] = findRemovedApis(
        objects.map((object) => ({ object, place: { file: describeId(idOf(object)) } })),
        version,
      );
      if (removed)
        return `its Bundle ${name} has an API that Kubernetes ${version} lacks, in ${removed.file}`;
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      return redactor.redact(
        `its Bundle ${name} does not render for Kubernetes ${version}: ${error.message}`,
      );
    }
  }
  return outcome;
}
