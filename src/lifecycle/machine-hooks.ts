import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import {
  DEFAULT_HOLD,
  type HoldRecord,
  type MachineHook,
  MachinePoint,
} from "../../schemas/api/lifecycle.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import { shortHash } from "../base/digest.ts";
import { hasReached, hookPrefixOf, nodeNameOf } from "../clusterapi/machine.ts";
import { type HoldPolicy, parseHold } from "./holds.ts";

/** One add-on's hook in one cluster. */
export interface MachineHookRef extends Omit<MachineHook, keyof HoldPolicy>, HoldPolicy {
  /** Of its annotation on Machines. */
  key: string;
  instance: string;
  deployment: BundleDeployment;
}

export interface MachinePlan {
  /** Null removes one. */
  annotations: Record<string, string | null>;
  /** The hooks at whose point the Machine stands, each with the add-on that must go first, if any. */
  due: { hook: MachineHookRef; record: HoldRecord | undefined; after: string | undefined }[];
}

const OURS = "kubebundle.";

export function hooksOf(deployment: BundleDeployment, policy: HoldPolicy = DEFAULT_HOLD): MachineHookRef[] {
  const { metadata, spec, status } = deployment;
  const instance = spec.instance ?? metadata.name;
  return (metadata.deletionTimestamp ? [] : (status?.machineHooks ?? [])).map((hook) => ({
    ...hook,
    timeout: hook.timeout ?? policy.timeout,
    onTimeout: hook.onTimeout ?? policy.onTimeout,
    key: `${hookPrefixOf(hook.point)}${OURS}${instance.slice(0, 40).replace(/[.-]+$/, "")}-${shortHash(`${instance}/${hook.name}`).slice(0, 8)}`,
    instance,
    deployment,
  }));
}

/** Our annotations on a Machine, with what each records. */
export function holdsOn({
  metadata: { annotations = {} },
}: KubeObject): [key: string, record: HoldRecord | undefined][] {
  return Object.entries(annotations)
    .filter(([key]) => MachinePoint.options.some((point) => key.startsWith(hookPrefixOf(point) + OURS)))
    .map(([key, text]) => [key, parseHold(text)]);
}

/**
 * Which annotations a Machine should gain and lose, and which hooks are due. `silent` names the deployments that have not
 * said what hooks they have, as after a move: theirs stay until the Machine goes.
 */
export function planMachine(
  machine: KubeObject,
  hooks: MachineHookRef[],
  silent: string[],
  isClusterGoing: boolean,
): MachinePlan {
  const present = new Map(holdsOn(machine));
  const isTerminating = machine.metadata.deletionTimestamp !== undefined;
  const annotations: MachinePlan["annotations"] = {};
  for (const [key, record] of present) {
    const hook = hooks.find((offered) => offered.key === key);
    // When the whole Cluster goes, there may be no node left to run a Job on.
    const isPointless = isTerminating && (!nodeNameOf(machine) || isClusterGoing);
    if (hook ? isPointless : isTerminating || !silent.includes(record?.subject ?? ""))
      annotations[key] = null;
  }
  // One that is going gets none again, so that removing it by hand lifts the hold.
  for (const { key, point, deployment } of isTerminating ? [] : hooks) {
    const record: HoldRecord = { version: 1, hook: point, subject: deployment.metadata.name };
    if (!present.has(key)) annotations[key] = JSON.stringify(record);
  }

  const due = hooks.filter(
    ({ key, point }) => present.has(key) && annotations[key] !== null && hasReached(machine, point),
  );
  const predecessorOf = (hook: MachineHookRef): MachineHookRef | undefined =>
    due.find(
      (other) =>
        other.point === hook.point &&
        other.instance !== hook.instance &&
        hook.after?.includes(other.instance),
    );
  // Hooks that each ask to follow another would all wait for ever.
  const opensCycle = (hook: MachineHookRef): boolean => {
    const chain = new Set([hook]);
    for (const link of chain) chain.add(predecessorOf(link) ?? link);
    return (
      [...chain].some((link) => predecessorOf(link) === hook) &&
      due.find((other) => chain.has(other)) === hook
    );
  };
  return {
    annotations,
    due: due.map((hook) => ({
      hook,
      record: present.get(hook.key),
      after: opensCycle(hook) ? undefined : predecessorOf(hook)?.instance,
    })),
  };
}
