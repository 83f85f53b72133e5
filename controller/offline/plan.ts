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

/** What a set's latest release would change in each cluster, once its rollout got there; or else what an upgrade to `goal` would. */
export async function planSet(reader: FleetReader, set: BundleSet, targetVersion?: string): Promise<SetPlan> {
  const snapshot = await reader.snapshot(set);
  if (snapshot.bundleErrors[0] && !targetVersion) throw snapshot.bundleErrors[0];
  const leaving = [...snapshot.children].filter(([name]) => !targetVersion && !snapshot.clusters.has(name));
  const forecasts = [
    ...(await mapConcurrently(
      snapshot.clusterStates,
      PARALLEL_CLUSTERS,
      async (member) =>
        [member.name, await planCluster(reader, set, snapshot, member, targetVersion)] as const,
    )),
    ...(await mapConcurrently(
      leaving,
      PARALLEL_CLUSTERS,
      async ([name, child]) => [name, await planUnselected(reader, set, child)] as const,
    )),
  ];
  const groups = new Map<string, SetPlan["groups"][number]>();
  for (const [name, forecast] of forecasts) {
    const key = toCanonicalJson(forecast);
    if (!groups.get(key)?.clusters.push(name)) groups.set(key, { clusters: [name], ...forecast });
  }
  return { name: set.metadata.name, groups: [...groups.values()] };
}

/** The deployment that the latest release gives the cluster, or why there is none. */
function draftFor(
  set: BundleSet,
  snapshot: SetSnapshot,
  { name, version, deployment: status }: ClusterState,
): BundleDeployment | string {
  const [{ target }, cluster] = [snapshot.releases, snapshot.clusters.get(name)];
  if (!version || !cluster) return status.message;
  const draft = desiredDeployment(set, cluster, target, { release: target.id, version }, snapshot.findSet);
  return draft ? asDeployment(draft) : `no bundle supports Kubernetes ${version}`;
}

function planCluster(
  reader: FleetReader,
  set: BundleSet,
  snapshot: SetSnapshot,
  member: ClusterState,
  targetVersion: string | undefined,
): Promise<ClusterPlan> {
  return withRedaction(async (addSecrets) => {
    if (!targetVersion && member.isHeld && member.assigned)
      return { outcome: "skipped", message: "it is held", objects: [] };
    const api =
      targetVersion &&
      (await reader.targets.apiOf({ namespace: set.metadata.namespace, name: member.name }, reader.signal));
    const deployment = api
      ? await checkUpgrade({
          bundles: reader.bundles,
          loader: reader.loader,
          set,
          fleet: snapshot,
          member,
          targetVersion,
          api,
        })
      : draftFor(set, snapshot, member);
    if (typeof deployment === "string")
      return {
        outcome:
          targetVersion || (member.deployment.reason === "ClusterUnreachable" && !member.version)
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
    // The live objects hold the secrets of the inputs that are being replaced.
    const child = snapshot.children.get(member.name);
    if (child)
      await reader.loader.inputsOf(child, context.api, { ...UNTRACKED, addSecrets }).catch(() => undefined);
    const { desired } = await reader.loader.load(deployment, deployment.spec.revision, context, {
      ...UNTRACKED,
      addSecrets,
    });
    const plan = await planDeployment(context, desired, deployment.spec);
    const { changes, failure } = await dryRunPlan(context, plan);
    // The cluster that judges the dry run is not upgraded yet, so it may refuse what the next version takes.
    if (failure)
      return {
        outcome: targetVersion ? "changed" : "failed",
        message: failure.message,
        objects: changes,
      };
    const message =
      plan.fullPrune.length > 0
        ? `it ${describeFullPrune(plan.fullPrune)}, and so would wait for approval`
        : member.isPaused
          ? "once it is no longer paused"
          : undefined;
    return { outcome: changes.length > 0 ? "changed" : "unchanged", message, objects: changes };
  });
}

function planUnselected(
  reader: FleetReader,
  { spec }: BundleSet,
  child: BundleDeployment,
): Promise<ClusterPlan> {
  return withRedaction(async () => {
    if (spec.onUnselect === "Orphan")
      return {
        outcome: "changed",
        message: "no longer selected; the add-on stays and is no longer looked after",
        objects: [],
      };
    const context = await open(reader, child);
    const nothing = { objects: [], hooks: [], machineJobs: [], unknownKinds: [], digest: "" };
    const { changes } = await dryRunPlan(
      context,
      await planDeployment(context, nothing, { handOver: child.spec.handOver }),
    );
    return { outcome: "changed", message: "no longer selected; the add-on is uninstalled", objects: changes };
  });
}

async function open({ targets, signal }: FleetReader, deployment: BundleDeployment): Promise<ApplyContext> {
  return openApplyContext(await targets.connect(deployment, { ...UNTRACKED, signal }), ownerFor(deployment));
}

/** One cluster's failure is part of the plan. A field that is to hold a secret may hold the one before it now. */
async function withRedaction(
  work: (addSecrets: (values: string[]) => void) => Promise<ClusterPlan>,
): Promise<ClusterPlan> {
  const redactor = new Redactor();
  const forecast = await work((values) => redactor.addSecrets(values)).catch(
    (error: unknown): ClusterPlan => {
      if (!(error instanceof Failure)) throw error;
      return { outcome: "failed", message: error.message, objects: [] };
    },
  );
  const objects = forecast.objects.map((object) => ({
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
  return { ...forecast, message: redactor.redactDeep(forecast.message), objects };
}

/** The objects that a set's latest release gives one cluster, with the values of Secrets masked. */
export async function renderForCluster(
  reader: FleetReader,
  set: BundleSet,
  name: string,
): Promise<{ objects: KubeObject[]; warnings: string[] }> {
  const snapshot = await reader.snapshot(set);
  if (snapshot.bundleErrors[0]) throw snapshot.bundleErrors[0];
  const member = snapshot.clusterStates.find((candidate) => candidate.name === name);
  const deployment = member
    ? draftFor(set, snapshot, member)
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
  // Most bundles do not use the version, so a cluster that is not up yet can still be rendered for.
  const version =
    runningVersionOf(await clusters.provider(cluster, "controlPlaneRef")) ??
    (await targets.getServerVersion(cluster.metadata, signal).catch((error: unknown) => {
      if (!(error instanceof Failure)) throw error;
      return undefined;
    }));
  return { ...builtInsOf(cluster), KUBERNETES_VERSION: version };
}
