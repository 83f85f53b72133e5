import { type BundleDeployment, OWN_PROVISIONER } from "../../schemas/api/bundle-deployment.ts";
import type { BundleSet } from "../../schemas/api/bundle-set.ts";
import { isSecret, type KubeObject } from "../../schemas/external/object.ts";
import { combineFailures, type Session } from "../../src/apply/context.ts";
import { preview } from "../../src/apply/dry-run.ts";
import { Inventory } from "../../src/apply/inventory.ts";
import { describeWipeOut, refuseDroppedVersions, wipedOut } from "../../src/apply/preconditions.ts";
import { mapConcurrently } from "../../src/base/concurrency.ts";
import { Failure } from "../../src/base/failure.ts";
import { isSameJson, toCanonicalJson } from "../../src/base/json.ts";
import { Concealment } from "../../src/base/redact.ts";
import { builtInsOf, runningVersionOf } from "../../src/clusterapi/cluster.ts";
import { asDeployment, draftDeployment } from "../../src/fleet/desired-deployment.ts";
import type { Member } from "../../src/fleet/rollout/assignment.ts";
import { MASK, type ObjectChange } from "../../src/manifest/diff.ts";
import type { BuiltIns } from "../../src/render/variables/built-ins.ts";
import { rehearseUpgrade } from "../manager/upgrade-check.ts";
import { NO_WAKING } from "../runtime/reconciler.ts";
import type { Fleet } from "../set/snapshot.ts";
import { ownerFor } from "../targets/config.ts";
import type { Workbench } from "./fleet-reader.ts";

export interface Forecast {
  outcome: "changed" | "unchanged" | "skipped" | "failed";
  message?: string | undefined;
  objects: ObjectChange[];
}

export interface SetPlan {
  name: string;
  /** The clusters in which the same would happen. */
  groups: (Forecast & { clusters: string[] })[];
}

const PARALLEL_CLUSTERS = 16;

/** What a set's latest release would change in each cluster, once its rollout got there; or else what an upgrade to `goal` would. */
export async function planSet(bench: Workbench, set: BundleSet, goal?: string): Promise<SetPlan> {
  const fleet = await bench.survey(set);
  if (fleet.gaps[0] && !goal) throw fleet.gaps[0];
  const leaving = [...fleet.children].filter(([name]) => !goal && !fleet.clusters.has(name));
  const forecasts = [
    ...(await mapConcurrently(
      fleet.members,
      PARALLEL_CLUSTERS,
      async (member) => [member.name, await forMember(bench, set, fleet, member, goal)] as const,
    )),
    ...(await mapConcurrently(
      leaving,
      PARALLEL_CLUSTERS,
      async ([name, child]) => [name, await forLeaver(bench, set, child)] as const,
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
  fleet: Fleet,
  { name, version, standing }: Member,
): BundleDeployment | string {
  const [{ target }, cluster] = [fleet.releases, fleet.clusters.get(name)];
  if (!version || !cluster) return standing.message;
  const draft = draftDeployment(set, cluster, target, { release: target.id, version }, fleet.findSet);
  return draft ? asDeployment(draft) : `no bundle is for Kubernetes ${version}`;
}

function forMember(
  bench: Workbench,
  set: BundleSet,
  fleet: Fleet,
  member: Member,
  goal: string | undefined,
): Promise<Forecast> {
  return concealed(async (conceal) => {
    if (!goal && member.isHeld && member.assigned)
      return { outcome: "skipped", message: "it is held", objects: [] };
    const api =
      goal &&
      (await bench.targets.apiOf({ namespace: set.metadata.namespace, name: member.name }, bench.signal));
    const deployment = api
      ? await rehearseUpgrade({ ...bench, set, fleet, member, goal, api })
      : draftFor(set, fleet, member);
    if (typeof deployment === "string")
      return {
        outcome:
          goal || (member.standing.reason === "ClusterUnreachable" && !member.version) ? "failed" : "skipped",
        message: deployment,
        objects: [],
      };
    if (deployment.spec.provisioner !== OWN_PROVISIONER)
      return {
        outcome: goal ? "changed" : "failed",
        message: `only ${deployment.spec.provisioner} can tell what it would change`,
        objects: [],
      };
    const session = await open(bench, deployment);
    if (session.inventory.finished && deployment.spec.mode !== "Reconcile")
      return { outcome: "unchanged", objects: [] };
    // The live objects hold the secrets of the inputs that are being replaced.
    const child = fleet.children.get(member.name);
    if (child)
      await bench.contents.inputsOf(child, session.api, { ...NO_WAKING, conceal }).catch(() => undefined);
    const { placed } = await bench.contents.of(deployment, deployment.spec.revision, session, {
      ...NO_WAKING,
      conceal,
    });
    await refuseDroppedVersions(session, placed);
    const { changes, failures } = await preview(session, placed, deployment.spec);
    // The cluster that judges the dry run is not upgraded yet, so it may refuse what the next version takes.
    if (failures.length > 0)
      return {
        outcome: goal ? "changed" : "failed",
        message: combineFailures(failures, "ApplyFailed").message,
        objects: changes,
      };
    const doomed = deployment.spec.prune === "Never" ? [] : wipedOut(session.inventory.entries, placed);
    const message =
      doomed.length > 0
        ? `it ${describeWipeOut(doomed)}, and so would wait for approval`
        : member.isPaused
          ? "once it is no longer paused"
          : undefined;
    return { outcome: changes.length > 0 ? "changed" : "unchanged", message, objects: changes };
  });
}

function forLeaver(bench: Workbench, { spec }: BundleSet, child: BundleDeployment): Promise<Forecast> {
  return concealed(async () => {
    if (spec.onUnselect === "Orphan")
      return {
        outcome: "changed",
        message: "no longer selected; the add-on stays and is no longer looked after",
        objects: [],
      };
    const { changes } = await preview(
      await open(bench, child),
      { wanted: [], hooks: [], machineJobs: [], unplaced: [], digest: "" },
      { handOver: child.spec.handOver },
    );
    return { outcome: "changed", message: "no longer selected; the add-on is uninstalled", objects: changes };
  });
}

async function open({ targets, signal }: Workbench, deployment: BundleDeployment): Promise<Session> {
  const { api, discovery } = await targets.connect(deployment, { ...NO_WAKING, signal });
  const owner = ownerFor(deployment);
  return {
    api,
    discovery,
    owner,
    inventory: await Inventory.load(api, owner),
    live: new Map(),
    onChange: () => undefined,
  };
}

/** One cluster's failure is part of the plan. A field that is to hold a secret may hold the one before it now. */
async function concealed(
  work: (conceal: (values: string[]) => void) => Promise<Forecast>,
): Promise<Forecast> {
  const concealment = new Concealment();
  const forecast = await work((values) => concealment.add(values)).catch((error: unknown): Forecast => {
    if (!(error instanceof Failure)) throw error;
    return { outcome: "failed", message: error.message, objects: [] };
  });
  const objects = forecast.objects.map((object) => ({
    ...object,
    fields: object.fields.map((field) => {
      const shown = concealment.applyWithin([field.before, field.after]);
      if (isSameJson(shown, [field.before, field.after])) return field;
      return {
        path: field.path,
        before: field.before === undefined ? undefined : MASK,
        after: field.after === undefined ? undefined : MASK,
      };
    }),
  }));
  return { ...forecast, message: concealment.applyWithin(forecast.message), objects };
}

/** The objects that a set's latest release gives one cluster, with the values of Secrets masked. */
export async function renderForCluster(
  bench: Workbench,
  set: BundleSet,
  name: string,
): Promise<{ objects: KubeObject[]; warnings: string[] }> {
  const fleet = await bench.survey(set);
  if (fleet.gaps[0]) throw fleet.gaps[0];
  const member = fleet.members.find((candidate) => candidate.name === name);
  const deployment = member
    ? draftFor(set, fleet, member)
    : "there is no such Cluster, or the set does not select it";
  if (typeof deployment === "string")
    throw new Failure(
      "InvalidSpec",
      `the BundleSet ${set.metadata.name} has nothing for the Cluster ${name}: ${deployment}`,
    );
  const concealment = new Concealment();
  const { api } = await bench.targets.connect(deployment, { ...NO_WAKING, signal: bench.signal });
  const pass = { ...NO_WAKING, conceal: (values: string[]) => concealment.add(values) };
  const { objects, copies, warnings } = await bench.contents.render(
    deployment,
    deployment.spec.revision,
    api,
    pass,
  );
  const masked = (data: unknown): Record<string, string> | undefined =>
    data ? Object.fromEntries(Object.keys(data).map((key) => [key, MASK])) : undefined;
  return {
    objects: [...objects, ...copies].map((object) =>
      concealment.applyWithin(
        isSecret(object)
          ? { ...object, data: masked(object.data), stringData: masked(object.stringData) }
          : object,
      ),
    ),
    warnings,
  };
}

export async function builtInsOfCluster(
  { clusters, targets, signal }: Workbench,
  namespace: string,
  name: string,
): Promise<BuiltIns> {
  const cluster = await clusters.find({ namespace, name });
  if (!cluster)
    throw new Failure("ClusterNotReady", `there is no Cluster ${namespace}/${name}; check the name and -n`);
  // Most bundles do not use the version, so a cluster that is not up yet can still be rendered for.
  const version =
    runningVersionOf(await clusters.provider(cluster, "controlPlaneRef")) ??
    (await targets.askVersion(cluster.metadata, signal).catch((error: unknown) => {
      if (!(error instanceof Failure)) throw error;
      return undefined;
    }));
  return { ...builtInsOf(cluster), KUBERNETES_VERSION: version };
}
