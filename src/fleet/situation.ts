import type { BundleSetSpec, RolloutRecord } from "../../schemas/bundle-set.ts";
import type { Reason } from "../../schemas/reasons.ts";
import type { PendingApproval } from "../../schemas/resource.ts";
import type { Member, Releases } from "./assignment.ts";

export interface Situation {
  spec: BundleSetSpec;
  members: Member[];
  releases: Releases;
  record: RolloutRecord;
  approvals: string[];
  nowMs: number;
  /** Why no cluster may be updated now. First installs, switches of version and rollbacks go on. */
  halt?: Wait | undefined;
}

/** Why the rollout stands where it does. */
export interface Wait {
  reason: Reason;
  message: string;
  approval?: PendingApproval;
  untilMs?: number | undefined;
}
