import type { KubeObject } from "../../schemas/external/object.ts";
import { numberAt, textAt } from "../base/json.ts";

/** All our hooks on one node share its lease. */
export const LEASE_HOLDER = "kubebundle";
export const LEASE_SECONDS = 600;
const LONGEST_SECONDS = 3600;

/** Who holds a node's lease now, and until when. An administrator's never ends. */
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
