import { expect, it } from "vitest";
import { checkAuditLog, exceedsBudget } from "../../../scripts/chaos/rules.ts";

const RELEASES = ["good", "good", "broken", "forged"].map((quality, number) => ({
  number,
  quality,
  hasExtra: number === 0,
}));
const check = (...lines) =>
  checkAuditLog(
    lines
      .map((line) => line.split(" "))
      .map(([verb, name]) => ({ verb, objectRef: { name }, user: { username: "controller" } })),
    RELEASES,
    new Map(),
  );

it("accepts the prunes of a healthy release, and no other deletion", () => {
  expect(check("patch only-1", "delete only-0", "delete extra")).toBe(2);
  for (const name of ["only-0", "extra", "agent", "bystander"])
    expect(() => check(`delete ${name}`)).toThrow("was deleted");
  expect(() => check("patch only-2", "delete only-1")).toThrow("not healthy");
  expect(() => check("patch only-3")).toThrow("forged");
});

it("counts an update against the budget until it has been healthy", () => {
  const deployment = (healthy) => ({
    metadata: {},
    spec: { revision: "r" },
    status: {
      history: [{ revision: "r", healthy }],
      conditions: [{ type: "Ready", status: healthy ? "True" : "False" }],
    },
  });
  const exceeds = (moved, other) => exceedsBudget(deployment(moved), [deployment(other)], 1);
  expect([exceeds(true, true), exceeds(true, false), exceeds(false, false)]).toEqual([false, true, false]);
});
