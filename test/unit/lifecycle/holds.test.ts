import { expect, it } from "vitest";
import { ResponseCache } from "../../../controller/lifecycle/response-cache.ts";
import { nextHoldRecord } from "../../../src/lifecycle/holds.ts";
import { hooksOf, planMachine } from "../../../src/lifecycle/machine-hooks.ts";

const POLICY = { timeout: "1m", onTimeout: "Proceed" };
const HOUR = 3_600_000;

it("starts a hold's clock when its turn comes, and again for each step of an upgrade", () => {
  const hold = { hook: "a", subject: "b" };
  const queued = nextHoldRecord(
    nextHoldRecord(undefined, { ...hold, isQueued: true }, POLICY, 0),
    { ...hold, isQueued: true },
    POLICY,
    HOUR,
  );
  const running = nextHoldRecord(queued, hold, POLICY, HOUR);
  const over = nextHoldRecord(running, hold, POLICY, 2 * HOUR);
  const next = nextHoldRecord(over, { ...hold, step: "v1.35.0" }, POLICY, 2 * HOUR);
  expect([queued, running, over, next].map(({ isOver }) => isOver)).toEqual([
    undefined,
    undefined,
    true,
    undefined,
  ]);
});

it("breaks a cycle of hooks at one of its members", () => {
  const hooks = Object.entries({ follower: "b", a: "b", b: "a" }).flatMap(([name, after]) =>
    hooksOf({
      metadata: { name },
      spec: {},
      status: { machineHooks: [{ name, point: "pre-drain", after: [after] }] },
    }),
  );
  const annotations = Object.fromEntries(hooks.map(({ key }) => [key, ""]));
  const machine = {
    metadata: { deletionTimestamp: "now", annotations },
    status: { nodeRef: { name: "node" } },
  };
  expect(planMachine(machine, hooks, [], false).due.map(({ after }) => after)).toEqual(["b", undefined, "a"]);
});

it("gives a late decision to the next call, and only to that", async () => {
  const decisions = new ResponseCache(1);
  let finish;
  const slow = new Promise((resolve) => (finish = resolve));
  expect(await decisions.answer("a", () => slow)).toBe("kubebundle is still checking");
  finish(undefined);
  await new Promise(setImmediate);
  const held = async () => "held";
  expect([await decisions.answer("a", held), await decisions.answer("a", held)]).toEqual([undefined, "held"]);
});
