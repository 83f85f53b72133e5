import { beforeAll, expect, it } from "vitest";
import { CLI } from "../../bed/bed.ts";
import { useBed } from "../../support/files.ts";
import { addOn, Fleet } from "../../support/fleet.ts";

const bed = useBed();
const fleet = new Fleet(bed);
const run = (...args) => bed.bundle([...args, ...fleet.clusterFlags]);
let set, cluster;
beforeAll(async () => {
  await fleet.startShared();
  set = await fleet.set(addOn("app:1"));
  cluster = await fleet.cluster(set.labels, { name: "one" });
  await fleet.cluster(set.labels, { name: "two" });
  await set.ready("2 clusters");
});

it("shows clusters by add-ons, and waits for the revision that a pipeline has pushed", async () => {
  expect((await run("status", "--wait")).stdout).toMatch(
    new RegExp(`^CLUSTER +${set.name}\none +stable\ntwo +stable\n\n4 of 4 resources Ready\n$`),
  );
  const [, digest] = (await fleet.push(set.name, addOn("app:2"))).split("@");
  const wait = (...args) =>
    run("status", `set/${set.name}`, "--wait", "--revision", digest, "-o", "json", ...args);
  expect(await wait("--timeout", "200ms")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`not Ready at ${digest}`),
  });
  const waiting = wait();
  expect(await run("reconcile", `bundle/${set.name}`)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(digest),
  });
  const { ready, resources } = JSON.parse((await waiting).stdout);
  expect([ready, resources.map(({ kind }) => kind), await cluster.image()]).toEqual([
    true,
    ["Bundle", "BundleSet", "BundleDeployment", "BundleDeployment"],
    "app:2",
  ]);
});

it("suspends and resumes one deployment of a set, which a watch follows", async () => {
  const watch = bed.daemon(process.execPath, [CLI, "status", "--watch", ...fleet.clusterFlags]);
  await watch.ready(() => watch.log.includes("4 of 4"));
  const { name } = set.of(cluster);
  await run("suspend", name);
  await watch.ready(() => /one +! Suspended/.test(watch.log));
  await set.reconcile();
  expect(await run("reconcile", name)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("bundle resume"),
  });
  const [, command] = /Next: bundle (.*)/.exec((await run("status", name)).stdout);
  await run(...command.split(" "));
  expect((await run("status", name, "--wait")).code).toBe(0);
  await watch.stop();
});

it("traces a failure back to its source, and says what is missing", async () => {
  const deployment = await fleet.deployment("broken");
  await deployment.reason("BundleNotReady");
  expect((await run("status", "broken")).stdout).toMatch(
    /^! Bundle broken: not found.*\n! BundleDeployment \S+: BundleNotReady\n +in secret.workload/,
  );
  await fleet.bundle("broken");
  expect((await run("reconcile", "bundle/broken")).code).toBe(1);
  expect((await run("status", "deployment/broken")).stdout).toMatch(/^! Bundle \S+broken: \w+\n +from oci:/);
  expect((await run("status", "broken")).code).toBe(2);
});

it("fails at once on a cluster that lacks the CRDs", async () => {
  const { code, stderr } = await bed.bundle([
    "status",
    "--wait",
    "--kubeconfig",
    fleet.workload.kubeconfigPath,
  ]);
  expect([code, stderr]).toEqual([1, expect.stringContaining("does not have the kubebundle CRDs")]);
});
