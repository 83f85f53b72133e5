import { expect, it } from "vitest";
import { until } from "../../bed/until.ts";
import { apiProxy } from "../../support/api-proxy.ts";
import { useBed } from "../../support/files.ts";
import {
  configMap,
  inNamespace,
  namespace,
  secret,
  widget,
  widgetCrd,
  workload,
} from "../../support/objects.ts";
import { useTenant } from "../../support/tenant.ts";

const bed = useBed();
const tenant = useTenant(bed);

it("keeps a history, pins an earlier revision across a restart, and changes nothing for a pin that cannot be fetched", async () => {
  const name = await tenant.workloadNamespace();
  const version = (value) => configMap("settings", { value }, { namespace: name });
  const addOn = await tenant.addOn([version("1")]);
  const first = (await addOn.ready()).status.appliedRevision;
  const second = await addOn.ship([version("2")]);
  await addOn.ready(second);
  await tenant.controller.daemon.stop();
  await addOn.patch({ spec: { revision: first } });
  await tenant.startController();
  const { status } = await addOn.ready(first);
  expect(status.history).toMatchObject(
    [first, second, first].map((revision) => ({ revision, healthy: true })),
  );
  expect((await tenant.live(version())).data.value).toBe("1");

  // The pinned content is in the store by now, but not in the repository that the Bundle then names.
  await tenant.push("elsewhere", [version("3")]);
  await addOn.bundle.patch({ spec: { url: tenant.url("elsewhere") } });
  await addOn.reason("ArtifactUnavailable", "cannot be fetched with the current settings of the Bundle");
  expect((await tenant.live(version())).data.value).toBe("1");
});

it("goes on repairing while the latest revision is broken", async () => {
  const [settings] = await tenant.configMaps("settings");
  const addOn = await tenant.addOn([settings]);
  await addOn.ready();
  await addOn.ship({ "broken.yaml": "a: [" });
  await addOn.reason("InvalidManifest");
  await tenant.remove(settings);
  await addOn.event("DriftRepaired");
});

it("makes no write on a second reconcile or after a restart, whatever the server normalises", async () => {
  const name = await tenant.workloadNamespace();
  const role = {
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "ClusterRole",
    metadata: { name },
    aggregationRule: { clusterRoleSelectors: [{ matchLabels: { a: name } }] },
    rules: [],
  };
  const version = (key) => [
    namespace(name),
    role,
    widgetCrd(`${name}.example`),
    ...inNamespace(name, [
      secret("login", { [key]: "hunter2" }),
      widget(`${name}.example`, "w"),
      workload("Deployment", "app", {
        container: { args: [], resources: { limits: { cpu: "1000m" } } },
        creationTimestamp: null,
      }),
    ]),
  ];
  const addOn = await tenant.addOn(version("old"));
  await addOn.ready();
  await addOn.ready(await addOn.ship(version("renamed")));
  expect(Object.keys((await tenant.live(version("")[3])).data)).toEqual(["renamed"]);

  const before = await tenant.writesTo(name, addOn.name);
  expect(before.length).toBeGreaterThan(6);
  await addOn.reconcile();
  await tenant.controller.daemon.stop();
  await tenant.startController();
  await addOn.reconcile();
  expect(await tenant.writesTo(name, addOn.name)).toEqual(before);
});

it("waits quietly while a finalizer holds a deleted object, and then puts it back", async () => {
  const [held] = await tenant.configMaps("held");
  const proxy = await apiProxy(bed, tenant.workload);
  const addOn = await tenant.addOn([held], await tenant.targetOf(proxy.kubeconfig));
  await addOn.ready();
  const finalizers = (list) =>
    tenant.workload.apply({ ...held, data: undefined, metadata: { ...held.metadata, finalizers: list } });
  await finalizers(["x.example/hold"]);
  await tenant.remove(held);
  await addOn.reason("Progressing", "it is being deleted");
  await finalizers([]);
  await addOn.ready();
  expect((await tenant.live(held)).data).toEqual(held.data);
});

it("repairs the running DaemonSet while its upgrade is stuck behind a refused ConfigMap", async () => {
  const name = await tenant.workloadNamespace();
  const version = (key, image) =>
    inNamespace(name, [workload("DaemonSet", "agent", { image }), configMap("settings", { [key]: "" })]);
  const [agent] = version("key", "app:1");
  const addOn = await tenant.addOn(version("key", "app:1"));
  await addOn.ready();
  await addOn.ship(version("bad key", "app:2"));
  await addOn.reason("ApplyFailed");
  await tenant.remove(agent);
  expect((await until("the repair", () => tenant.live(agent))).spec.template.spec.containers[0].image).toBe(
    "app:1",
  );
});

it("does not write for every report of a kind whose status is no subresource", async () => {
  const name = await tenant.workloadNamespace();
  const group = `${name}.example`;
  const addOn = await tenant.addOn([widgetCrd(group), widget(group, "w", { namespace: name })]);
  await addOn.ready();
  const report = async (count) => {
    await tenant.workload.apply(widget(group, "w", { namespace: name }, { status: { count } }), "operator");
    await addOn.reconcile();
    return tenant.writesTo(name, addOn.name);
  };
  const before = await report(1);
  expect(await report(2)).toEqual(before);
});
