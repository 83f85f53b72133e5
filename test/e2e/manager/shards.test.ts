import { beforeAll, expect, it } from "vitest";
import { shardFor } from "../../../src/fleet/sharding.ts";
import { DEFAULT_NAMESPACE } from "../../../src/install/settings.ts";
import { until } from "../../bed/until.ts";
import { useBed } from "../../support/files.ts";
import { addOn, Fleet } from "../../support/fleet.ts";
import { configMap } from "../../support/objects.ts";

const bed = useBed();
const fleet = new Fleet(bed);
const elected = (lease) => [
  "--leader-elect",
  `--leader-elect-namespace=${DEFAULT_NAMESPACE}`,
  `--leader-elect-lease-duration=${lease}`,
];
const applier = (...args) =>
  bed.startApplier([
    "--kubeconfig",
    fleet.shippedKubeconfig,
    "-n",
    fleet.namespace,
    "--artifact-url",
    fleet.controller.url,
    ...args,
  ]);
const holderOf = ({ metadata }) => metadata.annotations?.["kubebundle.dev/held-by"];
const moveTo = (resource, shard) =>
  resource.patch({ metadata: { labels: { "kubebundle.dev/shard": shard } } });
const heldBy = (deployment, shard) =>
  deployment.until(`the shard ${shard}`, (live) => holderOf(live) === shard);

let main, a, b;
beforeAll(async () => {
  await fleet.startShared({ args: ["--role", "source"] });
  [main, a, b] = await Promise.all([
    applier(...elected("6s"), "--role", "applier", "--shards", "a,b"),
    applier(...elected("1h"), "--shard", "a"),
    applier(...elected("6s"), "--shard", "b"),
  ]);
});

it("applies an earlier revision that only the source process can pull, and says why another cannot be fetched", async () => {
  const settings = (value) => [configMap("a", { value }, { namespace })];
  const namespace = await fleet.workloadNamespace();
  const revision = await fleet.push("pinned", settings("old"));
  await fleet.push("pinned", settings("new"));
  await fleet.bundle("pinned");
  const deployment = await fleet.deployment("pinned", { revision });
  await deployment.ready(revision);
  expect((await fleet.live(settings()[0])).data.value).toBe("old");
  expect(
    [fleet.controller.daemon.log, main.log].map((log) => [
      /"Bundle"/.test(log),
      /"BundleDeployment"/.test(log),
    ]),
  ).toEqual([
    [true, false],
    [false, true],
  ]);
  await deployment.patch({ spec: { revision: `stable@sha256:${"0".repeat(64)}` } });
  await deployment.reason("ArtifactUnavailable", "was not found");
});

it("spreads a set by cluster, and changes shard only on a release or a lost Lease, writing nothing", async () => {
  const names = Array.from({ length: 30 }, (_, index) => `${fleet.namespace}-${index}`);
  const clusterOn = (shard) =>
    fleet.cluster(set.labels, {
      name: names.find(
        (name) => shardFor({ metadata: { name, namespace: fleet.namespace } }, ["a", "b"]) === shard,
      ),
    });
  const set = await fleet.set(addOn("app:1"));
  const first = await clusterOn("a");
  const second = await clusterOn("b");
  const one = set.of(first);
  const two = set.of(second);
  await set.ready("2 clusters");
  expect([a, b, main].map(({ log }) => [log.includes(one.name), log.includes(two.name)])).toEqual([
    [true, false],
    [false, true],
    [false, false],
  ]);
  const before = await fleet.writesTo(first.name, second.name);

  process.kill(a.pid, "SIGSTOP");
  await moveTo(first, "b");
  await one.until("its label", ({ metadata }) => metadata.labels["kubebundle.dev/shard"] === "b");
  await two.reconcile();
  expect((await bed.bundle(["status", one.name, ...fleet.clusterFlags])).stdout).toContain("AwaitingShard");
  expect(holderOf(await one.get())).toBe("a");
  process.kill(a.pid, "SIGCONT");
  await heldBy(one, "b");
  await one.reconcile();

  await b.stop();
  await Promise.all([moveTo(first, null), moveTo(second, "default")]);
  await Promise.all([heldBy(one, "a"), heldBy(two, undefined)]);
  await Promise.all([one.reconcile(), two.reconcile()]);
  expect(await fleet.writesTo(first.name, second.name)).toEqual(before);
  await set.ship(addOn("app:2"));
  await set.ready("2 clusters");
  expect([await first.image(), await second.image()]).toEqual(["app:2", "app:2"]);
});

it("shows that a shard is down, and finishes its deletions once it is taken out", async () => {
  const set = await fleet.set(addOn("app:1"));
  const cluster = await fleet.cluster({ ...set.labels, "kubebundle.dev/shard": "a" });
  await set.ready("1 cluster");
  await a.stop("SIGTERM");
  await heldBy(set.of(cluster), "");
  expect((await bed.bundle(["status", set.of(cluster).name, ...fleet.clusterFlags])).stdout).toContain(
    "AwaitingShard",
  );
  await set.delete();
  await set.of(cluster).until("its deletion", ({ metadata }) => metadata.deletionTimestamp);
  await main.stop("SIGTERM");
  main = await applier(...elected("6s"), "--role", "applier");
  await moveTo(cluster, null);
  await set.gone();
  expect(await cluster.image()).toBeUndefined();
});

it("repairs an earlier revision while the source process is down", async () => {
  const settings = configMap("a", {}, { namespace: await fleet.workloadNamespace() });
  const revision = await fleet.push("kept", [settings]);
  await fleet.push("kept", [configMap("other")]);
  await fleet.bundle("kept");
  await (await fleet.deployment("kept", { revision })).ready();
  await fleet.controller.daemon.stop();
  await fleet.remove(settings);
  expect(await until("the repair", () => fleet.live(settings))).toMatchObject({ metadata: { name: "a" } });
});

it.each([
  [["--role", "applier"], "--artifact-url"],
  [["--role", "applier", "--require-verification"], "--require-verification has no effect"],
  [["--shard", "a"], "add --leader-elect"],
])("refuses %j", async (args, words) => {
  expect(await bed.bundle(["controller", ...args])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(words),
  });
});
