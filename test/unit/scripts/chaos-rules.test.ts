import { expect, it } from "vitest";
import { exceedsBudget, judgeWrites } from "../../../scripts/chaos/rules.ts";

const RELEASES = ["good", "good", "broken", "forged"].map((nature, number) => ({
  number,
  nature,
  hasExtra: number === 0,
}));
const judge = (...lines) =>
  judgeWrites(
    lines
      .map((line) => line.split(" "))
      .map(([verb, name]) => ({ verb, objectRef: { name }, user: { username: "controller" } })),
    RELEASES,
    new Map(),
  );

it("lets the prunes of a healthy release pass, and no other deletion", () => {
  expect(judge("patch only-1", "delete only-0", "delete extra")).toBe(2);
  for (const name of ["only-0", "extra", "agent", "bystander"])
    expect(() => judge(`delete ${name}`)).toThrow("was deleted");
  expect(() => judge("patch only-2", "delete only-1")).toThrow("not healthy");
  expect(() => judge("patch only-3")).toThrow("forged");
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
