import type { RolloutRecord, Stage } from "../../../schemas/api/bundle-set.ts";
import { durationMs } from "../../../schemas/api/duration.ts";
import type { ClusterState } from "./assignment.ts";

export type SoakState =
  { isOver: true } | { isOver: false; sinceMs: number; untilMs: number | undefined; message: string };

/** Differs for each rollout and for each new try, so that restarts which were counted before count no longer. */
function soakId({ target = "", rollout = 0, retries = 0 }: RolloutRecord): string {
  return `${target}.${rollout}.${retries}`;
}

function endOf(stage: Stage, sinceMs: number): string {
  return new Date(sinceMs + durationMs(stage.soak ?? "")).toISOString();
}

/** The soak annotation for a deployment that has the release in this stage. Once the time is up, it asks for a last check. */
export function soakRequest(stage: Stage, record: RolloutRecord, nowMs: number): string | undefined {
  if (!stage.soak || record.failure || record.passed?.includes(stage.name)) return undefined;
  const until = record.soak?.stage === stage.name ? endOf(stage, Date.parse(record.soak.since)) : undefined;
  return until && Date.parse(until) <= nowMs ? `${soakId(record)}@${until}` : soakId(record);
}

/**
 * For a stage whose clusters are all healthy. Time alone passes no soak: a Ready condition may be older than a restart
 * of the controller, so each deployment must confirm with a reading that it took after the end.
 */
export function soakState(
  stage: Stage,
  members: ClusterState[],
  record: RolloutRecord,
  nowMs: number,
): SoakState {
  if (!stage.soak) return { isOver: true };
  const reports = members.map(({ name, deployment: { soak, externalProvisioner } }) => ({
    name,
    externalProvisioner,
    soak: soak?.id === soakId(record) ? soak : undefined,
  }));
  const sinceMs = reports.reduce(
    (latest, { soak }) => Math.max(latest, soak?.healthySince ? Date.parse(soak.healthySince) : 0),
    record.soak?.stage === stage.name ? Date.parse(record.soak.since) : nowMs,
  );
  const until = endOf(stage, sinceMs);
  const [note = ""] = reports.flatMap(({ name, externalProvisioner, soak }) => {
    const text = externalProvisioner
      ? `restarts could not be checked, since the provisioner ${externalProvisioner} applies it`
      : soak?.message;
    return text ? [`; ${name}: ${text}`] : [];
  });
  if (Date.parse(until) > nowMs)
    return { isOver: false, sinceMs, untilMs: Date.parse(until), message: `soaking until ${until}${note}` };
  const unchecked = reports.find(
    (report) => !report.externalProvisioner && report.soak?.checkedUntil !== until,
  );
  if (!unchecked) return { isOver: true };
  const message = `soaking until ${until}, and waiting for a last health check in ${unchecked.name}${note}`;
  return { isOver: false, sinceMs, untilMs: undefined, message };
}
