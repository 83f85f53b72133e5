import { once } from "node:events";
import { createServer } from "node:net";
import { describe, expect, it } from "vitest";
import { findCondition } from "../../../schemas/api/resource.ts";
import { SECRET } from "../../../src/kube/resource-types.ts";
import { NEVER_READY } from "../../bed/nodes.ts";
import { listenOn, relay } from "../../bed/relay.ts";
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
import { uniqueName, useTenant } from "../../support/tenant.ts";

const bed = useBed();
const tenant = useTenant(bed);

async function configMaps(...names) {
  return inNamespace(
    await tenant.workloadNamespace(),
    names.map((name) => configMap(name)),
  );
}
const exist = (objects) => tenant.exist(objects);

it("installs definitions first, updates and prunes with a new version, and uninstalls", async () => {
  const name = uniqueName("apps");
  const crd = widgetCrd(`${name}.example`);
  const space = namespace(name);
  const [custom, agent, old, settings] = inNamespace(name, [
    widget(`${name}.example`, "w"),
    workload("DaemonSet", "agent"),
    configMap("old"),
    configMap("settings", { a: "1", b: "1" }),
  ]);
  const addOn = await tenant.addOn([custom, agent, old, settings, crd, space]);
  await addOn.ready("6 objects");
  expect((await addOn.events()).filter(({ type }) => type === "Warning")).toEqual([]);
  expect(await tenant.inventory(addOn.name)).toMatchObject({ version: 1, entries: { length: 6 } });
  expect((await tenant.live(settings)).metadata.labels).toBeUndefined();

  const revision = await addOn.ship([custom, agent, { ...settings, data: { a: "2" } }, crd, space]);
  expect((await addOn.ready(revision)).status.appliedRevision).toBe(revision);
  expect((await tenant.live(settings)).data).toEqual({ a: "2" });
  expect(await tenant.live(old)).toBeUndefined();
  await addOn.event("Pruned", `deleted ConfigMap ${name}/old`);

  await addOn.delete();
  await addOn.gone();
  expect(await exist([custom, agent, settings, crd, space])).toEqual([false, false, false, true, true]);
  expect((await tenant.live(crd)).metadata.annotations).toBeUndefined();
  expect(await tenant.inventory(addOn.name)).toBeUndefined();
});

it("sends every field and every character as kubectl would read them", async () => {
  const name = await tenant.workloadNamespace();
  const files = {
    "crd.YAML": [widgetCrd(`${name}.example`)],
    "widget.yml": `apiVersion: ${name}.example/v1\nkind: Widget\nmetadata: {name: w, namespace: ${name}}\nspec: {mode: 0644, flag: yes, day: 2001-01-01, big: 9007199254740993, text: "a\\u0085\\u007Fb😀"}`,
    "role.json": JSON.stringify({
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "ClusterRole",
      metadata: { name: `MyRole:${name}`, namespace: "ignored" },
    }),
    "README.md": "not: [yaml",
  };
  await (await tenant.addOn(files)).ready("3 objects");
  const printed = await tenant.workload.kubectl([
    "get",
    "--raw",
    `/apis/${name}.example/v1/namespaces/${name}/widgets/w`,
  ]);
  expect(JSON.parse(printed).spec).toMatchObject({
    mode: 420,
    flag: true,
    day: "2001-01-01",
    text: "a\u0085\u007Fb😀",
  });
  expect(printed).toContain('"big":9007199254740993');
  expect(
    await tenant.workload.get("rbac.authorization.k8s.io/v1", "ClusterRole", `MyRole:${name}`),
  ).toBeDefined();
});

it("prunes only once the new version is healthy", async () => {
  const name = await tenant.workloadNamespace();
  const agent = (suffix, image) => workload("DaemonSet", `agent-${suffix}`, { namespace: name, image });
  const settings = configMap("settings", {}, { namespace: name });
  const addOn = await tenant.addOn([settings, agent("old")]);
  await addOn.ready();
  await addOn.ship([settings, agent("new", NEVER_READY)]);
  await addOn.reason("Progressing", `DaemonSet ${name}/agent-new .0 of 2 pods are ready`);
  expect(await exist([agent("old")])).toEqual([true]);
  await addOn.ready(await addOn.ship([settings, agent("new")]));
  expect(await exist([agent("old"), agent("new")])).toEqual([false, true]);
});

it("repairs an edit and a deletion on a reconcile, where drift is not watched", async () => {
  const [edited, deleted] = await configMaps("edited", "deleted");
  const addOn = await tenant.addOn([edited, deleted], { driftDetection: "Interval" });
  await addOn.ready();
  await tenant.workload.apply({ ...edited, data: { key: "edited" } }, "someone");
  await tenant.workload.api.delete(await tenant.workload.typeOf(deleted), deleted);
  await addOn.reconcile();
  expect([(await tenant.live(edited)).data, (await tenant.live(deleted)).data]).toEqual([
    edited.data,
    deleted.data,
  ]);
});

it("stalls a second deployment of the same instance, whose deletion removes nothing", async () => {
  const [first, second] = await configMaps("first", "second");
  const holder = await tenant.addOn([first]);
  await holder.ready();
  const rival = await tenant.addOn([second], { instance: holder.name });
  expect(findCondition((await rival.reason("InstanceConflict", holder.name)).status, "Stalled").status).toBe(
    "True",
  );
  await rival.delete();
  await rival.gone();
  expect(await exist([first, second])).toEqual([true, false]);
});

async function leftBehind(patch) {
  const objects = await configMaps("kept", "dropped");
  const addOn = await tenant.addOn(objects);
  await addOn.ready();
  await addOn.patch(patch);
  await addOn.delete();
  await addOn.gone();
  expect(await exist(objects)).toEqual([true, true]);
  return [addOn.name, ...objects];
}

it("leaves objects and inventory under clusterctl move, for the same instance to take over", async () => {
  const [instance, kept, dropped] = await leftBehind({
    metadata: { annotations: { "clusterctl.cluster.x-k8s.io/delete-for-move": "" } },
  });
  await (await tenant.addOn([kept], { instance })).ready();
  expect(await exist([kept, dropped])).toEqual([true, false]);
});

it("orphans its objects under the Orphan policy, so that any deployment can adopt and change them", async () => {
  const [name, kept, dropped] = await leftBehind({ spec: { deletionPolicy: "Orphan" } });
  expect(await tenant.inventory(name)).toBeUndefined();
  await (await tenant.addOn([{ ...kept, data: { other: "content" } }])).ready();
  expect([(await tenant.live(kept)).data, await exist([dropped])]).toEqual([{ other: "content" }, [true]]);
});

it("does not delete a Namespace or CRD, even one marked Always, that wanted objects still need", async () => {
  const name = uniqueName("apps");
  const annotations = { "kubebundle.dev/prune": "Always" };
  const space = namespace(name, { annotations });
  const crd = widgetCrd(`${name}.example`, { annotations });
  const custom = widget(`${name}.example`, "w", { namespace: name });
  const addOn = await tenant.addOn([space, crd, custom]);
  await addOn.ready();
  await addOn.ready(await addOn.ship([custom]));
  for (const object of [space, crd, custom])
    expect((await tenant.live(object)).metadata.deletionTimestamp).toBeUndefined();
});

it("shares equal content, reports different content, and moves on once both owners agree", async () => {
  const name = await tenant.workloadNamespace();
  const version = (image) => [
    workload("DaemonSet", "shared", {
      namespace: name,
      image,
      container: { args: [], resources: { limits: { cpu: "1000m" } } },
    }),
  ];
  const image = async () => (await tenant.live(version()[0]))?.spec.template.spec.containers[0].image;
  const one = await tenant.addOn(version("app:1"));
  const two = await tenant.addOn(version("app:1"));
  await Promise.all([one.ready(), two.ready()]);
  const revision = await one.ship(version("app:2"));
  await one.reason("OwnershipConflict", two.name);
  expect(await image()).toBe("app:1");
  await two.ready(await two.ship(version("app:2")));
  await one.ready(revision);

  await one.delete();
  await one.gone();
  expect(await image()).toBe("app:2");
  await two.delete();
  await two.gone();
  expect(await image()).toBeUndefined();
});

it("adopts what kubectl installed, so that a dropped field goes and a restart mark stays", async () => {
  const name = await tenant.workloadNamespace();
  const agent = (labels) => workload("DaemonSet", "agent", { namespace: name, labels });
  await tenant.workload.kubectl(["apply", "-f", "-"], JSON.stringify(agent({ kept: "a", dropped: "b" })));
  await tenant.workload.kubectl(["rollout", "restart", "-n", name, "daemonset/agent"]);
  const before = await tenant.live(agent());
  await (await tenant.addOn([agent({ kept: "a" })])).ready();
  const after = await tenant.live(agent());
  expect([after.metadata.uid, after.metadata.labels, after.spec]).toEqual([
    before.metadata.uid,
    { kept: "a" },
    before.spec,
  ]);
});

it("renders the Bundlefile's parts and variables, and writes nothing while one is missing", async () => {
  const name = await tenant.workloadNamespace();
  const files = {
    Bundlefile: "variables:\n  MTU: {type: integer}\n  MODE: {default: ipip}\nparts: {main: {path: main}}",
    "main/a.yaml": [configMap("a", { mtu: "mtu=${MTU}", mode: "${MODE}" }, { namespace: name })],
    "other.yaml": [configMap("other", {}, { namespace: name })],
  };
  const addOn = await tenant.addOn(files, { parts: ["main"] });
  await addOn.reason("InvalidManifest", "no value: MTU");
  expect(await tenant.inventory(addOn.name)).toBeUndefined();
  await addOn.patch({ spec: { variables: [{ name: "MTU", value: 1440 }] } });
  await addOn.ready("1 object");
  expect((await tenant.live(files["main/a.yaml"][0])).data).toEqual({ mtu: "mtu=1440", mode: "ipip" });
});

describe("bad input names its cause, loses nothing, and recovers automatically", () => {
  it.each([
    ["broken YAML", { "a.yaml": "a: b\n c: d\n" }, "InvalidManifest", "a.yaml:2:3: this is not valid YAML"],
    ["no objects", { "README.md": "soon" }, "InvalidManifest", "no objects"],
    ["an invalid object", [configMap("Not_Valid")], "ApplyFailed", "ConfigMap default/Not_Valid: .*RFC 1123"],
    [
      "an unknown kind",
      [widget("absent.example", "w")],
      "KindNotServed",
      "does not serve Widget in absent.example/v1",
    ],
  ])("%s", async (_name, content, reason, words) => {
    const [object, kept] = await configMaps("a", "kept");
    const addOn = await tenant.addOn([object, kept]);
    const { appliedRevision } = (await addOn.ready()).status;
    const before = await tenant.live(object);
    await addOn.ship(Array.isArray(content) ? [kept, ...content] : content);
    expect((await addOn.reason(reason, words)).status.appliedRevision).toBe(appliedRevision);
    await addOn.ready(await addOn.ship([object, kept]));
    expect(await tenant.live(object)).toEqual(before);
  });

  it("a Bundle that goes missing", async () => {
    const [object] = await configMaps("a");
    const addOn = await tenant.addOn([object]);
    await addOn.ready();
    await addOn.bundle.delete();
    await addOn.reason("BundleNotReady", "does not exist");
    expect(await exist([object])).toEqual([true]);
    await tenant.bundle(addOn.name);
    await addOn.ready();
  });

  it("a damaged inventory", async () => {
    const [kept, dropped] = await configMaps("kept", "dropped");
    const addOn = await tenant.addOn([kept, dropped]);
    await addOn.ready();
    const inventory = { namespace: "kube-system", name: `kubebundle.${tenant.namespace}.${addOn.name}` };
    const { data } = await tenant.workload.api.get(SECRET, inventory);
    await tenant.workload.api.patch(SECRET, inventory, { data: { "inventory.json.gz": "AAAA" } });
    await addOn.ship([kept]);
    await addOn.reason("InventoryUnreadable", "is damaged");
    expect(await exist([kept, dropped])).toEqual([true, true]);
    await tenant.workload.api.patch(SECRET, inventory, { data });
    await addOn.ready();
    expect(await exist([kept, dropped])).toEqual([true, false]);
  });

  const address = () => tenant.workload.api.server.host;
  const targetAt = async (host, name = uniqueName("kubeconfig")) => {
    await tenant.put(secret(name, { value: tenant.workload.kubeconfig.replace(address(), host) }));
    return { target: { kubeConfig: { secretRef: { name } } } };
  };

  it("a kubeconfig Secret that comes late", async () => {
    const addOn = await tenant.addOn(await configMaps("a"), {
      target: { kubeConfig: { secretRef: { name: "late" } } },
    });
    await addOn.reason("SecretUnavailable", "late does not exist");
    await targetAt(address(), "late");
    await addOn.ready();
  });

  it("a dead workload cluster, during an update and during deletion", async () => {
    const link = await relay(bed, address());
    const [kept, first, second] = await configMaps("kept", "first", "second");
    const addOn = await tenant.addOn([kept, first], await targetAt(link.host));
    await addOn.ready();
    link.goDown();
    const revision = await addOn.ship([kept, second]);
    await addOn.reason("ClusterUnreachable", `cannot reach the cluster at ${link.host}`);
    expect(await exist([first, second])).toEqual([true, false]);
    link.isDown = false;
    await addOn.ready(revision);

    link.goDown();
    await addOn.delete();
    await addOn.reason("ClusterUnreachable", "cannot uninstall: .* set spec.deletionPolicy to Orphan");
    link.isDown = false;
    await addOn.gone();
    expect(await exist([first, second])).toEqual([false, false]);
  });

  it("clusters that never answer delay no other, and can be deleted", async () => {
    await tenant.push("shared", await configMaps("a"));
    await (await tenant.bundle("shared")).ready();
    const target = { kubeConfig: { secretRef: { name: "silent" } } };
    const stuck = await Promise.all(
      Array.from({ length: 40 }, (_, index) =>
        tenant.deployment(`stuck-${index}`, { bundleRef: { name: "shared" }, target }),
      ),
    );
    // The Secret comes last, so that all 40 deployments start to connect at the same time.
    const silent = createServer();
    const value = tenant.workload.kubeconfig.replace(
      tenant.workload.api.server.host,
      await listenOn(bed, silent),
    );
    const [[connection]] = await Promise.all([
      once(silent, "connection"),
      tenant.put(secret("silent", { value })),
    ]);
    connection.resume();
    await (await tenant.deployment("shared")).ready();
    // The controller has not yet given up its first attempt, so the healthy cluster did not wait for that.
    expect(connection.readyState).toBe("open");
    for (const deployment of stuck) await deployment.delete();
    await stuck[0].gone();
  });
});

it.each([
  { instance: "other" },
  { inventoryNamespace: "other" },
  { target: { kubeConfig: { secretRef: { name: "other" } } } },
])("the API server refuses to change %j", async (spec) => {
  const deployment = await tenant.deployment(uniqueName("fixed"), { suspend: true });
  await expect(deployment.patch({ spec })).rejects.toThrow(/is immutable/);
});
