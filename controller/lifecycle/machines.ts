import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import type { Owner } from "../../src/apply/ownership/owner.ts";
import { Failure } from "../../src/base/failure.ts";
import { toCanonicalJson } from "../../src/base/json.ts";
import { typeOf } from "../../src/clusterapi/cluster.ts";
import { nodeNameOf, SKIP_REMEDIATION, trimMachine } from "../../src/clusterapi/machine.ts";
import { abortsReconcile, hasStatus } from "../../src/kube/api-error.ts";
import { type KubeApi, metadataOnly } from "../../src/kube/client.ts";
import { NODE } from "../../src/kube/resource-types.ts";
import { isPastTimeout, nextHoldRecord } from "../../src/lifecycle/holds.ts";
import { type MachineHookRef, type MachinePlan, planMachine } from "../../src/lifecycle/machine-hooks.ts";
import { LEASE_HOLDER } from "../../src/lifecycle/node-lease.ts";
import type { Cache } from "../runtime/cache.ts";
import type { ResourceEvent } from "../runtime/events.ts";
import { HookJob } from "./hook-job.ts";
import type { NodeLeases } from "./node-leases.ts";

export interface MachineDeps {
  api: KubeApi;
  machines: Cache<KubeObject>;
  /** The workload cluster, as that deployment. */
  connectAs(deployment: BundleDeployment): Promise<{ api: KubeApi; owner: Owner }>;
  recordEvent(deployment: BundleDeployment, event: ResourceEvent): void;
}

/** One cluster, as its Machines see it. */
export interface MachineContext {
  hooks: MachineHookRef[];
  unreported: string[];
  isClusterTerminating: boolean;
  /** Undefined where nobody has asked for them, or a Failure where the cluster cannot be entered. */
  leases: NodeLeases | Failure | undefined;
}

/** `running` means that the hook needs the node's lease. */
type Step =
  | { state: "done"; job: HookJob }
  | {
      state: "running" | "waiting" | "failed" | "unreachable" | "nodeGone";
      message: string;
      job?: HookJob | undefined;
    };

/** Keeps one Machine's annotations, and takes its due hooks a step further. Gives whether one is due, and whether one is acting on its node. */
export async function reconcileMachine(
  machine: KubeObject,
  context: MachineContext,
  deps: MachineDeps,
): Promise<{ isHeld: boolean; isActing: boolean }> {
  const { annotations, due } = planMachine(
    machine,
    context.hooks,
    context.unreported,
    context.isClusterTerminating,
  );
  const afterwards: (() => Promise<void> | void)[] = [];
  let isActing = false;
  for (const entry of due) {
    const { hook, record: earlier } = entry;
    const step = await advance(machine, entry, context.leases, deps);
    const say = (type: ResourceEvent["type"], what: string): void =>
      deps.recordEvent(hook.deployment, {
        type,
        reason: "MachineHook",
        message: `the ${hook.point} hook ${hook.name} for the Machine ${machine.metadata.name}: ${what}`,
      });
    if (step.state === "done") {
      annotations[hook.key] = null;
      afterwards.push(
        () => say("Normal", "it has completed"),
        () => step.job.letExpire(),
      );
      continue;
    }
    const now = Date.now();
    const record = {
      ...nextHoldRecord(
        earlier,
        {
          hook: hook.point,
          subject: hook.deployment.metadata.name,
          isQueued: entry.after ? true : undefined,
          message: step.message,
        },
        hook,
        now,
      ),
      unreachableSince:
        step.state === "unreachable" ? (earlier?.unreachableSince ?? new Date(now).toISOString()) : undefined,
    };
    // Hold is for a hook that fails. In a cluster that is dead, nothing could end it.
    if (record.isOver ?? (step.state === "nodeGone" || isPastTimeout(record.unreachableSince, hook, now))) {
      annotations[hook.key] = null;
      afterwards.push(
        () => say("Warning", `it is given up: ${step.message}`),
        () => (step.state === "failed" ? step.job?.letExpire() : step.job?.cancel()),
      );
      continue;
    }
    isActing ||= step.state === "running";
    if (record.message === earlier?.message) continue;
    annotations[hook.key] = toCanonicalJson(record);
    afterwards.push(() => say("Normal", step.message));
  }

  const changes = { ...annotations, ...remediationChange(machine, context.leases) };
  if (Object.keys(changes).length > 0) {
    // With the version, so that an annotation which was just removed by hand is not put back.
    const metadata = { resourceVersion: machine.metadata.resourceVersion, annotations: changes };
    deps.machines.updateIfPresent(
      trimMachine(await deps.api.patch(typeOf(machine), machine.metadata, { metadata })),
    );
  }
  for (const action of afterwards) await action();
  return { isHeld: due.length > 0, isActing };
}

async function advance(
  machine: KubeObject,
  { hook, after }: MachinePlan["due"][number],
  leases: MachineContext["leases"],
  deps: MachineDeps,
): Promise<Step> {
  if (after) return { state: "waiting", message: `it runs after the hook of ${after}` };
  if (hook.deployment.spec.suspend) return { state: "waiting", message: "its deployment is suspended" };
  if (!leases || leases instanceof Failure)
    return { state: "unreachable", message: leases?.message ?? "its Cluster is gone" };
  let job: HookJob | undefined;
  try {
    const { api, owner } = await deps.connectAs(hook.deployment);
    job = await HookJob.of(api, owner, hook.name, machine);
    const health = await job.health();
    if (health?.state === "current") return { state: "done", job };
    if (await isNodeGone(api, machine)) return { state: "nodeGone", message: "its node is gone", job };
    if (health?.state === "failed")
      return {
        state: "failed",
        job,
        message: `its Job ${job.name} has failed (${health.message}); delete that to run it again`,
      };
    const holder = await leases.take(nodeNameOf(machine) ?? "");
    if (holder) return { state: "waiting", message: `${holder} holds the node's maintenance lease`, job };
    if (!health) await job.start();
    return { state: "running", message: `its Job ${job.name} is running`, job };
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return abortsReconcile(error) || hasStatus(error, 502, 503, 504)
      ? { state: "unreachable", message: error.message }
      : { state: "running", message: error.message, job };
  }
}

/** A Machine goes on naming a node that was reclaimed. */
async function isNodeGone(api: KubeApi, machine: KubeObject): Promise<boolean> {
  try {
    return !(await api.get(NODE, { name: nodeNameOf(machine) ?? "" }, metadataOnly("PartialObjectMetadata")));
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    return false;
  }
}

/** Someone else's mark is never taken off, and ours stays while the leases are not known. */
function remediationChange(
  machine: KubeObject,
  leases: MachineContext["leases"],
): Record<string, string | null> {
  if (leases instanceof Failure || leases?.isListed === false) return {};
  const mark = machine.metadata.annotations?.[SKIP_REMEDIATION];
  if (leases?.holderOf(nodeNameOf(machine) ?? ""))
    return mark === undefined ? { [SKIP_REMEDIATION]: LEASE_HOLDER } : {};
  return mark === LEASE_HOLDER ? { [SKIP_REMEDIATION]: null } : {};
}
