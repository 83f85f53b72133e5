import { describe, expect, it } from "vitest";
import { ProgressDeadline } from "../../../src/apply/health/progress-deadline.ts";
import { remainingHealthWork } from "../../../src/apply/health/remaining.ts";

const TIMEOUT_S = 300;

function clock(saved) {
  const deadline = new ProgressDeadline(saved);
  const wait = (atS, left, more) =>
    deadline.onWaiting(
      { input: "v1", remaining: [left], wasReady: false, ...more },
      TIMEOUT_S * 1000,
      atS * 1000,
    );
  return { deadline, wait, healthy: (atS) => deadline.onHealthy(atS * 1000) };
}

describe("the timeout", () => {
  it("runs from the last time that less remained than ever before", () => {
    const { wait } = clock();
    const readings = [wait(0, 9), wait(290, 8), wait(580, 7), wait(700, 8), wait(879, 7), wait(880, 7)];
    expect(readings.map(({ hasTimedOut }) => hasTimedOut)).toEqual([false, false, false, false, false, true]);
  });

  it("counts more pods than ever before as progress, while nodes keep joining", () => {
    const { wait } = clock();
    const readings = [
      [0, 0],
      [290, 9],
      [580, 19],
      [880, 19],
    ].map(([atS, availablePods]) => wait(atS, 5, { availablePods }));
    expect(readings.map(({ hasTimedOut }) => hasTimedOut)).toEqual([false, false, false, true]);
  });

  it("starts again for other input", () => {
    const { wait } = clock();
    wait(0, 1);
    expect(wait(400, 1, { input: "v2" }).hasTimedOut).toBe(false);
  });

  it("survives a restart", () => {
    const { deadline, wait } = clock();
    wait(0, 1);
    expect(clock(deadline.toStatus()).wait(300, 1).hasTimedOut).toBe(true);
  });

  it("is only paused by a healthy moment", () => {
    const { wait, healthy } = clock();
    wait(0, 1, { wasReady: true });
    healthy(200);
    const relapse = wait(210, 1, { wasReady: true });
    expect(relapse).toEqual({ hasTimedOut: false, graceLeftMs: 0 });
    expect([wait(309, 1).hasTimedOut, wait(310, 1).hasTimedOut]).toEqual([false, true]);
  });

  it("is ended by a healthy minute", () => {
    const { wait, healthy } = clock();
    wait(0, 1, { wasReady: true });
    healthy(290);
    expect(wait(350, 1, { wasReady: true })).toEqual({ hasTimedOut: false, graceLeftMs: 30_000 });
  });
});

it("gives the grace period only to a deployment that was Ready, and adds short outages up", () => {
  expect(clock().wait(0, 1).graceLeftMs).toBe(0);
  const { wait, healthy } = clock();
  wait(0, 1, { wasReady: true });
  healthy(20);
  expect(wait(21, 1, { wasReady: true }).graceLeftMs).toBe(10_000);
});

it.each([
  // Each step is [pods, updated, ready].
  [
    "a rolling update",
    [
      [4, 1, 3],
      [4, 1, 4],
      [4, 2, 3],
      [4, 2, 4],
      [4, 3, 3],
      [4, 3, 4],
    ],
  ],
  [
    "Recreate",
    [
      [3, 0, 3],
      [0, 0, 0],
      [3, 3, 0],
      [3, 3, 1],
      [3, 3, 2],
    ],
  ],
])("counts every step of %s as progress", (_name, steps) => {
  const left = steps.map(([replicas, updatedReplicas, ready]) => {
    const status = {
      observedGeneration: 1,
      replicas,
      updatedReplicas,
      readyReplicas: ready,
      availableReplicas: ready,
    };
    const live = {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { generation: 1 },
      spec: { replicas: 3 },
      status,
    };
    return remainingHealthWork([live])[1];
  });
  expect(left).toEqual([...new Set(left)].sort((a, b) => b - a));
});
