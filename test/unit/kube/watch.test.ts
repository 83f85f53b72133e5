import { expect, it, onTestFinished, vi } from "vitest";
import { sleep } from "../../../src/base/concurrency.ts";
import { CONFIG_MAP } from "../../../src/kube/resource-types.ts";
import { listAndWatch } from "../../../src/kube/watch.ts";

vi.mock("../../../src/base/concurrency.ts", async (original) => ({
  ...(await original()),
  sleep: vi.fn(() => Promise.resolve()),
}));

/** Returns the backoff after each attempt. Each attempt advances a fake clock and then fails at one stage. */
async function pausesAfter(attempts) {
  let nowMs = 0;
  vi.spyOn(Date, "now").mockImplementation(() => nowMs);
  vi.spyOn(Math, "random").mockReturnValue(0);
  onTestFinished(() => vi.restoreAllMocks());
  sleep.mockClear();
  const end = new AbortController();
  const left = [...attempts];
  const reach = async (stage) => {
    if (left.length === 0) end.abort();
    end.signal.throwIfAborted();
    if (left[0].stage !== stage) return;
    nowMs += left.shift().afterMs;
    throw new Error("cut");
  };
  const api = {
    signal: end.signal,
    server: new URL("https://127.0.0.1"),
    send: () => reach("list").then(() => ({ items: [], metadata: { resourceVersion: "1" } })),
    open: () =>
      reach("open").then(() => ({ body: { [Symbol.asyncIterator]: () => ({ next: () => reach("read") }) } })),
  };
  await listAndWatch(api, { type: CONFIG_MAP }, { onList: vi.fn(), onChange: vi.fn(), onError: vi.fn() });
  return sleep.mock.calls.map(([ms]) => ms);
}

const refused = { stage: "list", afterMs: 0 };

it("reconnects quickly after a watch that lasted, though it ended in an error", async () => {
  const lasting = { stage: "read", afterMs: 20_000 };
  expect(await pausesAfter([refused, refused, refused, lasting, lasting, refused])).toEqual([
    100, 200, 400, 100, 100, 200,
  ]);
});

it.each([
  ["lists time out", { stage: "list", afterMs: 30_000 }],
  ["watches never open", { stage: "open", afterMs: 30_000 }],
  ["watches are soon cut", { stage: "read", afterMs: 2000 }],
])("keeps backing off while %s", async (_name, attempt) => {
  expect(await pausesAfter(Array(9).fill(attempt))).toEqual([
    100, 200, 400, 800, 1600, 3200, 6400, 10_000, 10_000,
  ]);
});
