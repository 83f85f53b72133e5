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
  /** The key of the hook's annotation on Machines. */
  key: string;
  instance: string;
  deployment: BundleDeployment;
}

export interface MachinePlan {
  /** The annotations to set. Null removes an annotation. */
  annotations: Record<string, string | null>;
  /** The hooks whose point the Machine has reached. `after` names the add-on whose hook must run first, if any. */
  due: { hook: MachineHookRef; record: HoldRecord | undefined; after: string | undefined }[];
}

const KEY_PREFIX = "kubebundle.";

export function hooksOf(deployment: BundleDeployment, policy: HoldPolicy = DEFAULT_HOLD): MachineHookRef[] {
  const { metadata, spec, status } = deployment;
  const instance = spec.instance ?? metadata.name;
  return (metadata.deletionTimestamp ? [] : (status?.machineHooks ?? [])).map((hook) => ({
    ...hook,
    timeout: hook.timeout ?? policy.timeout,
    onTimeout: hook.onTimeout ?? policy.onTimeout,
    key: `${hookPrefixOf(hook.point)}${KEY_PREFIX}${instance.slice(0, 40).replace(/[.-]+$/, "")}-${shortHash(`${instance}/${hook.name}`).slice(0, 8)}`,
    instance,
    deployment,
  }));
}

/** Returns kubebundle's hook annotations on a Machine, each with its parsed record. */
export function holdsOn({
  metadata: { annotations = {} },
}: KubeObject): [key: string, record: HoldRecord | undefined][] {
  return Object.entries(annotations)
    .filter(([key]) => MachinePoint.options.some((point) => key.startsWith(hookPrefixOf(point) + KEY_PREFIX)))
    .map(([key, text]) => [key, parseHold(text)]);
}

/**
 * Decides which hook annotations to add to or remove from a Machine, and which hooks are due. `unreported` names
 * the deployments that have not reported their hooks yet, for example after a move. Their annotations stay until
 * the Machine is terminating.
 */
export function planMachine(
  machine: KubeObject,
  hooks: MachineHookRef[],
  unreported: string[],
  isClusterTerminating: boolean,
): MachinePlan {
  const existing = new Map(holdsOn(machine));
  const isTerminating = machine.metadata.deletionTimestamp !== undefined;
  const annotations: MachinePlan["annotations"] = {};
  for (const [key, record] of existing) {
    const hook = hooks.find((candidate) => candidate.key === key);
    // A hook cannot run without a node. When the whole Cluster is terminating, no node may be left to run a Job on.
    const isNodeGone = isTerminating && (!nodeNameOf(machine) || isClusterTerminating);
    if (hook ? isNodeGone : isTerminating || !unreported.includes(record?.subject ?? ""))
      annotations[key] = null;
  }
  // A terminating Machine gets no new annotations, so that a user can unblock it by removing one.
  for (const { key, point, deployment } of isTerminating ? [] : hooks) {
    const record: HoldRecord = { version: 1, hook: point, subject: deployment.metadata.name };
    if (!existing.has(key)) annotations[key] = JSON.stringify(record);
  }

  const due = hooks.filter(
    ({ key, point }) => existing.has(key) && annotations[key] !== null && hasReached(machine, point),
  );
  const predecessorOf = (hook: MachineHookRef): MachineHookRef | undefined =>
    due.find(
      (other) =>
        other.point === hook.point &&
        other.instance !== hook.instance &&
        hook.after?.includes(other.instance),
    );
  // Hooks whose `after` fields form a cycle would wait forever, so the first hook in the cycle runs without
  // waiting.
  const isFirstInCycle = (hook: MachineHookRef): boolean => {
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
      record: existing.get(hook.key),
      after: isFirstInCycle(hook) ? undefined : predecessorOf(hook)?.instance,
    })),
  };
}
