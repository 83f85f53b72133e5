import { describeWait, type Synced } from "../../src/apply/sync.ts";
import type { Progress } from "../runtime/reconciler.ts";

const HEALTH_RECHECK_MS = 5000;

export function waitingFor(synced: Synced): Progress {
  return {
    kind: "waiting",
    reason: "Progressing",
    message: `waiting for ${describeWait(synced)}`,
    recheckMs: HEALTH_RECHECK_MS,
  };
}
