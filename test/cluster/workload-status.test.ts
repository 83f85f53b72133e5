import { expect, it } from "vitest";
import { until } from "../bed/until.ts";
import { finalStatusOf, NEVER_READY } from "../bed/workload-status.ts";
import { useBed } from "../support/files.ts";
import { busybox, SLEEP, useRealCluster } from "../support/real-cluster.ts";

const bed = useBed();
const real = useRealCluster(bed);

/** Revisions are hashes, so only whether they are equal is compared. Kubernetes leaves out a count of 0. */
function comparable(status, fields) {
  const conditions = status.conditions
    ?.map(({ type, status, reason }) => `${type}=${status} ${reason}`)
    .sort();
  const counts = fields
    .filter((field) => !/Revision$|conditions/.test(field))
    .map((field) => [field, status[field] ?? 0]);
  return {
    ...Object.fromEntries(counts),
    conditions,
    isUpdating: status.currentRevision !== status.updateRevision,
  };
}

const CASES = ["Deployment", "DaemonSet", "StatefulSet"].flatMap((kind) => [
  [kind, ["first", NEVER_READY, "first"]],
  [kind, [NEVER_READY, "first", "second"]],
]);

it.concurrent.each(CASES)(
  "the status that the other tests write for a %s through %j is the real one",
  async (kind, steps) => {
    const namespace = await real.workloadNamespace();
    const [node] = (
      await real.management.kubectl(["get", "nodes", "-o", "jsonpath={.items[*].metadata.name}"])
    ).split(" ");
    let status;
    for (const step of steps) {
      const readinessProbe = {
        exec: { command: [step === NEVER_READY ? "false" : "true", step] },
        periodSeconds: 1,
      };
      const spec = kind === "DaemonSet" ? {} : { replicas: 2 };
      const object = busybox(kind, "app", SLEEP, { namespace, spec, container: { readinessProbe } });
      object.spec.template.spec.nodeName = node;
      const applied = await real.management.apply(object);
      status = finalStatusOf({ ...applied, status }, { nodes: 1, isNewTemplate: true });
      await until(`${kind} to come to rest at ${step}`, async () => {
        const live = await real.management.get("apps/v1", kind, "app", namespace);
        expect(comparable(live.status, Object.keys(status))).toEqual(comparable(status, Object.keys(status)));
        return true;
      });
    }
  },
);
