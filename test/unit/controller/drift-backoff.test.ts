import { expect, it } from "vitest";
import { DriftBackoff } from "../../../controller/deployment/provisioners/native/drift-backoff.ts";

it("pauses longer with each round of a fight over one object, and forgets it in time", () => {
  const fights = new DriftBackoff();
  const idOf = (name) => ({ kind: "ConfigMap", namespace: "a", name });
  const repair = (name) => {
    fights.note([{ action: "repaired", id: idOf(name) }], 0);
    return fights.pauseMs(idOf(name), 0);
  };
  expect([..."abcdefaaaaaa"].map(repair)).toEqual([0, 0, 0, 0, 0, 0, 0, 0, 0, 2000, 4000, 8000]);
  expect([fights.pauseMs(idOf("b"), 0), fights.pauseMs(idOf("a"), 3_600_000)]).toEqual([0, 0]);
});
