import { expect, it } from "vitest";
import { NEVER_READY } from "../../bed/nodes.ts";
import { useBed } from "../../support/files.ts";
import { configMap, inNamespace, marked, widget, widgetCrd, workload } from "../../support/objects.ts";
import { useTenant } from "../../support/tenant.ts";

const bed = useBed();
const tenant = useTenant(bed);

const exist = (objects) => tenant.exist(objects);

it("holds a wave until the lower ones are healthy, and puts a custom resource before its operator", async () => {
  const name = await tenant.workloadNamespace();
  const group = `${name}.example`;
  const version = (image) =>
    inNamespace(name, [
      workload("Deployment", "operator", { image }),
      widget(group, "w", marked("wave", "-1")),
      configMap("last", {}, marked("wave", "1")),
    ]);
  const [operator, custom, last] = version(NEVER_READY);
  const addOn = await tenant.addOn([widgetCrd(group), operator, custom, last]);
  expect(
    (await addOn.reason("Progressing", "operator .*1 object of later waves")).status.appliedRevision,
  ).toBeUndefined();
  expect(await exist([last])).toEqual([false]);
  const created = (await tenant.workload.writes()).filter(
    ({ requestURI, responseStatus }) => requestURI.includes(`/${name}/`) && responseStatus.code === 201,
  );
  expect(created.map(({ requestURI }) => /(\w+)\?/.exec(requestURI)[1])).toEqual(["w", "operator"]);
  await addOn.ready(await addOn.ship([widgetCrd(group), ...version("app:1")]));
  expect(await exist([last])).toEqual([true]);
});

it("gives a DaemonSet no new content while its ConfigMap is refused, and prunes nothing", async () => {
  const name = await tenant.workloadNamespace();
  const [agent, old] = inNamespace(name, [workload("DaemonSet", "agent"), configMap("old")]);
  const addOn = await tenant.addOn([agent, old]);
  await addOn.ready();
  await addOn.ship(
    inNamespace(name, [
      workload("DaemonSet", "agent", { image: "app:2" }),
      configMap("new", { "bad key": "" }),
    ]),
  );
  await addOn.reason("ApplyFailed", "ConfigMap .*/new");
  expect([(await tenant.live(agent)).metadata.generation, await exist([old])]).toEqual([1, [true]]);
});

it("prunes before applying, or never, when told to", async () => {
  const name = await tenant.workloadNamespace();
  const [kept, first, second, stuck] = inNamespace(name, [
    configMap("kept"),
    configMap("first"),
    configMap("second"),
    workload("DaemonSet", "stuck", { image: NEVER_READY }),
  ]);
  const addOn = await tenant.addOn([kept, first], { prune: "Never" });
  await addOn.ready();
  await addOn.ready(await addOn.ship([kept, second]));
  expect(await exist([first, second])).toEqual([true, true]);
  await addOn.patch({ spec: { prune: "BeforeApply" } });
  await addOn.ship([kept, stuck]);
  await addOn.reason("Progressing", "stuck");
  expect(await exist([first, second, stuck])).toEqual([false, false, true]);
});

it("creates an IfAbsent object but never changes it, nor deletes one that was already there", async () => {
  const name = await tenant.workloadNamespace();
  const version = (value) =>
    inNamespace(
      name,
      ["theirs", "ours"].map((object) => configMap(object, { value }, marked("apply", "IfAbsent"))),
    );
  const [theirs, ours] = version("1");
  const before = await tenant.workload.apply(configMap("theirs", { value: "kept" }, { namespace: name }));
  const addOn = await tenant.addOn([theirs, ours]);
  await addOn.ready();
  await addOn.ready(await addOn.ship(version("2")));
  expect((await tenant.live(ours)).data).toEqual({ value: "1" });
  await addOn.ship([configMap("typo", {}, marked("apply", "ifabsent"))]);
  await addOn.reason("InvalidManifest", "must be IfAbsent or Recreate");
  await addOn.delete();
  await addOn.gone();
  expect([await tenant.live(theirs), await tenant.live(ours)]).toEqual([before, undefined]);
});

it("recreates only on request, and only for an immutable field", async () => {
  const namespace = await tenant.workloadNamespace();
  const version = (data, marks) => [
    { ...configMap("fixed", data, { namespace, ...marks }), immutable: true },
  ];
  const addOn = await tenant.addOn(version({ a: "1" }));
  await addOn.ready();
  const live = () => tenant.live(version()[0]);
  const { uid } = (await live()).metadata;
  await addOn.ship(version({ a: "2" }));
  await addOn.reason("ApplyFailed", "immutable");
  await addOn.ship(version({ "bad key": "2" }, marked("apply", "Recreate")));
  await addOn.reason("ApplyFailed", "bad key");
  expect((await live()).metadata.uid).toBe(uid);
  await addOn.ready(await addOn.ship(version({ a: "2" }, marked("apply", "Recreate"))));
  expect((await live()).data).toEqual({ a: "2" });
});

it("acts in its own cluster as a ServiceAccount, which real RBAC confines, and falls back to the interval without watch rights", async () => {
  const own = configMap("own", undefined, { namespace: tenant.namespace });
  const local = (object) =>
    tenant.management.get("v1", "ConfigMap", object.metadata.name, object.metadata.namespace);
  const addOn = await tenant.addOn([own], { target: { local: {} } });
  await addOn.reason("ClusterError", `system:serviceaccount:${tenant.namespace}:default.* cannot get`);

  const kubectl = (command) => tenant.management.kubectl([...command.split(" "), "-n", tenant.namespace]);
  await kubectl("create role addons --verb=get,create,update,patch,delete --resource=configmaps,secrets");
  await kubectl(`create rolebinding addons --role=addons --serviceaccount=${tenant.namespace}:addons`);
  await addOn.patch({ spec: { serviceAccountName: "addons", interval: "300ms" } });
  await addOn.ready();
  await kubectl("delete configmap own");
  await addOn.event("DriftRepaired");

  const foreign = configMap("foreign", undefined, { namespace: "kube-system" });
  await addOn.ship([own, foreign]);
  await addOn.reason("ApplyFailed", "kube-system/foreign: .*forbidden");
  expect([await local(own), await local(foreign)]).toEqual([expect.anything(), undefined]);
  await addOn.ready(await addOn.ship([own]));
  await addOn.delete();
  await addOn.gone();
  expect(await local(own)).toBeUndefined();
});
