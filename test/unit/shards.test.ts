import { expect, it } from "vitest";
import { isShardInUse, shardFor, turnOf } from "../../src/fleet/shards.ts";

it("spreads clusters evenly, and a new shard takes only its own share", () => {
  const clusters = Array.from({ length: 900 }, (_, index) => ({
    metadata: { namespace: "fleet", name: `c${index}` },
  }));
  const moved = clusters
    .map((cluster) => [shardFor(cluster, ["a", "b"]), shardFor(cluster, ["c", "b", "a"])])
    .filter(([before, after]) => before !== after);
  expect(new Set(moved.map(([, after]) => after))).toEqual(new Set(["c"]));
  expect(Math.abs(moved.length - 300)).toBeLessThan(45);
});

it.each([
  [undefined, undefined, true, ["work", "none", "none"]],
  ["a", undefined, false, ["none", "claim", "none"]],
  ["a", undefined, true, ["release", "await", "none"]],
  ["b", "a", true, ["none", "release", "await"]],
  ["b", "", true, ["none", "none", "claim"]],
  [undefined, "a", true, ["await", "release", "none"]],
])("labelled %j and held by %j, with a finalizer: %j", (label, holder, isBegun, turns) => {
  const metadata = {
    labels: { "kubebundle.dev/shard": label },
    annotations: { "kubebundle.dev/held-by": holder },
    finalizers: isBegun ? ["kubebundle.dev/finalizer"] : [],
  };
  expect(["default", "a", "b"].map((own) => turnOf({ metadata }, own))).toEqual(turns);
});

it("takes a shard for removed only if neither the list nor a label names it", () => {
  const labelled = [undefined, { "kubebundle.dev/shard": "edge" }];
  expect(["a", "edge", "b"].map((shard) => isShardInUse(shard, ["a"], labelled))).toEqual([
    true,
    true,
    false,
  ]);
});
