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
  const advance = (ms = 0) => vi.advanceTimersByTimeAsync(ms);
  return { queue, started, advance, finish: (key) => (ends.get(key)(), advance()) };
}

it("never runs a key twice at once, and runs it once more however often it was added meanwhile", async () => {
  const { queue, started, advance, finish } = harness();
  for (let times = 0; times < 4; times++) queue.add("a/1");
  await advance();
  expect(started).toEqual(["a/1"]);
  await finish("a/1");
  await finish("a/1");
  expect(started).toEqual(["a/1", "a/1"]);
});

it("keeps the earliest time of a key", async () => {
  const { queue, started, advance, finish } = harness();
  for (const delayMs of [500, 100, 300]) queue.add("a/1", delayMs);
  await advance(99);
  expect(started).toEqual([]);
  await advance(1);
  await finish("a/1");
  await advance(1000);
  expect(started).toEqual(["a/1"]);
});

it("does not let many keys of a dead server delay another's", async () => {
  const { queue, started, advance } = harness({ workers: 4 });
  for (let index = 0; index < 50; index++) queue.add(`dead/${index}`);
  queue.add("alive/1");
  await advance();
  expect(started).toEqual(["dead/0", "dead/1", "alive/1"]);
});

it("takes the worker back from a run that hangs, up to maxInFlight", async () => {
  const { queue, started, advance } = harness({ maxInFlight: 5 });
  for (let index = 0; index < 10; index++) queue.add(`cluster${index}/1`);
  await advance(999);
  expect(started).toHaveLength(2);
  await advance(1);
  expect(started).toHaveLength(4);
  await advance(10_000);
  expect(started).toHaveLength(5);
});

it("waits for longer than a timer can count", async () => {
  const { queue, started, advance } = harness();
  queue.add("a/1", 2 ** 32);
  await advance(60_000);
  expect(started).toEqual([]);
});

it("doubles the delay after each error, and counts polls apart from errors", async () => {
  const { queue, started, advance, finish } = harness();
  const isDueWithin = async (ms) => {
    const before = started.length;
    await advance(ms);
    const hasStarted = started.length > before;
    await advance(60_000);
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
