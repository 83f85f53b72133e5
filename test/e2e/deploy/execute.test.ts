import { beforeEach, expect, inject, it, vi } from "vitest";
import { openApplyContext } from "../../../src/apply/context.ts";
import { ownerOf } from "../../../src/apply/ownership/owner.ts";
import { resolveObjects } from "../../../src/apply/resolve.ts";
import { executePlan, planDeployment } from "../../../src/deploy/deploy.ts";
import { dryRunPlan } from "../../../src/deploy/dry-run.ts";
import { Discovery } from "../../../src/kube/discovery.ts";
import { until } from "../../bed/until.ts";
import { useBed } from "../../support/files.ts";
import { configMap, job, marked, namespace, widget, widgetCrd } from "../../support/objects.ts";
import { uniqueName } from "../../support/tenant.ts";

// These tests change the cluster between planning and executing, which no test through the controller can time.
const bed = useBed();
let cluster, home;

beforeEach(async () => {
  cluster = await bed.connect(inject("servers").workload);
  home = (await cluster.apply(namespace(uniqueName("apps")))).metadata.name;
});

async function planFor(objects, options = {}) {
  const target = { api: cluster.api, discovery: new Discovery(cluster.api, new Map()) };
  const context = await openApplyContext(target, ownerOf(home, "addon", home));
  const desired = await resolveObjects(objects, context.discovery, { defaultNamespace: home });
  const plan = await planDeployment(context, desired, options);
  return {
    desired,
    execute: async (more) => (await executePlan(context, plan, { writer: { holder: "" }, ...more })).outcome,
    dryRun: () => dryRunPlan(context, plan),
  };
}

const deploy = async (objects, options) => (await planFor(objects, options)).execute();
const live = ({ apiVersion, kind, metadata }) => cluster.get(apiVersion, kind, metadata.name, home);
const put = (object) => cluster.apply({ ...object, metadata: { ...object.metadata, namespace: home } });

async function installWidgets() {
  const group = `${home}.example`;
  await cluster.apply(widgetCrd(group));
  await until("the kind to be served", () => put(widget(group, "first")));
  return group;
}

it("leaves an IfAbsent object as it is if someone creates it after the plan", async () => {
  const group = await installWidgets();
  const ifAbsent = marked("apply", "IfAbsent");
  const objects = [
    configMap("a", { ours: "1" }, ifAbsent),
    widget(group, "a", ifAbsent, { spec: { ours: 1 } }),
  ];
  const planned = await planFor(objects);
  await put(configMap("a", { theirs: "1" }));
  await put(widget(group, "a", {}, { spec: { theirs: 1 } }));

  expect(await planned.execute()).toMatchObject({ pending: [] });
  expect((await live(objects[0])).data).toEqual({ theirs: "1" });
  expect((await live(objects[1])).spec).toEqual({ theirs: 1 });
});

it("creates a kind that is not built in without a resourceVersion, which an aggregated API may refuse", async () => {
  const group = await installWidgets();
  const apply = vi.spyOn(cluster.api, "apply");
  await deploy([widget(group, "a")]);
  expect(apply.mock.calls.map(([, { metadata }]) => metadata.resourceVersion)).toEqual([undefined]);
});

it("prunes nothing if an unchanged object has become unhealthy since the plan", async () => {
  const group = await installWidgets();
  const healthChecks = [{ apiVersion: `${group}/v1`, kind: "Widget", current: "!has(status.isDown)" }];
  const operand = widget(group, "a");
  const old = configMap("old");
  await deploy([operand, old], { healthChecks });
  await put(widget(group, "a", {}, { status: { isUp: true } }));
  await deploy([operand, old], { healthChecks });

  const planned = await planFor([operand, configMap("new")], { healthChecks });
  await put(widget(group, "a", {}, { status: { isDown: true } }));
  expect((await planned.execute()).pending).toEqual([expect.stringContaining("Widget")]);
  expect(await live(old)).toBeDefined();
});

it("repairs nothing from the previous revision after another process has written the inventory", async () => {
  const later = (value) => configMap("later", { value }, marked("wave", "1"));
  const previous = await planFor([later("old")]);
  await previous.execute();
  const planned = await planFor([job("unfinished"), later("new")]);
  const apply = cluster.api.apply.bind(cluster.api);
  vi.spyOn(cluster.api, "apply").mockImplementationOnce(async (...args) => {
    await deploy([later("theirs")]);
    return apply(...args);
  });

  const outcome = await planned.execute({ previous: async () => previous.desired.objects });
  expect(outcome.message).toContain("inventory");
  expect((await live(later())).data).toEqual({ value: "theirs" });
});

it("deletes nothing early while a kind is unknown, and shows in a dry run what it will delete", async () => {
  const kept = configMap("kept");
  const old = configMap("old");
  await deploy([kept, old]);
  const next = [kept, widget("absent.example", "a")];
  const { changes } = await (await planFor(next, { prune: "BeforeApply" })).dryRun();
  expect(changes).toMatchObject([{ name: "old", change: "removed" }]);
  expect(await deploy(next, { prune: "BeforeApply" })).toMatchObject({ reason: "KindNotServed" });
  expect(await live(old)).toBeDefined();
});
