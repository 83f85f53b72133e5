import type { KubeObject } from "../../schemas/external/object.ts";
import { numberAt, textAt } from "../base/json.ts";

/** All kubebundle hooks on one node share the node's Lease, so they use one holder identity. */
export const LEASE_HOLDER = "kubebundle";
export const LEASE_SECONDS = 600;
const LONGEST_SECONDS = 3600;

/**
 * Returns the current holder of a node's Lease and when it expires. An administrator's Lease (`kubeadm…`) never
 * expires.
 */
export function holderOf(
  lease: KubeObject | undefined,
  nowMs: number,
): { name: string; untilMs: number } | undefined {
  const name = textAt(lease, "spec", "holderIdentity");
  if (!name) return undefined;
  const from =
    textAt(lease, "spec", "renewTime") ??
    textAt(lease, "spec", "acquireTime") ??
    lease?.metadata.creationTimestamp ??
    "";
  const untilMs = name.startsWith("kubeadm")
    ? Infinity
    : Date.parse(from) + (numberAt(lease, "spec", "leaseDurationSeconds") ?? LONGEST_SECONDS) * 1000;
  return untilMs > nowMs ? { name, untilMs } : undefined;
}
