import { beforeAll, expect, it } from "vitest";
import { BUNDLE_DEPLOYMENT } from "../../../schemas/api/bundle-deployment.ts";
import { BUNDLE_SET } from "../../../schemas/api/bundle-set.ts";
import { BUNDLE } from "../../../schemas/api/bundle.ts";
import { findCondition } from "../../../schemas/api/resource.ts";
import { CONFIG_MAP, SECRET } from "../../../src/kube/resource-types.ts";
import { listAll } from "../../../src/kube/watch.ts";
import { useBed } from "../../support/files.ts";
import { addOn, Fleet, imagesOf } from "../../support/fleet.ts";
import { move } from "../../support/move.ts";
import { configMap, secret } from "../../support/objects.ts";
import { Handle } from "../../support/tenant.ts";

const bed = useBed();
const fleet = new Fleet(bed);
beforeAll(() => fleet.start());

/** Release 2 brings a Secret that an operator fills in. */
const release = (number) => [
  configMap("settings", { release: `${number}` }),
  ...(number > 1 ? [secret("keys")] : []),
];
const fillIn = (namespace) =>
  fleet.workload.api.patch(
    SECRET,
    { namespace, name: "keys" },
    { stringData: { key: "precious" } },
    { fieldManager: "operator" },
  );
const stateOf = async (namespace) => ({
  release: (await fleet.workload.get("v1", "ConfigMap", "settings", namespace)).data.release,
  key: (await fleet.workload.get("v1", "Secret", "keys", namespace))?.data?.key,
});
const INTACT = { release: "2", key: btoa("precious") };
const HELD = "newer state of this deployment";

/** Gives a lone deployment, a pinned one, an automatic set and a manual one release 1, and takes `backUp` before release 2. */
async function upgradeAfter(backUp) {
  const [lone, pinned] = await Promise.all(
    [0, 1].map(async () => {
      const namespace = await fleet.workloadNamespace();
      const addOn = await fleet.addOn(release(1), { defaultNamespace: namespace });
      return Object.assign(addOn, { namespace, first: (await addOn.ready()).status.appliedRevision });
    }),
  );
  await pinned.patch({ spec: { revision: pinned.first } });
  const stages = [{ name: "all", clusterSelector: {}, approval: "Manual" }];
  const [automatic, manual] = await Promise.all(
    [{}, { stages }].map(async (rollout) => {
      const set = await fleet.set(release(1), { rollout });
      const clusters = [await fleet.cluster(set.labels), await fleet.cluster(set.labels)];
      return Object.assign(set, { clusters, firstRelease: (await set.ready("2 clusters")).status.release });
    }),
  );
  await pinned.ready();
  const backup = await backUp();

  await pinned.patch({ spec: { revision: null } });
  for (const addOn of [lone, pinned]) await addOn.ready(await addOn.ship(release(2)));
  for (const set of [automatic, manual]) await set.ship(release(2));
  await manual.reason("ApprovalRequired");
  await manual.approve();
  for (const set of [automatic, manual]) await set.ready("2 clusters");
  const namespaces = [
    lone.namespace,
    pinned.namespace,
    ...[automatic, manual].flatMap((set) => set.clusters.map(({ name }) => name)),
  ];
  for (const namespace of namespaces) await fillIn(namespace);
  await fleet.controller.daemon.stop();
  return { lone, pinned, automatic, manual, namespaces, backup };
}

async function expectNothingLost({ lone, pinned, automatic, manual, namespaces }) {
  await fleet.startController();
  await pinned.reason("ApprovalRequired", HELD);
  for (const cluster of manual.clusters) await manual.of(cluster).reason("ApprovalRequired", HELD);
  // These come to want release 2 by themselves.
  await lone.until(
    "release 2",
    ({ status }) => status.appliedRevision && status.appliedRevision !== lone.first,
  );
  await lone.ready();
  await automatic.until(
    "release 2",
    ({ status }) =>
      status.release && status.release !== automatic.firstRelease && status.stableRelease === status.release,
  );
  await manual.until("the stage's question alone", ({ status }) =>
    status.pendingApprovals?.every(({ message }) => message.includes("stage")),
  );
  await manual.approve();
  await manual.ready("2 clusters");
  for (const namespace of namespaces) expect(await stateOf(namespace)).toEqual(INTACT);
}

it("loses nothing when etcd is restored from a backup, and goes back only when that is approved", async () => {
  const { server } = fleet.management;
  const world = await upgradeAfter(() => server.backUp());
  await server.restore(world.backup);
  await expectNothingLost(world);

  const { pinned } = world;
  const [{ id }] = (await bed.json(["approve", `bundledeployment/${pinned.name}`, ...fleet.clusterFlags]))
    .approved;
  const { metadata } = await pinned.ready(pinned.first);
  expect(await stateOf(pinned.namespace)).toEqual({ release: "1", key: undefined });

  // A backup that holds that approval does not cover the state after it.
  await pinned.patch({ spec: { revision: null } });
  await pinned.until("release 2", ({ status }) => status.appliedRevision !== pinned.first);
  const annotations = { ...metadata.annotations, "kubebundle.dev/approved": id };
  await pinned.patch({ metadata: { annotations }, spec: { revision: pinned.first } });
  await pinned.reason("ApprovalRequired", HELD);
});

it("accepts the older state in all clusters of a set with one approval", async () => {
  const set = await fleet.set(release(1));
  const clusters = [await fleet.cluster(set.labels), await fleet.cluster(set.labels)];
  await set.ready("2 clusters");
  const backup = (await resources()).filter(({ metadata }) => metadata.name.startsWith(set.name));
  await set.ship(release(2));
  await set.ready("2 clusters");
  await fleet.controller.daemon.stop();
  await fleet.push(set.name, release(1));
  await recreate(backup);
  await fleet.startController();
  for (const cluster of clusters) await set.of(cluster).reason("ApprovalRequired", HELD);
  await set.reconcile();
  expect((await set.approve()).approved).toHaveLength(1);
  await set.ready("2 clusters");
  for (const { name } of clusters) expect((await stateOf(name)).release).toBe("1");
});

it("survives clusterctl move in the middle of a rollout, with no write to any workload cluster", async () => {
  const source = await new Fleet(bed).startShared({ management: fleet.management });
  const target = Object.assign(new Fleet(bed), { namespace: source.namespace });
  await target.startShared();
  const stages = [{ name: "canary", clusterSelector: { matchLabels: { canary: "yes" } }, soak: "1h" }];
  await source.put(secret("cloud", { A: "b" }));
  const set = await source.set(addOn("app:1"), {
    rollout: { stages },
    template: { variablesFrom: [{ secretRef: { name: "cloud" } }] },
  });
  const clusters = [await source.cluster({ ...set.labels, canary: "yes" }), await source.cluster(set.labels)];
  await set.ready("2 clusters");
  await set.ship(addOn("app:2"));
  const { message, status } = await set.reason("Progressing", "soaking");
  expect(status.leftBehindOnMove).toEqual(["Secret/cloud"]);
  await source.put(secret("cloud", { A: "b" }, { labels: { "clusterctl.cluster.x-k8s.io/move": "" } }));
  await set.until("nothing to be left behind", (resource) => !resource.status.leftBehindOnMove);
  const writes = () => source.writesTo(...clusters.map(({ name }) => name));
  const before = await writes();

  const moved = await move(source, target, clusters);
  expect(
    moved
      .map(({ kind }) => kind)
      .filter((kind) => /Bundle|ConfigMap/.test(kind))
      .sort(),
  ).toEqual(["Bundle", "BundleDeployment", "BundleDeployment", "BundleSet", "ConfigMap", "ConfigMap"]);
  const arrived = new Handle(target, set.type, set.name);
  await arrived.until("both clusters to report", (resource) => resource.status.clusters?.ready === 2);
  expect(findCondition((await arrived.reconcile()).status, "Ready").message).toBe(message);
  const names = async ({ management, namespace: name }) =>
    (await management.kubectl(["get", "kubebundle,configmaps", "-n", name, "-o", "name"]))
      .split("\n")
      .filter(Boolean);
  expect([await names(source), (await names(target)).length, await writes()]).toEqual([[], 6, before]);

  await arrived.patch({ spec: { rollout: { stages: [{ ...stages[0], soak: "100ms" }] } } });
  await arrived.ready("2 clusters");
  expect(await imagesOf(clusters)).toEqual(["app:2", "app:2"]);
});

/** Replaces the resources with these copies, which get new UIDs and have no status, as Velero does. */
async function recreate(objects, keep = (metadata) => metadata) {
  const { api } = fleet.management;
  for (const object of await resources()) {
    const type = await fleet.management.typeOf(object);
    await api.delete(type, await api.patch(type, object.metadata, { metadata: { finalizers: null } }));
  }
  for (const { status, metadata, ...object } of objects) {
    const { name, namespace, labels, annotations, finalizers } = metadata;
    await api.create(await fleet.management.typeOf(object), {
      ...object,
      metadata: keep({ name, namespace, labels, annotations, finalizers }),
    });
  }
}

async function resources() {
  const lists = [BUNDLE_DEPLOYMENT, BUNDLE, BUNDLE_SET, CONFIG_MAP].map((type) =>
    listAll(fleet.management.api, { type, namespace: fleet.namespace }),
  );
  return (await Promise.all(lists)).flatMap(({ objects }) => objects);
}

it("loses nothing in a restore that gives new UIDs, also where it lacks a set's deployment", async () => {
  await fleet.controller.daemon.stop();
  await recreate([]);
  await fleet.startController();
  const world = await upgradeAfter(resources);
  const missing = world.manual.of(world.manual.clusters[1]).name;
  await recreate(world.backup.filter(({ metadata }) => metadata.name !== missing));
  await expectNothingLost(world);

  // An older state uninstalls nothing either.
  const { pinned } = world;
  await pinned.delete();
  await pinned.reason("ApprovalRequired", "would uninstall");
  expect(await stateOf(pinned.namespace)).toEqual(INTACT);
  await bed.json(["approve", `bundledeployment/${pinned.name}`, ...fleet.clusterFlags]);
  await pinned.gone();

  // Resources that come from Git again have no annotations, and mean what they say.
  await fleet.controller.daemon.stop();
  for (const { name } of [world.lone, world.manual]) await fleet.push(name, release(1));
  const inGit = (await resources()).filter(({ metadata }) => !metadata.labels?.["kubebundle.dev/set"]);
  await recreate(inGit, ({ name, namespace }) => ({ name, namespace }));
  await fleet.startController();
  await Promise.all([world.lone.ready(), world.manual.ready("2 clusters")]);
  for (const namespace of [world.lone.namespace, world.manual.clusters[0].name])
    expect((await stateOf(namespace)).release).toBe("1");
});

it("holds older copies that would undo an ended mode, prune what was kept, or come from before times were written", async () => {
  const cases = {
    once: (addOn) => addOn.patch({ spec: { mode: "InstallOnce" } }),
    kept: async (addOn) => {
      await addOn.patch({ spec: { prune: "Never" } });
      await addOn.ship(release(1));
    },
    untimed: async (addOn) => {
      await addOn.patch({ spec: { revision: null } });
      await addOn.ship(release(3));
    },
  };
  const addOns = await Promise.all(
    Object.entries(cases).map(async ([name, change]) => {
      const addOn = await fleet.addOn(
        release(2),
        { defaultNamespace: await fleet.workloadNamespace() },
        name,
      );
      const { status } = await addOn.ready();
      if (name === "untimed") await addOn.patch({ spec: { revision: status.appliedRevision } });
      const backup = await addOn.ready();
      if (name === "untimed") delete backup.metadata.annotations["kubebundle.dev/last-write"];
      await change(addOn);
      await addOn.reconcile();
      await addOn.ready();
      return { addOn, backup };
    }),
  );
  for (const { addOn, backup } of addOns) {
    await addOn.patch([
      { op: "replace", path: "/spec", value: backup.spec },
      { op: "replace", path: "/metadata/annotations", value: backup.metadata.annotations },
    ]);
    await addOn.reason("ApprovalRequired", HELD);
  }
});
