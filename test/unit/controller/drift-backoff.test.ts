import { expect, it } from "vitest";
import { DriftBackoff } from "../../../controller/deployment/provisioners/native/drift-backoff.ts";

it("doubles the delay with each repeated repair of one object, and forgets old repairs", () => {
  const backoff = new DriftBackoff();
  const idOf = (name) => ({ kind: "ConfigMap", namespace: "a", name });
  const repair = (name) => {
    backoff.note([{ action: "repaired", id: idOf(name) }], 0);
    return backoff.pauseMs(idOf(name), 0);
  };
  expect([..."abcdefaaaaaa"].map(repair)).toEqual([0, 0, 0, 0, 0, 0, 0, 0, 0, 2000, 4000, 8000]);
  expect([backoff.pauseMs(idOf("b"), 0), backoff.pauseMs(idOf("a"), 3_600_000)]).toEqual([0, 0]);
});
