import { expect, it } from "vitest";
import { Fights } from "../../controller/deployment/fights.ts";

it("pauses longer with each round of a fight over one object, and forgets it in time", () => {
  const fights = new Fights();
  const repair = (name) => {
    fights.note([{ action: "repaired", id: { kind: "ConfigMap", namespace: "a", name } }], 0);
    return fights.pauseMs(0);
  };
  expect([..."abcdefaaaaaa"].map(repair)).toEqual([0, 0, 0, 0, 0, 0, 0, 0, 0, 2000, 4000, 8000]);
  expect(fights.pauseMs(3_600_000)).toBe(0);
});
