import { expect, it } from "vitest";
import { healthOf } from "../../../src/apply/health/rules.ts";

const VERSIONS = {
  Job: "batch/v1",
  Pod: "v1",
  PersistentVolumeClaim: "v1",
  ConfigMap: "v1",
  APIService: "apiregistration.k8s.io/v1",
  Widget: "x.example/v1",
};
const condition = (type, status, reason) => ({ conditions: [{ type, status, reason }] });
const pods = {
  observedGeneration: 2,
  replicas: 2,
  updatedReplicas: 2,
  readyReplicas: 2,
  availableReplicas: 2,
};
const daemons = (desired, ready, updated = desired) => ({
  observedGeneration: 2,
  desiredNumberScheduled: desired,
  currentNumberScheduled: desired,
  updatedNumberScheduled: updated,
  numberReady: ready,
  numberAvailable: ready,
});

it.each([
  ["ConfigMap", undefined, "current"],
  ["Deployment", pods, "current"],
  ["Deployment", {}, "progressing"],
  ["Deployment", { ...pods, observedGeneration: 1 }, "progressing"],
  ["Deployment", { ...pods, replicas: 3 }, "progressing"],
  ["Deployment", { ...pods, availableReplicas: 1 }, "progressing"],
  ["Deployment", { ...pods, ...condition("Progressing", "False", "ProgressDeadlineExceeded") }, "failed"],
  ["DaemonSet", daemons(3, 3), "current"],
  ["DaemonSet", daemons(0, 0), "current"],
  ["DaemonSet", { desiredNumberScheduled: 0 }, "progressing"],
  ["DaemonSet", daemons(3, 2), "progressing"],
  ["DaemonSet", daemons(3, 3, 2), "progressing"],
  ["StatefulSet", pods, "current"],
  ["StatefulSet", { ...pods, currentRevision: "a", updateRevision: "b" }, "progressing"],
  ["Job", { startTime: "2020-01-01T00:00:00Z" }, "progressing"],
  ["Job", condition("Complete", "True"), "current"],
  ["Job", condition("Failed", "True"), "failed"],
  ["Pod", { phase: "Failed" }, "failed"],
  [
    "Pod",
    { phase: "Running", containerStatuses: [{ state: { waiting: { reason: "CrashLoopBackOff" } } }] },
    "failed",
  ],
  ["Pod", { phase: "Running", ...condition("Ready", "True") }, "current"],
  ["PersistentVolumeClaim", { phase: "Pending" }, "progressing"],
  ["APIService", condition("Available", "False"), "progressing"],
  ["Widget", {}, "current"],
  ["Widget", condition("Ready", "False"), "progressing"],
  ["Widget", condition("Stalled", "True"), "failed"],
  ["Widget", { conditions: [{ type: "Ready", status: "True", observedGeneration: 1 }] }, "progressing"],
])("a %s with the status %j is %s", (kind, status, state) => {
  const live = {
    apiVersion: VERSIONS[kind] ?? "apps/v1",
    kind,
    metadata: { name: "a", generation: 2 },
    spec: { replicas: 2 },
    status,
  };
  expect(healthOf(live).state).toBe(state);
});
