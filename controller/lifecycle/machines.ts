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
  /** Connects to the workload cluster with this deployment's credentials. */
  connectAs(deployment: BundleDeployment): Promise<{ api: KubeApi; owner: Owner }>;
  recordEvent(deployment: BundleDeployment, event: ResourceEvent): void;
}

/** The state of one cluster that is needed to reconcile its Machines. */
export interface MachineContext {
  hooks: MachineHookRef[];
  unreported: string[];
  isClusterTerminating: boolean;
  /** Undefined if nothing needs node leases. A Failure if connecting to the cluster failed. */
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

/**
 * Updates one Machine's annotations, and advances its due hooks. Returns whether a hook is due, and whether one is
 * running for its node.
 */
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
    const { hook, record: previous } = entry;
    const step = await advance(machine, entry, context.leases, deps);
    const recordEvent = (type: ResourceEvent["type"], what: string): void =>
      deps.recordEvent(hook.deployment, {
        type,
        reason: "MachineHook",
        message: `the ${hook.point} hook ${hook.name} for the Machine ${machine.metadata.name}: ${what}`,
      });
    if (step.state === "done") {
      annotations[hook.key] = null;
      afterwards.push(
        () => recordEvent("Normal", "completed"),
        () => step.job.letExpire(),
      );
      continue;
    }
    const now = Date.now();
    const record = {
      ...nextHoldRecord(
        previous,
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
        step.state === "unreachable"
          ? (previous?.unreachableSince ?? new Date(now).toISOString())
          : undefined,
    };
    // An unreachable cluster times out even with the policy Hold. That policy is meant for a failing hook, and in a
    // dead cluster nothing could end the hold.
    if (record.isOver ?? (step.state === "nodeGone" || isPastTimeout(record.unreachableSince, hook, now))) {
      annotations[hook.key] = null;
      afterwards.push(
        () => recordEvent("Warning", `skipped: ${step.message}`),
        () => (step.state === "failed" ? step.job?.letExpire() : step.job?.cancel()),
      );
      continue;
    }
    isActing ||= step.state === "running";
    if (record.message === previous?.message) continue;
    annotations[hook.key] = toCanonicalJson(record);
    afterwards.push(() => recordEvent("Normal", step.message));
  }

  const changes = { ...annotations, ...remediationChange(machine, context.leases) };
  if (Object.keys(changes).length > 0) {
    // The resourceVersion is a precondition, so that an annotation that a user has just removed is not added again.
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
  if (after) return { state: "waiting", message: `the hook runs after the hook of ${after}` };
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
        message: `its Job ${job.name} has failed (${health.message}); delete the Job to run the hook again`,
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

/** Checks the Node itself, because a Machine keeps its node reference after the node was reclaimed. */
async function isNodeGone(api: KubeApi, machine: KubeObject): Promise<boolean> {
  try {
    return !(await api.get(NODE, { name: nodeNameOf(machine) ?? "" }, metadataOnly("PartialObjectMetadata")));
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    return false;
  }
}

/**
 * Returns the change to the skip-remediation annotation. An annotation that someone else set is never removed, and ours
 * stays while the leases are unknown.
 */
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
