import { expect, it } from "vitest";
import { CachedObjectReader } from "../../../controller/runtime/object-reader.ts";
import { ReleaseStore } from "../../../controller/set/release-store.ts";
import { ANNOTATIONS, SET_LABEL } from "../../../schemas/api/annotations.ts";
import { findCondition } from "../../../schemas/api/resource.ts";
import { Release } from "../../../src/fleet/release.ts";
import { CONFIG_MAP } from "../../../src/kube/resource-types.ts";
import { listAll } from "../../../src/kube/watch.ts";
import { relay } from "../../bed/relay.ts";
import { until } from "../../bed/until.ts";
import { useBed } from "../../support/files.ts";
import { addOn, useFleet } from "../../support/fleet.ts";
import { configMap, namespace } from "../../support/objects.ts";
import { Handle, uniqueName } from "../../support/tenant.ts";

const bed = useBed();
const fleet = useFleet(bed);

async function installed(spec, options) {
  const set = await fleet.set(addOn("app:1"), spec);
  const cluster = await fleet.cluster(set.labels, options);
  await set.ready("1 cluster");
  return { set, cluster };
}

it("repairs and deletes nothing in a paused cluster, and catches up afterwards", async () => {
  const { set, cluster } = await installed();
  await cluster.patch({ metadata: { annotations: { "cluster.x-k8s.io/paused": "" } } });
  await set.of(cluster).until("the pause", ({ status }) => findCondition(status, "Paused"));
  await fleet.remove(await cluster.settings());
  await set.delete();
  await set.reason("Progressing", "paused");
  expect((await set.of(cluster).get()).metadata.deletionTimestamp).toBeUndefined();
  await set.of(cluster).delete();
  await set.of(cluster).reason("Paused", "resume it to uninstall");
  expect([await cluster.settings(), await cluster.image()]).toEqual([undefined, "app:1"]);
  await cluster.patch({ metadata: { annotations: { "cluster.x-k8s.io/paused": null } } });
  await set.gone();
  expect(await cluster.image()).toBeUndefined();
});

it("removes the deployments of a Cluster that is being deleted without asking its API server, also for a deployment of its own", async () => {
  const address = fleet.workload.api.server.host;
  const link = await relay(bed, address);
  const { set, cluster } = await installed(
    {},
    { kubeconfig: fleet.workload.kubeconfig.replace(address, link.host) },
  );
  const single = await fleet.addOn([configMap("single", { pods: "${PODS}" })], {
    target: { cluster: { name: cluster.name } },
    defaultNamespace: "${CLUSTER_NAME}",
    variables: [{ name: "PODS", value: "${POD_CIDR}" }],
  });
  await single.ready();
  expect((await fleet.workload.get("v1", "ConfigMap", "single", cluster.name)).data.pods).toBe("10.1.0.0/16");
  link.goDown();
  await cluster.patch({ metadata: { finalizers: ["cluster.cluster.x-k8s.io/test"] } });
  await cluster.delete();
  await set.of(cluster).gone();
  await single.reason("ClusterNotReady", "is being deleted");
  await single.delete();
  await single.gone();
});

it("gives everything again to a cluster that was rebuilt under its name while the controller was down", async () => {
  const { set, cluster } = await installed({ template: { mode: "InstallOnce" } });
  await fleet.controller.daemon.stop();
  await cluster.delete();
  const server = await bed.startCluster({ nodes: true });
  await server.apply(namespace(cluster.name));
  await fleet.cluster(set.labels, { name: cluster.name, server });
  await fleet.startController();
  await until("the add-on", () => server.get("apps/v1", "DaemonSet", "agent", cluster.name));
  await set.ready("1 cluster");
});

it("takes back the releases and deployments that an earlier set of its name left with no owner", async () => {
  const { set, cluster } = await installed();
  const { spec, status } = await set.until("a stable release", (resource) => resource.status.stableRelease);
  const release = new Handle(fleet, CONFIG_MAP, `${set.name}-release-${status.release}`);
  await fleet.management.kubectl([
    "delete",
    "bundleset",
    set.name,
    "-n",
    fleet.namespace,
    "--cascade=orphan",
    "--wait=false",
  ]);
  await set.until("our finalizer to go", ({ metadata }) => metadata.finalizers.length === 1);
  // As the garbage collector does.
  await release.patch({ metadata: { ownerReferences: null } });
  await set.patch({ metadata: { finalizers: null } });
  expect(await cluster.image()).toBe("app:1");
  const { uid } = (await set.put(spec)).metadata;
  for (const owned of [release, set.of(cluster)])
    await owned.until("its new owner", ({ metadata }) => metadata.ownerReferences?.[0].uid === uid);
});

async function storedReleases({ name }) {
  const selection = { type: CONFIG_MAP, namespace: fleet.namespace, labelSelector: `${SET_LABEL}=${name}` };
  const { objects } = await listAll(fleet.management.api, selection);
  return objects.map(({ metadata }) => metadata.name.split("-").at(-1));
}

it("deletes a release that was stored, but taken back before it could be recorded", async () => {
  const { set } = await installed();
  const stable = await storedReleases(set);
  const policy = { apiVersion: "admissionregistration.k8s.io/v1", metadata: { name: set.name } };
  const rule = {
    apiGroups: ["kubebundle.dev"],
    apiVersions: ["*"],
    operations: ["UPDATE"],
    resources: ["bundlesets"],
    resourceNames: [set.name],
  };
  await fleet.management.apply({
    ...policy,
    kind: "ValidatingAdmissionPolicy",
    spec: {
      matchConstraints: { resourceRules: [rule] },
      validations: [{ expression: "object.metadata.annotations == oldObject.metadata.annotations" }],
    },
  });
  await fleet.management.apply({
    ...policy,
    kind: "ValidatingAdmissionPolicyBinding",
    spec: { policyName: set.name, validationActions: ["Deny"] },
  });
  await until("the record to be frozen", () =>
    set.patch({ metadata: { annotations: { probe: uniqueName("probe") } } }).then(
      () => false,
      ({ message }) => message.includes("ValidatingAdmissionPolicy"),
    ),
  );
  await set.patch({ spec: { template: { spec: { interval: "2h" } } } });
  await until("the new release", async () => (await storedReleases(set)).length === 2);
  await set.patch({ spec: { template: { spec: { interval: "1h" } } } });
  await until("its deletion", async () => (await storedReleases(set)).length === 1);
  expect(await storedReleases(set)).toEqual(stable);
});

/** Two releases of a set that the controller leaves alone, in a store whose watch has told of neither. */
async function unwatchedReleases() {
  const { api } = fleet.management;
  const store = new ReleaseStore(api, new CachedObjectReader(api, CONFIG_MAP));
  const handle = await fleet.set(undefined, { suspend: true });
  const set = await handle.get();
  const [old, present] = ["old", "present"].map((name) => Release.of({ bundles: [{ name }] }, []));
  for (const release of [old, present]) await store.write(set, release);
  const record = { version: 1, target: present.id };
  await handle.patch({ metadata: { annotations: { [ANNOTATIONS.rollout.key]: JSON.stringify(record) } } });
  return { store, set, old, present, record, stored: () => storedReleases(handle) };
}

it("deletes an old release of which the watch has not yet told, and nothing that only looks like one", async () => {
  const { store, set, present, record, stored } = await unwatchedReleases();
  const labelled = new Handle(fleet, CONFIG_MAP, `${set.metadata.name}-release-notes`);
  await fleet.put(configMap(labelled.name, { text: "mine" }));
  await labelled.patch({ metadata: { labels: { [SET_LABEL]: set.metadata.name } } });
  await store.keepOnly(set, new Set([present.id]), record);
  expect(await stored()).toEqual([present.id, "notes"]);
});

it("spares a release until no deployment names it, whatever the cache says", async () => {
  const { store, set, old, present, record, stored } = await unwatchedReleases();
  const canary = await fleet.deployment(uniqueName("canary"), { suspend: true });
  const assign = ({ id }) =>
    canary.patch({
      metadata: {
        labels: { [SET_LABEL]: set.metadata.name },
        annotations: { [ANNOTATIONS.release.key]: id },
      },
    });
  await assign(old);
  expect(await store.keepOnly(set, new Set([present.id]), record)).toBe(false);
  expect(await stored()).toHaveLength(2);
  await assign(present);
  expect(await store.keepOnly(set, new Set([present.id]), record)).toBe(true);
  expect(await stored()).toEqual([present.id]);
});

it("deletes no release on the word of an outdated set", async () => {
  const { store, set, old, stored } = await unwatchedReleases();
  await expect(store.keepOnly(set, new Set([old.id]), { version: 1, target: old.id })).rejects.toThrow(
    "has just changed",
  );
  expect(await stored()).toHaveLength(2);
});
