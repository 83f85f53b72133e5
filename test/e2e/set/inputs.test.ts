import { describe, expect, it } from "vitest";
import { CONFIG_MAP } from "../../../src/kube/resource-types.ts";
import { until } from "../../bed/until.ts";
import { useBed } from "../../support/files.ts";
import { addOn, useFleet } from "../../support/fleet.ts";
import { configMap, secret } from "../../support/objects.ts";

const bed = useBed();
const fleet = useFleet(bed);

const valued = (value) => ({ variables: [{ name: "VALUE", value }] });
const stateOf = async (cluster) => ({
  image: await cluster.image(),
  value: (await cluster.settings())?.data.value,
});

describe.concurrent("a Bundle that has yet to fetch what its spec names", () => {
  const content = (image) => addOn(image, { value: "${VALUE}" });

  it("gives a set no new release, while first installs and repairs go on", async () => {
    const set = await fleet.set(content("app:1"), { template: valued("for-1") });
    const first = await fleet.cluster(set.labels);
    const { release } = (await set.ready("1 cluster")).status;
    await set.bundle.patch({ spec: { ref: { tag: "next" } } });
    await set.patch({ spec: { template: { spec: valued("for-2") } } });
    const { status } = await set.reason("BundleNotReady", "has fetched what its spec now names: .*next");
    expect(status.release).toBe(release);

    const second = await fleet.cluster(set.labels);
    await set.counts({ ready: 2 });
    await fleet.remove(await first.settings());
    await until("the repair", first.settings);
    for (const cluster of [first, second])
      expect(await stateOf(cluster)).toEqual({ image: "app:1", value: "for-1" });

    await fleet.push(set.name, content("app:2"), "next");
    await set.bundle.reconcile();
    await set.ready("2 clusters");
    expect(await stateOf(first)).toEqual({ image: "app:2", value: "for-2" });
  });

  it("holds a lone deployment's new values, and what depends on that deployment", async () => {
    const defaultNamespace = await fleet.workloadNamespace();
    const valueOf = async (name) =>
      (await fleet.workload.get("v1", "ConfigMap", name, defaultNamespace)).data.value;
    const lone = await fleet.addOn([configMap("a", { value: "1 ${VALUE}" })], {
      defaultNamespace,
      ...valued("for-1"),
    });
    const dependent = await fleet.addOn([configMap("b", { value: "1" })], {
      defaultNamespace,
      dependsOn: [{ name: lone.name }],
    });
    await dependent.ready();
    await lone.bundle.patch({ spec: { ref: { tag: "next" } } });
    await dependent.ship([configMap("b", { value: "2" })]);
    await dependent.reason("DependencyNotReady", "latest input");
    await lone.patch({ spec: valued("for-2") });
    await lone.reason("BundleNotReady", "has fetched what its spec now names");
    expect(await valueOf("a")).toBe("1 for-1");

    await fleet.push(lone.name, [configMap("a", { value: "2 ${VALUE}" })], "next");
    await lone.bundle.reconcile();
    await dependent.ready();
    expect([await valueOf("a"), await valueOf("b")]).toEqual(["2 for-2", "2"]);
  });

  it("is not one whose registry merely fails", async () => {
    const set = await fleet.set(content("app:1"), { template: valued("old") });
    const cluster = await fleet.cluster(set.labels);
    await set.ready("1 cluster");
    await set.bundle.patch({ spec: { secretRef: { name: "missing" } } });
    await set.bundle.reason("SecretUnavailable");
    await set.patch({ spec: { template: { spec: valued("new") } } });
    await set.ready("1 cluster");
    expect(await stateOf(cluster)).toEqual({ image: "app:1", value: "new" });
  });
});

it("holds a dependent's content for a new Kubernetes version until its dependency has switched too", async () => {
  const content = (name) => ({
    Bundlefile: "variables: {KUBERNETES_VERSION: {}}",
    "a.yaml": [configMap(name, { value: "${KUBERNETES_VERSION}" })],
  });
  const base = await fleet.set(content("base"));
  const dependent = await fleet.set(content("settings"), { template: { dependsOn: [{ name: base.name }] } });
  const cluster = await fleet.cluster({ ...base.labels, ...dependent.labels }, { version: "v1.33.0" });
  await dependent.ready("1 cluster");
  const pause = (value) =>
    base.of(cluster).patch({ metadata: { annotations: { "cluster.x-k8s.io/paused": value } } });
  await pause("");
  await cluster.upgrade("v1.34.0");
  await dependent.of(cluster).reason("DependencyNotReady", base.name);
  expect((await cluster.settings()).data.value).toBe("v1.33.0");
  await pause(null);
  expect((await dependent.of(cluster).ready()).status.appliedKubernetesVersion).toBe("v1.34.0");
  expect((await cluster.settings()).data.value).toBe("v1.34.0");
});

describe.concurrent("two sets in one cluster", () => {
  it("move an object from one to the other while the Cluster is paused, and behind a Manual stage", async () => {
    const stages = [{ name: "all", clusterSelector: {}, approval: "Manual" }];
    const from = await fleet.set([configMap("a"), secret("moving")]);
    const to = await fleet.set([configMap("b")], { rollout: { stages } });
    const cluster = await fleet.cluster({ ...from.labels, ...to.labels });
    await Promise.all([from.ready("1 cluster"), to.ready("1 cluster")]);
    const moving = await fleet.workload.apply(
      secret("moving", { key: "precious" }, { namespace: cluster.name }),
      "operator",
    );
    await cluster.pause(true);
    await to.ship([configMap("b"), secret("moving")]);
    await from.ship([configMap("a")]);
    await cluster.pause(false);
    await from.of(cluster).ready(`moving stays for the BundleSet ${to.name}`);
    await from.ready("1 cluster");
    await to.reason("ApprovalRequired");
    await to.approve();
    await to.ready("1 cluster");
    await from.of(cluster).ready("object.$");
    expect(await fleet.live(moving)).toMatchObject({
      metadata: { uid: moving.metadata.uid },
      data: moving.data,
    });
  });

  it("are uninstalled dependent first when both are deleted", async () => {
    const operator = await fleet.set(addOn("app:1"));
    const resources = await fleet.set([configMap("resource", {}, { finalizers: ["example.com/cleanup"] })], {
      template: { dependsOn: [{ name: operator.name }] },
    });
    const cluster = await fleet.cluster({ ...operator.labels, ...resources.labels });
    await resources.ready("1 cluster");
    await fleet.management.kubectl([
      "delete",
      "bundleset",
      operator.name,
      resources.name,
      "-n",
      fleet.namespace,
      "--wait=false",
    ]);
    await operator.reason(
      "Progressing",
      `waiting for the deployment ${resources.of(cluster).name}, which depends on it`,
    );
    expect(await cluster.image()).toBe("app:1");
    await fleet.workload.api.patch(
      CONFIG_MAP,
      { namespace: cluster.name, name: "resource" },
      { metadata: { finalizers: null } },
    );
    await Promise.all([operator.gone(), resources.gone()]);
    expect(await cluster.image()).toBeUndefined();
  });
});

it("repairs from the store a release that the registry has collected, and gets out of one that is really gone", async () => {
  const stages = [{ name: "all", clusterSelector: {}, approval: "Manual" }];
  const set = await fleet.set(addOn("app:1"), { rollout: { stages } });
  const cluster = await fleet.cluster(set.labels);
  await set.ready("1 cluster");
  const deployment = set.of(cluster);
  const [, digest] = (await deployment.get()).spec.revision.split("@");
  await set.ship(addOn("app:2"));
  const collected = await fetch(
    `http://${fleet.registry}/v2/${fleet.namespace}/${set.name}/manifests/${digest}`,
    { method: "DELETE" },
  );
  expect(collected.status).toBe(202);
  const restart = async (options) => {
    await fleet.controller.daemon.stop();
    await fleet.startController([], options);
  };

  await restart({ storageDir: fleet.controller.storageDir });
  await fleet.remove(await cluster.settings());
  await until("the repair", cluster.settings);

  await restart();
  await deployment.reason("ArtifactUnavailable", "it is gone from");
  await set.approve();
  await set.ready("1 cluster");
  expect(await cluster.image()).toBe("app:2");
});

it("starts no rollout for a deletion policy that brings the template's defaults with it", async () => {
  const set = await fleet.set([configMap(`policy-${fleet.namespace}`, {}, { namespace: "default" })], {
    template: null,
  });
  const cluster = await fleet.cluster(set.labels);
  const before = await set.ready("1 cluster");
  await set.patch({ spec: { template: { spec: { deletionPolicy: "Orphan" } } } });
  const after = await set.ready("1 cluster");
  expect(after.metadata.annotations).toEqual(before.metadata.annotations);
  expect((await set.of(cluster).get()).spec.deletionPolicy).toBe("Orphan");
});
