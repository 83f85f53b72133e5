import { type BundleDeployment, OWN_PROVISIONER } from "../../schemas/api/bundle-deployment.ts";
import type { BundleSet } from "../../schemas/api/bundle-set.ts";
import { isSecret, type KubeObject } from "../../schemas/external/object.ts";
import { type ApplyContext, openApplyContext } from "../../src/apply/context.ts";
import { describeFullPrune } from "../../src/apply/preconditions.ts";
import { mapConcurrently } from "../../src/base/concurrency.ts";
import { Failure } from "../../src/base/failure.ts";
import { isSameJson, toCanonicalJson } from "../../src/base/json.ts";
import { Redactor } from "../../src/base/redact.ts";
import { builtInsOf, runningVersionOf } from "../../src/clusterapi/cluster.ts";
import { planDeployment } from "../../src/deploy/deploy.ts";
import { dryRunPlan } from "../../src/deploy/dry-run.ts";
import { asDeployment, desiredDeployment } from "../../src/fleet/desired-deployment.ts";
import type { ClusterState } from "../../src/fleet/rollout/assignment.ts";
import { MASK, type ObjectChange } from "../../src/manifest/diff.ts";
import type { BuiltIns } from "../../src/render/variables/built-ins.ts";
import { checkUpgrade } from "../manager/upgrade-check.ts";
import { UNTRACKED } from "../runtime/reconciler.ts";
import type { SetSnapshot } from "../set/snapshot.ts";
import { ownerFor } from "../targets/config.ts";
import type { FleetReader } from "./fleet-reader.ts";

export interface ClusterPlan {
  outcome: "changed" | "unchanged" | "skipped" | "failed";
  message?: string | undefined;
  objects: ObjectChange[];
}

export interface SetPlan {
  name: string;
  /** The clusters in which the same would happen. */
  groups: (ClusterPlan & { clusters: string[] })[];
}

const PARALLEL_CLUSTERS = 16;

/**
 * Plans what a set's latest release would change in each cluster. With `targetVersion`, it plans an upgrade to that
 * Kubernetes version instead.
 */
export async function planSet(reader: FleetReader, set: BundleSet, targetVersion?: string): Promise<SetPlan> {
  const snapshot = await reader.snapshot(set);
  if (snapshot.bundleErrors[0] && !targetVersion) throw snapshot.bundleErrors[0];
  const unselectedDeployments = [...snapshot.deployments].filter(
    ([name]) => !targetVersion && !snapshot.clusters.has(name),
  );
  const clusterPlans = [
    ...(await mapConcurrently(
      snapshot.clusterStates,
      PARALLEL_CLUSTERS,
      async (clusterState) =>
        [clusterState.name, await planCluster(reader, set, snapshot, clusterState, targetVersion)] as const,
    )),
    ...(await mapConcurrently(
      unselectedDeployments,
      PARALLEL_CLUSTERS,
      async ([name, deployment]) => [name, await planUnselected(reader, set, deployment)] as const,
    )),
  ];
  const groups = new Map<string, SetPlan["groups"][number]>();
  for (const [name, clusterPlan] of clusterPlans) {
    const key = toCanonicalJson(clusterPlan);
    const group = groups.get(key) ?? { clusters: [], ...clusterPlan };
    group.clusters.push(name);
    groups.set(key, group);
  }
  return { name: set.metadata.name, groups: [...groups.values()] };
}

/** Returns the deployment that the latest release defines for the cluster, or the reason why there is none. */
function latestDeploymentFor(
  set: BundleSet,
  snapshot: SetSnapshot,
  { name, version, deployment: status }: ClusterState,
): BundleDeployment | string {
  const { target } = snapshot.releases;
  const cluster = snapshot.clusters.get(name);
  if (!version || !cluster) return status.message;
  const desired = desiredDeployment(set, cluster, target, { release: target.id, version }, snapshot.findSet);
  return desired ? asDeployment(desired) : `no bundle supports Kubernetes ${version}`;
}

function planCluster(
  reader: FleetReader,
  set: BundleSet,
  snapshot: SetSnapshot,
  clusterState: ClusterState,
  targetVersion: string | undefined,
): Promise<ClusterPlan> {
  return withRedaction(async (addSecrets) => {
    if (!targetVersion && clusterState.isHeld && clusterState.assigned)
      return { outcome: "skipped", message: "the cluster is held", objects: [] };
    const api =
      targetVersion &&
      (await reader.targets.apiOf(
        { namespace: set.metadata.namespace, name: clusterState.name },
        reader.signal,
      ));
    const deployment = api
      ? await checkUpgrade({
          bundles: reader.bundles,
          loader: reader.loader,
          set,
          snapshot,
          clusterState,
          targetVersion,
          api,
        })
      : latestDeploymentFor(set, snapshot, clusterState);
    if (typeof deployment === "string")
      return {
        outcome:
          targetVersion || (clusterState.deployment.reason === "ClusterUnreachable" && !clusterState.version)
            ? "failed"
            : "skipped",
        message: deployment,
        objects: [],
      };
    if (deployment.spec.provisioner !== OWN_PROVISIONER)
      return {
        outcome: targetVersion ? "changed" : "failed",
        message: `only ${deployment.spec.provisioner} can tell what it would change`,
        objects: [],
      };
    const context = await open(reader, deployment);
    if (context.inventory.state.finished && deployment.spec.mode !== "Reconcile")
      return { outcome: "unchanged", objects: [] };
    // Read the current inputs too, so that their secrets are redacted from the live objects.
    const current = snapshot.deployments.get(clusterState.name);
    if (current)
      await reader.loader.inputsOf(current, context.api, { ...UNTRACKED, addSecrets }).catch(() => undefined);
    const { desired } = await reader.loader.load(deployment, deployment.spec.revision, context, {
      ...UNTRACKED,
      addSecrets,
    });
    const plan = await planDeployment(context, desired, deployment.spec);
    const { changes, failure } = await dryRunPlan(context, plan);
    // The dry run uses the cluster before its upgrade, so it may reject objects that the next version accepts.
    if (failure)
      return {
        outcome: targetVersion ? "changed" : "failed",
        message: failure.message,
        objects: changes,
      };
    const message =
      plan.fullPrune.length > 0
        ? `the release ${describeFullPrune(plan.fullPrune)}, and so would wait for approval`
        : clusterState.isPaused
          ? "applies once the cluster is no longer paused"
          : undefined;
    return { outcome: changes.length > 0 ? "changed" : "unchanged", message, objects: changes };
  });
}

function planUnselected(
  reader: FleetReader,
  { spec }: BundleSet,
  deployment: BundleDeployment,
): Promise<ClusterPlan> {
  return withRedaction(async () => {
    if (spec.onUnselect === "Orphan")
      return {
        outcome: "changed",
        message: "no longer selected; the add-on stays and is no longer managed",
        objects: [],
      };
    const context = await open(reader, deployment);
    const nothing = { objects: [], hooks: [], machineJobs: [], unknownKinds: [], digest: "" };
    const { changes } = await dryRunPlan(
      context,
      await planDeployment(context, nothing, { handOver: deployment.spec.handOver }),
    );
    return { outcome: "changed", message: "no longer selected; the add-on is uninstalled", objects: changes };
  });
}

async function open({ targets, signal }: FleetReader, deployment: BundleDeployment): Promise<ApplyContext> {
  return openApplyContext(await targets.connect(deployment, { ...UNTRACKED, signal }), ownerFor(deployment));
}

/**
 * Runs `work`, reports its failure as part of the plan, and masks secrets. If one side of a changed field is a secret,
 * both are masked, because the other may be the previous secret.
 */
async function withRedaction(
  work: (addSecrets: (values: string[]) => void) => Promise<ClusterPlan>,
): Promise<ClusterPlan> {
  const redactor = new Redactor();
  const clusterPlan = await work((values) => redactor.addSecrets(values)).catch(
    (error: unknown): ClusterPlan => {
      if (!(error instanceof Failure)) throw error;
      return { outcome: "failed", message: error.message, objects: [] };
    },
  );
  const objects = clusterPlan.objects.map((object) => ({
    ...object,
    fields: object.fields.map((field) => {
      const shown = redactor.redactDeep([field.before, field.after]);
      if (isSameJson(shown, [field.before, field.after])) return field;
      return {
        path: field.path,
        before: field.before === undefined ? undefined : MASK,
        after: field.after === undefined ? undefined : MASK,
      };
    }),
  }));
  return { ...clusterPlan, message: redactor.redactDeep(clusterPlan.message), objects };
}

/** Returns the objects that a set's latest release renders for one cluster, with the values of Secrets masked. */
export async function renderForCluster(
  reader: FleetReader,
  set: BundleSet,
  name: string,
): Promise<{ objects: KubeObject[]; warnings: string[] }> {
  const snapshot = await reader.snapshot(set);
  if (snapshot.bundleErrors[0]) throw snapshot.bundleErrors[0];
  const clusterState = snapshot.clusterStates.find((candidate) => candidate.name === name);
  const deployment = clusterState
    ? latestDeploymentFor(set, snapshot, clusterState)
    : "there is no such Cluster, or the set does not select it";
  if (typeof deployment === "string")
    throw new Failure(
      "InvalidSpec",
      `the BundleSet ${set.metadata.name} has nothing for the Cluster ${name}: ${deployment}`,
    );
  const redactor = new Redactor();
  const { api } = await reader.targets.connect(deployment, { ...UNTRACKED, signal: reader.signal });
  const ctx = { ...UNTRACKED, addSecrets: (values: string[]) => redactor.addSecrets(values) };
  const { objects, copies, warnings } = await reader.loader.render(
    deployment,
    deployment.spec.revision,
    api,
    ctx,
  );
  const masked = (data: unknown): Record<string, string> | undefined =>
    data ? Object.fromEntries(Object.keys(data).map((key) => [key, MASK])) : undefined;
  return {
    objects: [...objects, ...copies].map((object) =>
      redactor.redactDeep(
        isSecret(object)
          ? { ...object, data: masked(object.data), stringData: masked(object.stringData) }
          : object,
      ),
    ),
    warnings,
  };
}

export async function builtInsOfCluster(
  { clusters, targets, signal }: FleetReader,
  namespace: string,
  name: string,
): Promise<BuiltIns> {
  const cluster = await clusters.find({ namespace, name });
  if (!cluster)
    throw new Failure("ClusterNotReady", `there is no Cluster ${namespace}/${name}; check the name and -n`);
  // Most bundles do not use the version, so rendering continues without it if the cluster is not up yet.
  const version =
    runningVersionOf(await clusters.provider(cluster, "controlPlaneRef")) ??
    (await targets.getServerVersion(cluster.metadata, signal).catch((error: unknown) => {
      if (!(error instanceof Failure)) throw error;
      return undefined;
    }));
  return { ...builtInsOf(cluster), KUBERNETES_VERSION: version };
}
