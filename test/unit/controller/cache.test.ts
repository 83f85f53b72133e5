import { expect, it } from "vitest";
import { Cache } from "../../../controller/runtime/cache.ts";

const byTeam = ({ metadata }) => metadata.labels.team;
const object = (name, team, resourceVersion) => ({
  metadata: { name, uid: name, resourceVersion, labels: { team } },
});

it("keeps an index current through changes, deletions and a new list", () => {
  const cache = new Cache();
  const members = (team) => cache.byIndex(byTeam, team).map(({ metadata }) => metadata.name);
  cache.replaceAll([object("a", "red", "1"), object("b", "red", "2"), object("c", undefined, "3")]);
  expect(members("red")).toEqual(["a", "b"]);

  const changed = [];
  cache.onIndexChange(byTeam, (team) => changed.push({ team, members: members(team) }));
  changed.length = 0;
  cache.update(object("a", "blue", "4"));
  expect(changed).toEqual([
    { team: "red", members: ["b"] },
    { team: "blue", members: ["a"] },
  ]);

  cache.remove("/b");
  cache.replaceAll([object("c", "blue", "5")]);
  expect({ red: members("red"), blue: members("blue") }).toEqual({ red: [], blue: ["c"] });
});
