import { copyFileSync } from "node:fs";
import { beforeAll, expect, it } from "vitest";
import { CLI } from "../../bed/bed.ts";
import { makeCertificates } from "../../bed/certificates.ts";
import { NEVER_READY } from "../../bed/nodes.ts";
import { relay } from "../../bed/relay.ts";
import { until } from "../../bed/until.ts";
import { HookCaller, setTopology } from "../../support/cluster-api-double.ts";
import { useBed } from "../../support/files.ts";
import { addOn, Fleet, installCrd } from "../../support/fleet.ts";
import { configMap, marked, workload } from "../../support/objects.ts";
import { blackHole } from "../../support/servers.ts";
import { uniqueName } from "../../support/tenant.ts";

const bed = useBed();
const fleet = new Fleet(bed);
let caller;
beforeAll(async () => {
  caller = await HookCaller.start(bed);
  await fleet.startShared({ args: caller.flags });
});

async function bundleFor(kubernetes, objects, more = "") {
  const name = uniqueName("bundle");
  await fleet.push(name, { Bundlefile: `kubernetes: "${kubernetes}"\n${more}`, "a.yaml": objects });
  await (await fleet.bundle(name)).ready();
  return { name };
}

async function managed(labels, version = "v1.32.3") {
  const cluster = await fleet.cluster(labels, { version });
  await setTopology(cluster, version);
  return cluster;
}

it("answers discovery before it has reached its cluster, holds meanwhile, and takes up a renewed certificate", async () => {
  const own = await HookCaller.start(bed);
  const kubeconfig = fleet.management.kubeconfig.replace(
    fleet.management.api.server.host,
    await blackHole(bed),
  );
  const daemon = bed.daemon(process.execPath, [
    CLI,
    "controller",
    "--kubeconfig",
    `${bed.files({ kubeconfig })}/kubeconfig`,
    "--artifact-addr",
    "127.0.0.1:0",
    ...own.flags,
  ]);
  const { handlers } = await daemon.ready(() => own.discover());
  expect(handlers.map(({ requestHook }) => requestHook.hook)).toEqual([
    "BeforeClusterUpgrade",
    "AfterControlPlaneUpgrade",
    "BeforeClusterDelete",
  ]);
  expect(await own.call("BeforeClusterDelete", { metadata: { namespace: "a", name: "b" } })).toBe(
    "kubebundle is starting",
  );
  const renewed = await makeCertificates(bed);
  for (const file of ["cert", "key"]) copyFileSync(renewed[file], own.certificates[file]);
  await until("the new certificate", () => own.discover(renewed.ca));
  await daemon.stop();
});

it("prints an ExtensionConfig that Cluster API's CRD accepts", async () => {
  await installCrd(
    fleet.management,
    "extensionconfigs.yaml",
    "runtime.cluster.x-k8s.io",
    "ExtensionConfig",
    "v1beta2",
  );
  for (const args of [
    ["--service", "a/b:9443", "--ca-secret", "a/c", "--for-namespace", "d"],
    ["--url", "https://127.0.0.1:9443", "--ca-file", caller.certificates.ca],
  ]) {
    const { stdout } = await bed.bundle(["extension-config", ...args]);
    expect(await fleet.management.kubectl(["apply", "--dry-run=server", "-f", "-"], stdout)).toContain(
      "kubebundle created",
    );
  }
});

it("holds an upgrade until every version on the way has a bundle that renders, and then the workers until it is healthy", async () => {
  const first = await bundleFor("1.32.x", addOn("app:32"));
  const last = await bundleFor("1.34.x", addOn("app:34"));
  const set = await fleet.set(undefined, { bundles: [first, last], lifecycle: { gateUpgrades: true } });
  const cluster = await managed(set.labels);
  const plain = await fleet.cluster(set.labels, { version: "v1.32.0" });
  expect((await set.ready("2 clusters")).status.lifecycle).toEqual({
    held: 0,
    unsupported: 1,
    whyUnsupported: `${plain.name} has no topology`,
  });
  const plan = () => bed.bundle(["plan", set.name, "--kubernetes", "1.34", ...fleet.clusterFlags]);
  expect(await plan()).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/no bundle for Kubernetes v1.33.0.*2 clusters cannot be upgraded/s),
  });
  // What the request claims is not what the Cluster says.
  expect(
    await caller.call("BeforeClusterUpgrade", cluster, {
      apiVersion: "cluster.x-k8s.io/v1beta1",
      toKubernetesVersion: "v1.40.0",
    }),
  ).toBeUndefined();

  await setTopology(cluster, "v1.34.1");
  await caller.until(
    "BeforeClusterUpgrade",
    cluster,
    `BundleSet ${set.name}: the set has no bundle for Kubernetes v1.33.0`,
  );
  const { status } = await set.until("the hold", (resource) => resource.status.lifecycle.held === 1);
  expect(status.lifecycle.holds).toMatchObject([
    {
      cluster: cluster.name,
      hook: "BeforeClusterUpgrade",
      message: expect.stringContaining("lift-holds=v1.34.1"),
    },
  ]);

  const middle = await bundleFor("1.33.x", addOn("${IMAGE}"), "variables: {IMAGE: {}}");
  await set.patch({ spec: { bundles: [first, middle, last] } });
  await caller.until("BeforeClusterUpgrade", cluster, "does not render for Kubernetes v1.33.0: .*IMAGE");
  await set.patch({
    spec: { bundles: [first, { ...middle, variables: [{ name: "IMAGE", value: NEVER_READY }] }, last] },
  });
  await caller.until("BeforeClusterUpgrade", cluster);
  await set.until("no hold", (resource) => resource.status.lifecycle.held === 0);
  expect(await plan()).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/"app:32" -> "app:34".*2 clusters can be upgraded to v1.34.0/s),
  });

  await cluster.upgrade("v1.33.5");
  await caller.until(
    "AfterControlPlaneUpgrade",
    cluster,
    "not healthy on Kubernetes v1.33.5: .*1 of 2 pods are updated",
  );
  await fleet.setStatus(workload("DaemonSet", "agent", { namespace: cluster.name }), {
    updatedNumberScheduled: 2,
    numberReady: 2,
    numberAvailable: 2,
  });
  await caller.until("AfterControlPlaneUpgrade", cluster);
});

it("holds the workers until a bundle that serves both versions is applied for the new one", async () => {
  const content = addOn("app:${KUBERNETES_VERSION}");
  const bundle = await bundleFor(">=1.32", content, "variables: {KUBERNETES_VERSION: {}}");
  const set = await fleet.set(undefined, { bundles: [bundle], lifecycle: { gateUpgrades: true } });
  const cluster = await managed(set.labels);
  await set.ready("1 cluster");
  // No shard of this name runs, so the deployment keeps its old Ready.
  await cluster.label({ "kubebundle.dev/shard": "absent" });
  await set
    .of(cluster)
    .until("its release", ({ metadata }) => metadata.annotations["kubebundle.dev/held-by"] === "");
  await setTopology(cluster, "v1.33.0");
  await cluster.upgrade("v1.33.0");
  await set
    .of(cluster)
    .until(
      "the switch",
      ({ metadata }) => metadata.annotations["kubebundle.dev/kubernetes-version"] === "v1.33.0",
    );
  expect(await caller.call("AfterControlPlaneUpgrade", cluster)).toMatch("not healthy on Kubernetes v1.33.0");
  await cluster.label({ "kubebundle.dev/shard": null });
  await caller.until("AfterControlPlaneUpgrade", cluster);
  expect(await cluster.image()).toBe("app:v1.33.0");
});

it("unblocks when a hold is lifted for that version, or on the timeout if the policy says so", async () => {
  const lifecycle = { gateUpgrades: true, timeout: "200ms", onTimeout: "Hold" };
  const set = await fleet.set(undefined, { bundles: [await bundleFor("1.32.x", addOn("app:1"))], lifecycle });
  const cluster = await managed(set.labels);
  await set.ready("1 cluster");
  await setTopology(cluster, "v1.33.0");
  const [, command] = (await caller.until("BeforeClusterUpgrade", cluster, "to lift this")).split("kubectl ");
  await fleet.management.kubectl(command.split(" "));
  expect(await caller.call("BeforeClusterUpgrade", cluster)).toBeUndefined();

  await setTopology(cluster, "v1.33.1");
  expect(await caller.call("BeforeClusterUpgrade", cluster)).toMatch(/v1.33.1/);
  const { since } = (await set.until("the hold", ({ status }) => status.lifecycle.holds)).status.lifecycle
    .holds[0];
  await until("the timeout", () => Date.now() > Date.parse(since) + 200);
  expect(await caller.call("BeforeClusterUpgrade", cluster)).toMatch(/v1.33.1/);
  await set.patch({ spec: { lifecycle: { onTimeout: "Proceed" } } });
  await caller.until("BeforeClusterUpgrade", cluster);
  await set.of(cluster).event("HoldTimedOut", "no bundle for Kubernetes v1.33.1");
});

it("uninstalls before a deletion in reverse dependency order, waits for finalizers, and not on a request alone", async () => {
  const lifecycle = { deleteBeforeCluster: true };
  const cni = await fleet.set([configMap("cni")]);
  const cloud = await fleet.set([configMap("cloud")], {
    lifecycle,
    template: { dependsOn: [{ name: cni.name }] },
  });
  const ingress = await fleet.set([configMap("balancer", {}, { finalizers: ["cloud.example/balancer"] })], {
    lifecycle,
    template: { dependsOn: [{ name: cloud.name }] },
  });
  const cluster = await managed({ ...cni.labels, ...cloud.labels, ...ingress.labels });
  await ingress.ready("1 cluster");
  const present = async () =>
    (
      await fleet.workload.kubectl(["get", "configmaps", "-n", cluster.name, "-o", "jsonpath={..name}"])
    ).split(" ");
  expect([await caller.call("BeforeClusterDelete", cluster), await present()]).toEqual([
    undefined,
    ["balancer", "cloud", "cni"],
  ]);

  await cluster.patch({ metadata: { finalizers: ["cluster.cluster.x-k8s.io/test"] } });
  await cluster.delete();
  expect(await caller.until("BeforeClusterDelete", cluster, "finalizer cloud.example/balancer")).toContain(
    `${cloud.name}: the add-on will be uninstalled after ${ingress.name}`,
  );
  await ingress.until("the hold", ({ status }) => status.lifecycle.holds?.[0].hook === "BeforeClusterDelete");
  expect(await present()).toEqual(["balancer", "cloud", "cni"]);
  await fleet.workload.kubectl([
    "patch",
    "configmap/balancer",
    "-n",
    cluster.name,
    "--type=merge",
    '-p={"metadata":{"finalizers":null}}',
  ]);
  await caller.until("BeforeClusterDelete", cluster);
  expect(await present()).toEqual(["cni"]);
});

it("lets a dead cluster be deleted after the timeout, and then removes its deployment", async () => {
  const address = fleet.workload.api.server.host;
  const link = await relay(bed, address);
  const set = await fleet.set(addOn("app:1"), { lifecycle: { deleteBeforeCluster: true, timeout: "1s" } });
  const cluster = await fleet.cluster(set.labels, {
    kubeconfig: fleet.workload.kubeconfig.replace(address, link.host),
  });
  await setTopology(cluster, "v1.34.0");
  await set.ready("1 cluster");
  link.goDown();
  await cluster.patch({ metadata: { finalizers: ["cluster.cluster.x-k8s.io/test"] } });
  await cluster.delete();
  expect(await caller.call("BeforeClusterDelete", cluster)).toMatch(/being uninstalled/);
  await caller.until("BeforeClusterDelete", cluster);
  await cluster.patch({ metadata: { annotations: { "runtime.cluster.x-k8s.io/ok-to-delete": "" } } });
  await set.of(cluster).gone();
});

it("keeps one condition on the Cluster for the sets that ask for it, beside Cluster API's own", async () => {
  const set = await fleet.set(addOn(NEVER_READY), { lifecycle: { reportAvailability: true } });
  const cluster = await fleet.cluster(set.labels);
  const says = (expected) =>
    cluster.until(
      expected,
      ({ status }) => status.conditions.map((each) => `${each.type}=${each.status}`).join() === expected,
    );
  await says("ControlPlaneInitialized=True,AddonsReady=False");
  await set.until("a release", ({ status }) => status.release);
  await set.ship(addOn("app:1"));
  await says("ControlPlaneInitialized=True,AddonsReady=True");
  await set.patch({ spec: { lifecycle: null } });
  await says("ControlPlaneInitialized=True");
});

it("keeps a replaced DaemonSet until the last node on the old version is gone", async () => {
  const server = await bed.startCluster({ nodes: true });
  const proxy = (minor) => [
    configMap("settings"),
    workload("DaemonSet", `proxy-${minor}`, marked("keep-while-nodes", `1.${minor}.x`)),
  ];
  const set = await fleet.set(undefined, {
    bundles: [await bundleFor("1.33.x", proxy(33)), await bundleFor("1.34.x", proxy(34))],
    template: null,
  });
  await server.apply({ apiVersion: "v1", kind: "Node", metadata: { name: "worker" } });
  await server.kubectl([
    "patch",
    "node/worker",
    "--subresource=status",
    "--type=merge",
    '-p={"status":{"nodeInfo":{"kubeletVersion":"v1.33.2"}}}',
  ]);
  const cluster = await fleet.cluster(set.labels, { server, version: "v1.33.2" });
  await set.ready("1 cluster");
  await cluster.upgrade("v1.34.0");
  await set.of(cluster).ready("old DaemonSet default/proxy-33 stays for the nodes on 1.33.x: worker");
  const names = () => server.kubectl(["get", "daemonsets", "-o", "jsonpath={.items[*].metadata.name}"]);
  expect(await names()).toBe("proxy-33 proxy-34");
  await server.kubectl(["delete", "node/worker"]);
  await until("the prune", async () => (await names()) === "proxy-34");
});
