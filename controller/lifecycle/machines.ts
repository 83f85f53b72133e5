import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import type { Owner } from "../../src/apply/ownership/owner.ts";
import { Failure } from "../../src/base/failure.ts";
import { toCanonicalJson } from "../../src/base/json.ts";
import { typeOf } from "../../src/clusterapi/cluster.ts";
import { nodeNameOf, SKIP_REMEDIATION, trimmed } from "../../src/clusterapi/machine.ts";
import { hasStatus, isClusterWide } from "../../src/kube/api-error.ts";
import { type KubeApi, metadataOnly } from "../../src/kube/client.ts";
import { NODE } from "../../src/kube/resource-types.ts";
import { continued, isPastTimeout } from "../../src/lifecycle/holds.ts";
import { type MachinePlan, type OfferedHook, planMachine } from "../../src/lifecycle/machine-hooks.ts";
import { LEASE_HOLDER } from "../../src/lifecycle/node-lease.ts";
import type { Cache } from "../runtime/cache.ts";
import type { ResourceEvent } from "../runtime/events.ts";
import { HookJob } from "./hook-job.ts";
import type { NodeLeases } from "./node-leases.ts";

export interface MachineParts {
  api: KubeApi;
  machines: Cache<KubeObject>;
  /** The workload cluster, as that deployment. */
  enter(deployment: BundleDeployment): Promise<{ api: KubeApi; owner: Owner }>;
  tell(deployment: BundleDeployment, event: ResourceEvent): void;
}

/** One cluster, as its Machines see it. */
export interface Surroundings {
  hooks: OfferedHook[];
  silent: string[];
  isClusterGoing: boolean;
  /** Undefined where nobody has asked for them, or a Failure where the cluster cannot be entered. */
  leases: NodeLeases | Failure | undefined;
}

/** `running` means that the hook needs the node's lease. */
type Step =
  | { state: "done"; job: HookJob }
  | {
      state: "running" | "waiting" | "failed" | "unreachable" | "pointless";
      why: string;
      job?: HookJob | undefined;
    };

/** Keeps one Machine's annotations, and takes its due hooks a step further. Gives whether one is due, and whether one is acting on its node. */
export async function tendMachine(
  machine: KubeObject,
  around: Surroundings,
  parts: MachineParts,
): Promise<{ isHeld: boolean; isActing: boolean }> {
  const { annotations, due } = planMachine(machine, around.hooks, around.silent, around.isClusterGoing);
  const afterwards: (() => Promise<void> | void)[] = [];
  let isActing = false;
  for (const entry of due) {
    const { hook, record: earlier } = entry;
    const step = await advance(machine, entry, around.leases, parts);
    const say = (type: ResourceEvent["type"], what: string): void =>
      parts.tell(hook.deployment, {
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
      ...continued(
        earlier,
        {
          hook: hook.point,
          subject: hook.deployment.metadata.name,
          isQueued: entry.after ? true : undefined,
          message: step.why,
        },
        hook,
        now,
      ),
      unreachableSince:
        step.state === "unreachable" ? (earlier?.unreachableSince ?? new Date(now).toISOString()) : undefined,
    };
    // Hold is for a hook that fails. In a cluster that is dead, nothing could end it.
    if (record.isOver ?? (step.state === "pointless" || isPastTimeout(record.unreachableSince, hook, now))) {
      annotations[hook.key] = null;
      afterwards.push(
        () => say("Warning", `it is given up: ${step.why}`),
        () => (step.state === "failed" ? step.job?.letExpire() : step.job?.cancel()),
      );
      continue;
    }
    isActing ||= step.state === "running";
    if (record.message === earlier?.message) continue;
    annotations[hook.key] = toCanonicalJson(record);
    afterwards.push(() => say("Normal", step.why));
  }

  const changes = { ...annotations, ...remediationChange(machine, around.leases) };
  if (Object.keys(changes).length > 0) {
    // With the version, so that an annotation which was just removed by hand is not put back.
    const metadata = { resourceVersion: machine.metadata.resourceVersion, annotations: changes };
    parts.machines.updateIfPresent(
      trimmed(await parts.api.patch(typeOf(machine), machine.metadata, { metadata })),
    );
  }
  for (const action of afterwards) await action();
  return { isHeld: due.length > 0, isActing };
}

async function advance(
  machine: KubeObject,
  { hook, after }: MachinePlan["due"][number],
  leases: Surroundings["leases"],
  parts: MachineParts,
): Promise<Step> {
  if (after) return { state: "waiting", why: `it runs after the hook of ${after}` };
  if (hook.deployment.spec.suspend) return { state: "waiting", why: "its deployment is suspended" };
  if (!leases || leases instanceof Failure)
    return { state: "unreachable", why: leases?.message ?? "its Cluster is gone" };
  let job: HookJob | undefined;
  try {
    const { api, owner } = await parts.enter(hook.deployment);
    job = await HookJob.of(api, owner, hook.name, machine);
    const health = await job.health();
    if (health?.state === "current") return { state: "done", job };
    if (await isNodeGone(api, machine)) return { state: "pointless", why: "its node is gone", job };
    if (health?.state === "failed")
      return {
        state: "failed",
        job,
        why: `its Job ${job.name} has failed (${health.why}); delete that to run it again`,
      };
    const holder = await leases.take(nodeNameOf(machine) ?? "");
    if (holder) return { state: "waiting", why: `${holder} holds the node's maintenance lease`, job };
    if (!health) await job.start();
    return { state: "running", why: `its Job ${job.name} is running`, job };
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return isClusterWide(error) || hasStatus(error, 502, 503, 504)
      ? { state: "unreachable", why: error.message }
      : { state: "running", why: error.message, job };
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
  leases: Surroundings["leases"],
): Record<string, string | null> {
  if (leases instanceof Failure || leases?.isListed === false) return {};
  const mark = machine.metadata.annotations?.[SKIP_REMEDIATION];
  if (leases?.holderOf(nodeNameOf(machine) ?? ""))
    return mark === undefined ? { [SKIP_REMEDIATION]: LEASE_HOLDER } : {};
  return mark === LEASE_HOLDER ? { [SKIP_REMEDIATION]: null } : {};
}
