import type { RolloutRecord, Stage } from "../../../schemas/api/bundle-set.ts";
import { durationMs } from "../../../schemas/api/duration.ts";
import type { ClusterState } from "./assignment.ts";

export type SoakState =
  { isOver: true } | { isOver: false; sinceMs: number; untilMs: number | undefined; message: string };

/**
 * Identifies a soak. The id differs for each rollout and each retry, so that pod restarts from a previous soak do
 * not count.
 */
function soakId({ target = "", rollout = 0, retries = 0 }: RolloutRecord): string {
  return `${target}.${rollout}.${retries}`;
}

function soakEnd(stage: Stage, sinceMs: number): string {
  return new Date(sinceMs + durationMs(stage.soak ?? "")).toISOString();
}

/**
 * Returns the soak annotation for a deployment that has the target release in this stage. After the soak time has
 * ended, the annotation includes the end time, which asks the deployment for a final health check.
 */
export function soakRequest(stage: Stage, record: RolloutRecord, nowMs: number): string | undefined {
  if (!stage.soak || record.failure || record.passed?.includes(stage.name)) return undefined;
  const until = record.soak?.stage === stage.name ? soakEnd(stage, Date.parse(record.soak.since)) : undefined;
  return until && Date.parse(until) <= nowMs ? `${soakId(record)}@${until}` : soakId(record);
}

/**
 * Returns the state of a stage's soak. All of `clusters` must be healthy. The soak is not over just because its
 * time has passed, since a Ready condition may be older than a restart of the controller. Each deployment must also
 * confirm its health with a check after the end time.
 */
export function soakState(
  stage: Stage,
  clusters: ClusterState[],
  record: RolloutRecord,
  nowMs: number,
): SoakState {
  if (!stage.soak) return { isOver: true };
  const reports = clusters.map(({ name, deployment: { soak, externalProvisioner } }) => ({
    name,
    externalProvisioner,
    soak: soak?.id === soakId(record) ? soak : undefined,
  }));
  // The soak starts again from the latest time at which a deployment became healthy.
  const sinceMs = reports.reduce(
    (latest, { soak }) => Math.max(latest, soak?.healthySince ? Date.parse(soak.healthySince) : 0),
    record.soak?.stage === stage.name ? Date.parse(record.soak.since) : nowMs,
  );
  const until = soakEnd(stage, sinceMs);
  const [note = ""] = reports.flatMap(({ name, externalProvisioner, soak }) => {
    const text = externalProvisioner
      ? `restarts could not be checked, because the provisioner ${externalProvisioner} applies the deployment`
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
