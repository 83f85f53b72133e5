import { expect, it, vi } from "vitest";
import { runShardFailover } from "../../../controller/sharding/failover.ts";
import { SET_LABEL } from "../../../schemas/api/annotations.ts";
import { isShardInUse, shardAction, shardFor } from "../../../src/fleet/sharding.ts";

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
  [undefined, undefined, true, ["reconcile", "none", "none"]],
  ["a", undefined, false, ["none", "claim", "none"]],
  ["a", undefined, true, ["unclaim", "await", "none"]],
  ["b", "a", true, ["none", "unclaim", "await"]],
  ["b", "", true, ["none", "none", "claim"]],
  [undefined, "a", true, ["await", "unclaim", "none"]],
])("labelled %j and held by %j, with a finalizer: %j", (label, holder, hasFinalizer, actions) => {
  const metadata = {
    labels: { "kubebundle.dev/shard": label },
    annotations: { "kubebundle.dev/held-by": holder },
    finalizers: hasFinalizer ? ["kubebundle.dev/finalizer"] : [],
  };
  expect(["default", "a", "b"].map((own) => shardAction({ metadata }, own))).toEqual(actions);
});

it("treats a shard as removed only if neither the list nor a label names it", () => {
  const labelled = [undefined, { "kubebundle.dev/shard": "edge" }];
  expect(["a", "edge", "b"].map((shard) => isShardInUse(shard, ["a"], labelled))).toEqual([
    true,
    true,
    false,
  ]);
});

it.each([
  ["its Cluster", "kept"],
  ["its set's template", "kept"],
  ["nothing", "moved"],
])("a deployment that is being deleted on a dead shard that %s names is %s", async (namer, fate) => {
  const onEdge = { "kubebundle.dev/shard": "edge" };
  const labelsOf = (name) => ({ metadata: { labels: name === namer ? onEdge : {} } });
  const deployment = {
    metadata: {
      deletionTimestamp: "2026-01-01T00:00:00Z",
      labels: { ...onEdge, [SET_LABEL]: "cni" },
      annotations: { "kubebundle.dev/held-by": "" },
    },
    spec: { target: { cluster: { name: "c" } } },
  };
  const end = new AbortController();
  const patch = vi.fn();
  await runShardFailover({
    api: { signal: end.signal, patch },
    deployments: new Map([["d", deployment]]),
    sets: { get: () => ({ spec: { template: labelsOf("its set's template") } }) },
    clusters: { find: async () => labelsOf("its Cluster") },
    // Run a single check, in which the Lease has been lost for long enough.
    leases: { isLost: async () => (end.abort(), true), leaseMs: -1, gapMs: 0 },
    shards: [],
    log: { warn: ({ error }) => expect.unreachable(error) },
  });
  expect(patch.mock.calls.map(([, , { metadata }]) => metadata.labels)).toEqual(
    fate === "kept" ? [] : [{ "kubebundle.dev/shard": null }],
  );
});
