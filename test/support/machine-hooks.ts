import { listAll } from "../../src/kube/watch.ts";
import { until } from "../bed/until.ts";
import { job } from "./objects.ts";

export function hookJob(name, point, more = {}) {
  return job(
    name,
    { ttlSecondsAfterFinished: 0 },
    { annotations: { "kubebundle.dev/hook": point, ...more } },
  );
}

export async function jobsIn(fleet, cluster) {
  const type = await fleet.workload.typeOf({ apiVersion: "batch/v1", kind: "Job" });
  return (await listAll(fleet.workload.api, { type, namespace: cluster.name })).objects;
}

/** Waits for a Job whose name starts with `name`. */
export function jobOf(fleet, cluster, name) {
  return until(`the Job ${name}`, async () =>
    (await jobsIn(fleet, cluster)).find(({ metadata }) => metadata.name.startsWith(name)),
  );
}

/** Plays the Job controller. */
export function endJob(fleet, live, isSuccess = true) {
  const now = new Date().toISOString();
  const conditions = (isSuccess ? ["SuccessCriteriaMet", "Complete"] : ["FailureTarget", "Failed"]).map(
    (type) => ({ type, status: "True" }),
  );
  return fleet.setStatus(live, { startTime: now, conditions, ...(isSuccess && { completionTime: now }) });
}

/**
 * Returns controller flags for a new namespace of node leases. A controller releases every lease of ours that none of
 * its Machines needs, so only one test file may use the default namespace of the shared workload cluster.
 */
export async function ownLeaseNamespace(fleet) {
  return ["--node-lease-namespace", await fleet.workloadNamespace()];
}
