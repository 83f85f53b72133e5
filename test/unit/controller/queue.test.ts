import { afterEach, beforeEach, expect, it, vi } from "vitest";
import { WorkQueue } from "../../../controller/runtime/queue.ts";

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

/** Keys are `group/name`. A run lasts until `finish` is called for it. */
function harness(options = {}) {
  const started = [];
  const ends = new Map();
  const queue = new WorkQueue({
    run: (key) => new Promise((resolve) => started.push(key) && ends.set(key, resolve)),
    groupOf: (key) => key.split("/")[0],
    ...{ workers: 2, workersPerGroup: 2, slowAfterMs: 1000, maxInFlight: 100, ...options },
  });
  const ctx = (ms = 0) => vi.advanceTimersByTimeAsync(ms);
  return { queue, started, pass: ctx, finish: (key) => (ends.get(key)(), ctx()) };
}

it("never runs a key twice at once, and runs it once more however often it was added meanwhile", async () => {
  const { queue, started, pass: ctx, finish } = harness();
  for (let times = 0; times < 4; times++) queue.add("a/1");
  await ctx();
  expect(started).toEqual(["a/1"]);
  await finish("a/1");
  await finish("a/1");
  expect(started).toEqual(["a/1", "a/1"]);
});

it("keeps the earliest time of a key", async () => {
  const { queue, started, pass: ctx, finish } = harness();
  for (const delayMs of [500, 100, 300]) queue.add("a/1", delayMs);
  await ctx(99);
  expect(started).toEqual([]);
  await ctx(1);
  await finish("a/1");
  await ctx(1000);
  expect(started).toEqual(["a/1"]);
});

it("does not let many keys of a dead server delay another's", async () => {
  const { queue, started, pass: ctx } = harness({ workers: 4 });
  for (let index = 0; index < 50; index++) queue.add(`dead/${index}`);
  queue.add("alive/1");
  await ctx();
  expect(started).toEqual(["dead/0", "dead/1", "alive/1"]);
});

it("takes the worker back from a run that hangs, up to the ceiling", async () => {
  const { queue, started, pass: ctx } = harness({ maxInFlight: 5 });
  for (let index = 0; index < 10; index++) queue.add(`cluster${index}/1`);
  await ctx(999);
  expect(started).toHaveLength(2);
  await ctx(1);
  expect(started).toHaveLength(4);
  await ctx(10_000);
  expect(started).toHaveLength(5);
});

it("waits for longer than a timer can count", async () => {
  const { queue, started, pass: ctx } = harness();
  queue.add("a/1", 2 ** 32);
  await ctx(60_000);
  expect(started).toEqual([]);
});

it("doubles the delay after each error, and counts polls apart from errors", async () => {
  const { queue, started, pass: ctx, finish } = harness();
  const isDueWithin = async (ms) => {
    const before = started.length;
    await ctx(ms);
    const hasStarted = started.length > before;
    await ctx(60_000);
    await finish("a/1");
    return hasStarted;
  };
  const afterErrors = [];
  for (let errors = 0; errors < 6; errors++) {
    queue.retry("a/1", 60_000);
    afterErrors.push(await isDueWithin(500));
  }
  queue.poll("a/1", 60_000);
  expect({ first: afterErrors[0], last: afterErrors[5], poll: await isDueWithin(500) }).toEqual({
    first: true,
    last: false,
    poll: true,
  });
  expect(queue.isRetrying("a/1")).toBe(false);
});
