import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { withOutcome } from "../../../controller/runtime/conditions.ts";
import { shortHash } from "../../../src/base/digest.ts";
import { belongsToDeletedCluster } from "../../../src/clusterapi/cluster.ts";
import { deploymentState } from "../../../src/fleet/deployment-state.ts";
import { Release } from "../../../src/fleet/release.ts";
import { isOutdated } from "../../../src/fleet/rollout/assignment.ts";
import { planRollout } from "../../../src/fleet/rollout/plan.ts";
import { nextOpeningMs } from "../../../src/fleet/rollout/windows.ts";
import { deploymentName, selects } from "../../../src/fleet/selection.ts";
import { debouncedVersion } from "../../../src/fleet/server-version.ts";
import { summarise } from "../../../src/fleet/set-status.ts";

const CANARY = { name: "canary", clusterSelector: { matchLabels: { canary: "yes" } } };
const deployment = (state, message = state) => ({ state, reason: state, message });

/** A fleet in memory. The first cluster is the canary. */
class Simulation {
  record = { version: 1 };
  approvals = [];
  nowMs = 0;
  #known = new Map();

  constructor(count, rollout) {
    this.spec = { bundles: [{ name: "a" }], rollout };
    this.clusterStates = Array.from({ length: count }, (_, index) => ({
      name: `c${index}`,
      labels: { canary: index ? "no" : "yes" },
      version: "v1.34.0",
      deployment: deployment("unknown"),
    }));
    this.first = this.ship("1");
    this.settle();
  }

  ship(revision, spec = {}) {
    const target = Release.of({ ...this.spec, ...spec }, [{ revision }, { revision: "other" }]);
    this.#known.set(target.id, target);
    this.releases = { target, find: (id) => this.#known.get(id) };
    return target.id;
  }

  step() {
    ({ record: this.record, clusterStates: this.clusterStates, wait: this.wait } = planRollout(this));
  }

  /**
   * Runs steps until nothing changes. Each cluster reports its state after an update. Returns each cluster's
   * revision.
   */
  settle(stateOf = () => "healthy") {
    for (let round = 0; round < 2 * this.clusterStates.length + 4; round++) {
      this.step();
      for (const cluster of this.clusterStates) {
        if (cluster.deployment.state === "unknown") cluster.deployment = deployment(stateOf(cluster));
        const [id, checkedUntil] = cluster.soakRequest?.split("@") ?? [];
        if (!this.isSilent) cluster.deployment.soak = id && { ...cluster.deployment.soak, id, checkedUntil };
      }
    }
    return this.clusterStates
      .map(({ assigned }) => this.releases.find(assigned?.release)?.document.bundles[0].revision)
      .join(" ");
  }
}

it("never exceeds maxUnavailable or updates other clusters before the canary, for any order of events", () => {
  const event = fc.record({
    at: fc.nat(7),
    what: fc.constantFrom("healthy", "healthy", "healthy", "progressing", "failed", "pause", "resume"),
  });
  fc.assert(
    fc.property(
      fc.integer({ min: 1, max: 3 }),
      fc.boolean(),
      fc.array(event, { maxLength: 120, size: "max" }),
      (maxUnavailable, rollback, events) => {
        const fleet = new Simulation(8, { maxUnavailable, rollback, stages: [CANARY] });
        const target = fleet.ship("2");
        let isCanaryProven = false;
        for (const { at, what } of events) {
          const cluster = fleet.clusterStates[at];
          const hasIt = cluster.assigned.release === target;
          if (what === "pause" || what === "resume") cluster.isPaused = what === "pause" && !hasIt;
          else if (cluster.deployment.state !== "healthy" && (hasIt || what === "healthy"))
            cluster.deployment = deployment(what);
          isCanaryProven ||= at === 0 && hasIt && cluster.deployment.state === "healthy";
          const before = fleet.clusterStates;
          fleet.step();
          const updated = fleet.clusterStates.filter(({ assigned }) => assigned.release === target);
          const started = fleet.clusterStates.filter(
            ({ assigned }, index) => assigned.release === target && before[index].assigned.release !== target,
          );
          expect(updated.filter((each) => each.deployment.state !== "healthy").length).toBeLessThanOrEqual(
            maxUnavailable,
          );
          expect(
            started.filter(
              ({ name, isPaused }) => isPaused || fleet.record.failure || (name !== "c0" && !isCanaryProven),
            ),
          ).toEqual([]);
        }
      },
    ),
    { seed: 6, numRuns: 150 },
  );
});

it("still reports a failed canary when the next release changes nothing for it", () => {
  const fleet = new Simulation(3, { stages: [CANARY] });
  fleet.ship("2");
  expect(fleet.settle(() => "failed")).toBe("2 1 1");
  fleet.ship("2", {
    overrides: [{ clusterSelector: { matchLabels: { canary: "no" } }, spec: { path: "other" } }],
  });
  expect([fleet.settle(), fleet.wait.reason]).toEqual(["2 1 1", "RolloutFailed"]);
});

it("goes back to the stable release with no approval and no soak", () => {
  const fleet = new Simulation(2, { stages: [{ ...CANARY, soak: "1h", approval: "Manual" }] });
  fleet.ship("2");
  fleet.settle();
  fleet.approvals = [fleet.wait.approval.id];
  expect(fleet.settle()).toBe("2 1");
  fleet.ship("1");
  expect([fleet.settle(), fleet.wait]).toEqual(["1 1", undefined]);
});

it("restarts a soak after a cluster was unhealthy, but not when a deployment has not reported yet", () => {
  const fleet = new Simulation(2, { stages: [{ ...CANARY, soak: "1h" }] });
  fleet.ship("2");
  fleet.settle();
  const through = (state, minutes) => {
    fleet.clusterStates[0].deployment = deployment(state);
    fleet.step();
    fleet.clusterStates[0].deployment = deployment("healthy");
    fleet.step();
    fleet.nowMs += minutes * 60_000;
    return fleet.settle();
  };
  expect([through("healthy", 50), through("progressing", 50), through("unknown", 11)]).toEqual([
    "2 1",
    "2 1",
    "2 2",
  ]);
});

describe("a soak", () => {
  const soaking = () => {
    const fleet = new Simulation(2, { stages: [{ ...CANARY, soak: "1h" }] });
    fleet.ship("2");
    fleet.settle();
    return fleet;
  };

  it("does not pass on time alone, but waits for a health check after its end", () => {
    const fleet = Object.assign(soaking(), { isSilent: true, nowMs: 2 * 3_600_000 });
    expect(fleet.settle()).toBe("2 1");
    expect(fleet.wait.message).toContain("waiting for a last health check in c0");
    fleet.isSilent = false;
    expect(fleet.settle()).toBe("2 2");
  });

  it("runs from the last restart that a deployment reports", () => {
    const fleet = Object.assign(soaking(), { nowMs: 61 * 60_000 });
    Object.assign(fleet.clusterStates[0].deployment.soak, {
      healthySince: "1970-01-01T00:50:00.000Z",
      message: "a pod restarted",
    });
    expect(fleet.settle()).toBe("2 1");
    expect(fleet.wait.message).toContain("soaking until 1970-01-01T01:50:00.000Z; c0: a pod restarted");
  });

  it("says that it cannot check another controller's restarts, and does not wait for that", () => {
    const fleet = Object.assign(soaking(), { isSilent: true });
    fleet.clusterStates[0].deployment.externalProvisioner = "kapp";
    fleet.settle();
    expect(fleet.wait.message).toContain("c0: restarts could not be checked");
    fleet.nowMs = 3_600_000;
    expect(fleet.settle()).toBe("2 2");
  });
});

describe("an approval covers one rollout", () => {
  const manual = (rollout) => new Simulation(1, { stages: [{ ...CANARY, approval: "Manual" }], ...rollout });
  const approve = (fleet, revision, stateOf) => {
    fleet.ship(revision);
    fleet.settle();
    fleet.approvals.push(fleet.wait.approval.id);
    return fleet.settle(stateOf);
  };

  it("when an earlier release is pushed again", () => {
    const fleet = manual();
    expect([approve(fleet, "B"), approve(fleet, "C")]).toEqual(["B", "C"]);
    fleet.ship("B");
    expect([fleet.settle(), fleet.wait?.reason]).toEqual(["C", "ApprovalRequired"]);
  });

  it("when a release failed, was reverted and comes back", () => {
    const fleet = manual({ rollback: true });
    approve(fleet, "B", ({ assigned }) => (assigned.previous ? "failed" : "healthy"));
    fleet.ship("1");
    fleet.settle();
    fleet.ship("B");
    expect([fleet.settle(), fleet.wait?.reason]).toEqual(["1", "ApprovalRequired"]);
  });

  it("and one given for a record without a rollout number stays valid", () => {
    const fleet = manual();
    const target = fleet.ship("B");
    fleet.record = { version: 1, target, stable: fleet.first };
    fleet.approvals = [shortHash(`start ${target} canary`)];
    expect(fleet.settle()).toBe("B");
  });
});

describe("two spellings of one release", () => {
  const release = (spec) => Release.of({ bundles: [{ name: "a" }], ...spec }, [{ revision: "1" }]);
  const defaults = {
    provisioner: "apply",
    mode: "Reconcile",
    prune: "AfterHealthy",
    interval: "10m",
    timeout: "5m",
  };
  const compare = (left, right) => ({
    isSameRelease: release(left).meansTheSameAs(release(right)),
    isSameForCluster:
      release(left).specFor("v1.34.0", {}).digest === release(right).specFor("v1.34.0", {}).digest,
  });
  const withSpec = (spec) => ({ template: { spec } });

  it.each([
    [{}, withSpec({ ...defaults, deletionPolicy: "Orphan" })],
    [{}, { template: { metadata: { labels: {} } } }],
    [{}, withSpec({ patches: [], createNamespace: false, driftDetection: "Watch", helm: { values: {} } })],
    [{}, withSpec({ interval: "600s" })],
    [{}, { overrides: [{ clusterSelector: {}, spec: { variables: [] } }] }],
    [
      withSpec({ dependsOn: [{ name: "b" }] }),
      withSpec({ dependsOn: [{ name: "b", until: "Ready", optional: false }] }),
    ],
  ])("%j and %j start no rollout", (left, right) => {
    expect(compare(left, right)).toEqual({ isSameRelease: true, isSameForCluster: true });
  });

  it.each([
    [{}, withSpec({ prune: "Never" })],
    [{}, withSpec({ helm: { values: { tolerations: [] } } })],
    [
      withSpec({ prune: "Never" }),
      {
        ...withSpec({ prune: "Never" }),
        overrides: [{ clusterSelector: {}, spec: { prune: "AfterHealthy" } }],
      },
    ],
  ])("%j and %j differ", (left, right) => {
    expect(compare(left, right)).toEqual({ isSameRelease: false, isSameForCluster: false });
  });
});

it("does not call a release stable if it changes only held clusters", () => {
  const fleet = new Simulation(1, {});
  fleet.clusterStates[0].isHeld = true;
  fleet.ship("2");
  expect([fleet.settle(), fleet.record.stable]).toEqual(["1", fleet.first]);
});

it("switches version to the stable release where that fits, and else to the latest, without waiting", () => {
  const fleet = new Simulation(2, { stages: [{ ...CANARY, approval: "Manual" }] });
  const old = { name: "a", kubernetes: "<1.35" };
  fleet.spec.rollout = {};
  fleet.ship("1", { bundles: [old, { name: "b", kubernetes: "1.35.x" }] });
  fleet.settle();
  fleet.spec.rollout = { stages: [{ ...CANARY, approval: "Manual" }] };
  fleet.ship("2", { bundles: [old, { name: "b", kubernetes: ">=1.35", path: "new" }] });
  [fleet.clusterStates[0].version, fleet.clusterStates[1].version] = ["v1.35.0", "v1.36.0"];
  expect(fleet.settle()).toBe("1 2");
  expect(
    fleet.clusterStates.map((cluster) => [cluster.assigned.version, isOutdated(cluster, fleet.releases)]),
  ).toEqual([
    ["v1.35.0", true],
    ["v1.36.0", false],
  ]);
});

it("keeps the status small for 500 clusters that fail with long messages", () => {
  const fleet = new Simulation(5, {});
  const members = Array.from({ length: 500 }, (_, index) => ({
    ...fleet.clusterStates[0],
    name: `c${index}`,
    deployment: deployment("failed", "x".repeat(4000)),
  }));
  const { clusters } = summarise(members, fleet.releases);
  expect([clusters.failed, JSON.stringify(clusters).length < 5000]).toEqual([500, true]);
});

it("merges variables by name, appends patches, and replaces the rest", () => {
  const spec = {
    bundles: [{ name: "a", path: "of-bundle", variables: [{ name: "A", value: 2 }] }],
    template: {
      spec: {
        path: "of-template",
        variables: [
          { name: "A", value: 1 },
          { name: "B", value: 1 },
        ],
        patches: [{ patch: "1" }],
        parts: ["x"],
      },
    },
    overrides: [
      {
        clusterSelector: {},
        spec: { variables: [{ name: "B", value: 3 }], patches: [{ patch: "2" }], parts: ["y"] },
      },
    ],
  };
  expect(Release.of(spec, [{ revision: "1" }]).specFor("v1.34.0", {}).spec).toEqual({
    path: "of-bundle",
    variables: [
      { name: "A", value: 2 },
      { name: "B", value: 3 },
    ],
    patches: [{ patch: "1" }, { patch: "2" }],
    parts: ["y"],
  });
});

describe("what is stored keeps its name", () => {
  it("a deployment", () => {
    expect([
      deploymentName("a-b", "c"),
      deploymentName("a", "b-c"),
      deploymentName("s".repeat(51), "c".repeat(63)).length,
    ]).toMatchInlineSnapshot(`
      [
        "a-b-c-4e84717d75",
        "a-b-c-b88f83c840",
        62,
      ]
    `);
  });

  it("a release", () => {
    expect(
      Release.of({ bundles: [{ name: "a" }], template: { spec: { path: "x", deletionPolicy: "Orphan" } } }, [
        { revision: "1" },
      ]).id,
    ).toMatchInlineSnapshot(`"e20797ca01"`);
  });
});

it.each([
  ["In", ["x"], [true, false, false]],
  ["NotIn", ["x"], [false, true, true]],
  ["Exists", undefined, [true, true, false]],
  ["DoesNotExist", undefined, [false, false, true]],
])("selects with %s", (operator, values, expected) => {
  const selector = { matchExpressions: [{ key: "constructor", operator, values }] };
  expect(
    [{ constructor: "x" }, { constructor: "y" }, undefined].map((labels) => selects(selector, labels)),
  ).toEqual(expected);
});

it("accepts a lower version only after it has been reported for a while", () => {
  const observed = (version) => ({ version, sinceMs: 0 });
  expect([
    debouncedVersion(observed("v1.34.0"), "v1.33.9", 0),
    debouncedVersion(observed("v1.33.9"), "v1.34.0", 60_000),
    debouncedVersion(observed("v1.33.9"), "v1.34.0", 3_600_000),
  ]).toEqual(["v1.34.0", "v1.34.0", "v1.33.9"]);
});

it("finds a window in its own time zone", () => {
  const windows = [{ schedule: "0 2 * * 6", duration: "4h", timeZone: "Europe/Berlin" }];
  const opening = (now) => new Date(nextOpeningMs(windows, Date.parse(now))).toISOString();
  expect(["2026-03-28T04:59:00Z", "2026-03-28T05:01:00Z"].map(opening)).toEqual([
    "2026-03-28T01:00:00.000Z",
    "2026-04-04T00:00:00.000Z",
  ]);
});

it("waits for a canary that is being rebuilt, until that is approved", () => {
  const fleet = new Simulation(2, { stages: [CANARY] });
  fleet.clusterStates[0] = {
    ...fleet.clusterStates[0],
    assigned: undefined,
    version: undefined,
    deployment: deployment("unreachable"),
  };
  fleet.ship("2");
  expect([fleet.settle(), fleet.wait.approval.message]).toEqual([
    " 1",
    expect.stringContaining("skip the stage canary"),
  ]);
  fleet.approvals = [fleet.wait.approval.id];
  expect(fleet.settle()).toBe(" 2");
});

it("treats a switch to a new bundle as part of the rollout, and rolls back to the bundle for the previous version", () => {
  const fleet = new Simulation(2, { rollback: true });
  const old = { name: "a", kubernetes: "<1.35" };
  const stable = fleet.ship("1", { bundles: [old] });
  fleet.settle();
  fleet.clusterStates[1].version = "v1.35.0";
  fleet.ship("1", { bundles: [old, { name: "b" }] });
  fleet.settle(({ assigned }) => (assigned.version === "v1.35.0" ? "failed" : "healthy"));
  expect([fleet.wait.reason, fleet.record.stable, fleet.clusterStates[1].assigned]).toEqual([
    "RolloutFailed",
    stable,
    { release: stable, version: "v1.34.0" },
  ]);
});

it("does not call a release stable while one of its Bundles has no artifact", () => {
  const fleet = new Simulation(1, {});
  fleet.ship("1", { bundles: [{ name: "a" }, { name: "b" }, { name: "late" }] });
  fleet.settle();
  expect(fleet.record.stable).toBe(fleet.first);
});

it("does not blame a release for a cluster that was failing before, and updates that cluster last", () => {
  const fleet = new Simulation(3, { rollback: true });
  fleet.clusterStates[1].deployment = deployment("failed");
  const target = fleet.ship("2");
  expect([
    fleet.settle(({ name }) => (name === "c1" ? "failed" : "healthy")),
    fleet.record.stable,
    fleet.record.failure,
  ]).toEqual(["2 2 2", target, undefined]);
});

it("does not let each attempted fix cut off another cluster", () => {
  const fleet = new Simulation(4, { maxUnavailable: 1 });
  const results = ["2", "3", "4"].map(
    (revision) => (fleet.ship(revision), fleet.settle(() => "unreachable")),
  );
  expect([results, fleet.wait.message]).toEqual([
    ["2 1 1 1", "2 1 1 1", "2 1 1 1"],
    expect.stringContaining("unreachable since their update: c0."),
  ]);
});

it("rolls back a cluster that fails on a release that a newer one has replaced", () => {
  const fleet = new Simulation(2, { rollback: true });
  fleet.ship("2");
  fleet.settle(() => "progressing");
  fleet.spec.rollout.stages = [{ ...CANARY, approval: "Manual" }];
  fleet.ship("3");
  fleet.clusterStates[0].deployment = deployment("failed");
  expect(fleet.settle()).toBe("1 1");
});

it("soaks again when a retry is approved", () => {
  const fleet = new Simulation(2, { rollback: true, stages: [{ ...CANARY, soak: "1h" }] });
  fleet.ship("2");
  fleet.settle();
  fleet.nowMs += 3_600_000;
  fleet.settle(({ assigned }) => (assigned.previous ? "failed" : "healthy"));
  fleet.approvals = [fleet.wait.approval.id];
  expect([fleet.settle(), fleet.wait.message]).toEqual(["2 1", expect.stringContaining("soaking")]);
});

it("times an error from when it began, not from the start of a long rollout", () => {
  const at = (minute) => new Date(minute * 60_000).toISOString();
  const after = (conditions, outcome, minute) =>
    withOutcome({ message: "", ...outcome }, conditions, 1, at(minute));
  const conditions = after(
    after([], { kind: "waiting", reason: "Progressing" }, 0),
    { kind: "failed", reason: "ApplyDelayed" },
    60,
  );
  const stateAt = (minute) =>
    deploymentState(
      { metadata: { generation: 1 }, spec: { timeout: "5m" }, status: { conditions } },
      minute * 60_000,
    ).state;
  expect([stateAt(61), stateAt(66)]).toEqual(["retrying", "failed"]);
});

it("does not count the time of a previous generation's error for a new generation", () => {
  const failing = { kind: "failed", reason: "ApplyDelayed", message: "" };
  const earlier = withOutcome(failing, [], 1, new Date(0).toISOString());
  const conditions = withOutcome(failing, earlier, 2, new Date(3_600_000).toISOString());
  const deployment = { metadata: { generation: 2 }, spec: { timeout: "5m" }, status: { conditions } };
  expect(deploymentState(deployment, 3_601_000).state).toBe("retrying");
});

it("recognises the deployment of a deleted Cluster, also after the garbage collector has removed that owner reference", () => {
  const isOfDeletedCluster = (...ownerReferences) =>
    belongsToDeletedCluster({ metadata: { ownerReferences } }, { metadata: { uid: "new" } });
  const set = { kind: "BundleSet" };
  expect([
    isOfDeletedCluster(set, { kind: "Cluster", uid: "new" }),
    isOfDeletedCluster(set, { kind: "Cluster", uid: "old" }),
    isOfDeletedCluster(set),
    isOfDeletedCluster(),
  ]).toEqual([false, true, true, false]);
});
