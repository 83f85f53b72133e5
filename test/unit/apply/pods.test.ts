import { describe, expect, it } from "vitest";
import { failureIdsOf } from "../../../src/apply/health/prior-failures.ts";
import { toPodState } from "../../../src/apply/pods/pod-state.ts";
import { nextSoak } from "../../../src/apply/pods/soak.ts";
import { findStuckPod } from "../../../src/apply/pods/stuck-pods.ts";

const at = (minute) => new Date(minute * 60_000).toISOString();

describe("a soak that began at minute 100", () => {
  const pod = ({
    name = "a",
    node = "old",
    restarts = 0,
    restartedAt = 0,
    createdAt = 0,
    readyAt = createdAt,
  } = {}) =>
    toPodState({
      metadata: { namespace: "ns", name, uid: name, creationTimestamp: at(createdAt) },
      spec: { nodeName: node },
      status: {
        phase: "Running",
        conditions: [{ type: "Ready", status: "True", lastTransitionTime: at(readyAt) }],
        containerStatuses: [
          { name: "app", restartCount: restarts, state: { running: { startedAt: at(restartedAt) } } },
        ],
      },
    });
  const times = (joined, ready) => ({ joinedAtMs: joined * 60_000, readyAtMs: ready * 60_000 });
  const nodes = new Map(
    Object.entries({ old: times(0, 0), young: times(99, 99), late: times(99, 102), new: times(101, 101) }),
  );
  /** The first reading is at minute 100, and each further one five minutes later. */
  const after = (...readings) =>
    readings.reduce(
      ({ soak }, pods, index) => nextSoak(soak, { pods, nodes, nowMs: (100 + 5 * index) * 60_000 }),
      { soak: { id: "s", startTime: at(100) } },
    );

  it("counts no restart from before it", () => {
    const old = [pod({ restarts: 40, restartedAt: 50 })];
    expect(after(old, old)).toMatchObject({
      hasFailed: false,
      soak: { healthySince: at(50), message: undefined },
    });
  });

  it("starts again for one restart, and names the pod", () => {
    expect(after([pod({ restarts: 40 })], [pod({ restarts: 41, restartedAt: 103 })])).toMatchObject({
      hasFailed: false,
      soak: {
        healthySince: at(105),
        message: "the container app of the pod ns/a restarted 1 time during the soak",
      },
    });
  });

  it("fails for three restarts of one container, also if they all fall between two readings", () => {
    expect(after([pod()], [pod({ restarts: 3, restartedAt: 103 })]).hasFailed).toBe(true);
  });

  it("does not add up the restarts of different containers", () => {
    expect(
      after(
        [],
        ["a", "b"].map((name) => pod({ name, restarts: 2, restartedAt: 103 })),
      ).hasFailed,
    ).toBe(false);
  });

  it("excuses a node's first five minutes, and counts what comes after them", () => {
    const joining = [pod({ node: "new", restarts: 4, createdAt: 101, restartedAt: 103, readyAt: 104 })];
    expect(after([], joining)).toMatchObject({ hasFailed: false, soak: { healthySince: undefined } });
    expect(after([], joining, [pod({ node: "new", restarts: 5, restartedAt: 108 })])).toMatchObject({
      hasFailed: false,
      soak: { healthySince: at(110) },
    });
  });

  it("does not excuse a young node on which the release had already been healthy", () => {
    expect(after([], [pod({ node: "young", restarts: 3, restartedAt: 101 })]).hasFailed).toBe(true);
  });

  it("starts again for a pod that was not ready between two readings, but not for a quick replacement", () => {
    expect(after([pod()], [pod({ readyAt: 103 })]).soak.healthySince).toBe(at(103));
    expect(after([pod()], [pod({ createdAt: 103, readyAt: 103.2 })]).soak.healthySince).toBeUndefined();
  });

  it("excuses a node that had joined before it, but was not Ready yet", () => {
    expect(after([], [pod({ node: "late", restarts: 3, restartedAt: 101 })]).hasFailed).toBe(false);
  });

  it("starts again for a pod that was replaced while nobody watched", () => {
    const reading = { pods: [pod({ createdAt: 159 })], nodes, wasUnwatched: true, nowMs: 161 * 60_000 };
    expect(nextSoak(after([pod()]).soak, reading).soak.healthySince).toBe(at(159));
  });

  it("keeps its record small among a thousand pods with old restarts, and blames none for those", () => {
    const fleet = (last) => [
      ...Array.from({ length: 1000 }, (_, index) => pod({ name: `p${index}`, restarts: 9 })),
      last,
    ];
    const { soak, hasFailed } = after(
      fleet(pod({ restarts: 9 })),
      fleet(pod({ restarts: 10, restartedAt: 103 })),
    );
    expect({ hasFailed, size: soak.containers.length, since: soak.healthySince }).toEqual({
      hasFailed: false,
      size: 20,
      since: at(103),
    });
  });
});

describe("a StatefulSet's pod", () => {
  const find = ({ spec, status, others = [], ...own } = {}) => {
    const pod = ({ name = "db-1", revision = "bad", isReady = false, metadata } = {}) =>
      toPodState({
        metadata: {
          name,
          labels: { "controller-revision-hash": revision },
          ownerReferences: [{ uid: "db" }],
          ...metadata,
        },
        status: { conditions: [{ type: "Ready", status: isReady ? "True" : "False" }] },
      });
    const statefulSet = {
      metadata: { uid: "db", generation: 3 },
      spec: { updateStrategy: { type: "RollingUpdate" }, ...spec },
      status: { observedGeneration: 3, currentRevision: "old", updateRevision: "fix", ...status },
    };
    const stuck = findStuckPod(statefulSet, [pod(own), ...others.map(pod)]);
    return stuck && `${stuck.mayDelete ? "delete" : "name"} ${stuck.pod.metadata.name}`;
  };
  const partition = (number) => ({ type: "RollingUpdate", rollingUpdate: { partition: number } });

  it.each([
    ["of an abandoned revision", {}, "delete db-1"],
    ["with the highest ordinal goes first", { others: [{ name: "db-10" }] }, "delete db-10"],
    ["at the partition", { spec: { updateStrategy: partition(1) } }, "delete db-1"],
    ["below the partition", { spec: { updateStrategy: partition(2) } }, "name db-1"],
    [
      "below a partition that counts from the first ordinal",
      { spec: { updateStrategy: partition(1), ordinals: { start: 1 } } },
      "name db-1",
    ],
    ["under OnDelete", { spec: { updateStrategy: { type: "OnDelete" } } }, "name db-1"],
    ["of the current revision", { revision: "old" }, "name db-1"],
    ["of the update revision", { revision: "fix" }, undefined],
    ["that is ready", { isReady: true }, undefined],
    ["of another owner", { metadata: { ownerReferences: [] } }, undefined],
    [
      "while another is terminating",
      { others: [{ name: "db-2", metadata: { deletionTimestamp: at(0) } }] },
      undefined,
    ],
    ["while the revisions in the status are out of date", { status: { observedGeneration: 2 } }, undefined],
  ])("%s", (_name, given, expected) => expect(find(given)).toBe(expected));
});

describe("a Deployment's missed deadline", () => {
  const deployment = (revision, reason, minute) => ({
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { uid: "a", annotations: { "deployment.kubernetes.io/revision": revision } },
    status: { conditions: [{ type: "Progressing", reason, lastUpdateTime: at(minute) }] },
  });
  const missed = (revision, minute) => deployment(revision, "ProgressDeadlineExceeded", minute);

  it.each([
    ["that stays as it was", missed("2", 10), missed("2", 10), true],
    ["that outlives a rollback", missed("2", 10), missed("3", 10), true],
    ["of a rollout that was stuck already", deployment("2", "ReplicaSetUpdated", 0), missed("2", 10), true],
    ["of a new template", missed("2", 10), missed("3", 30), false],
  ])("%s", (_name, before, now, isPrior) => {
    const prior = failureIdsOf(before, new Map());
    expect(failureIdsOf(now, new Map()).some((id) => prior.includes(id))).toBe(isPrior);
  });
});
