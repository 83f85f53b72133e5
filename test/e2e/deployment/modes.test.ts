import { expect, it } from "vitest";
import { findCondition } from "../../../schemas/api/resource.ts";
import { NEVER_READY } from "../../bed/nodes.ts";
import { useBed } from "../../support/files.ts";
import { configMap, inNamespace, workload } from "../../support/objects.ts";
import { useTenant } from "../../support/tenant.ts";

const bed = useBed();
const tenant = useTenant(bed);

const marksOf = (live) =>
  Object.keys(live.metadata.annotations ?? {}).filter((key) => key.startsWith("kubebundle.dev/"));

it("InstallOnce tries until its first success, and then touches nothing: not on drift, a new revision, a lost status or deletion", async () => {
  const name = await tenant.workloadNamespace();
  const version = (image) =>
    inNamespace(name, [configMap("settings"), workload("DaemonSet", "agent", { image })]);
  const addOn = await tenant.addOn(version(NEVER_READY), { mode: "InstallOnce" });
  await addOn.reason("Progressing");
  const revision = await addOn.ship(version("app:1"));
  await addOn.ready("no longer changes this cluster");
  const [settings, agent] = version();
  expect(marksOf(await tenant.live(agent))).toEqual([]);

  const before = await tenant.writesTo(name, addOn.name);
  await tenant.remove(settings);
  await tenant.push(addOn.name, version("app:2"));
  await addOn.bundle.reconcile();
  await addOn.api.patch(addOn.type, addOn.metadata, { status: null }, { subresource: "status" });
  const { status } = await addOn.reconcile();
  expect([status.appliedRevision, findCondition(status, "Installed").status]).toEqual([revision, "True"]);
  expect(await tenant.writesTo(name, addOn.name)).toEqual(before);
  await addOn.delete();
  await addOn.gone();
  expect(await tenant.exist([settings, agent])).toEqual([false, true]);
});

it("HandOver repairs each object until a listed manager has written it, by apply or by update, and then orphans it", async () => {
  const name = await tenant.workloadNamespace();
  const [applied, updated] = inNamespace(name, [
    configMap("applied", { a: "1", b: "2" }),
    configMap("updated"),
  ]);
  const addOn = await tenant.addOn([applied, updated], {
    mode: "HandOver",
    handOver: { managers: ["gitops"] },
  });
  const handedOver = (words) =>
    addOn.until(words, ({ status }) => findCondition(status, "HandedOver")?.message.match(words));
  await handedOver("0 of 2");

  await tenant.workload.apply(applied, "gitops");
  await handedOver(`1 of 2 .* still managed: ConfigMap ${name}/updated`);
  expect((await tenant.workload.apply({ ...applied, data: { a: "3" } }, "gitops")).data).toEqual({ a: "3" });
  expect(marksOf(await tenant.live(applied))).toEqual([]);
  await tenant.remove(applied);
  await tenant.remove(updated);
  await addOn.event("DriftRepaired", "updated");
  expect(await tenant.exist([applied, updated])).toEqual([false, true]);

  await tenant.workload.kubectl([
    "label",
    "-n",
    name,
    "configmap/updated",
    "by=gitops",
    "--field-manager=gitops",
  ]);
  expect(
    findCondition((await addOn.ready("no longer changes this cluster")).status, "HandedOver").status,
  ).toBe("True");
  await addOn.delete();
  await addOn.gone();
  expect(await tenant.exist([updated])).toEqual([true]);
});

it("HandOver keeps the exceptions for good, and uninstalls only them", async () => {
  const name = await tenant.workloadNamespace();
  const [theirs, ours] = inNamespace(name, [configMap("theirs"), configMap("ours")]);
  const addOn = await tenant.addOn([theirs, ours], {
    mode: "HandOver",
    handOver: { managers: ["gitops"], except: [{ name: "ours" }] },
  });
  await addOn.ready();
  for (const object of [ours, theirs])
    await tenant.workload.apply({ ...object, data: { key: "changed" } }, "gitops");
  await addOn.until("the hand-over", ({ status }) => findCondition(status, "HandedOver").status === "True");
  await addOn.event("DriftRepaired", "ours");
  expect([(await tenant.live(theirs)).data.key, (await tenant.live(ours)).data.key]).toEqual([
    "changed",
    "value",
  ]);
  await addOn.delete();
  await addOn.gone();
  expect(await tenant.exist([theirs, ours])).toEqual([true, false]);
});

it.each([{ mode: "HandOver" }, { handOver: { managers: ["gitops"] } }])(
  "the API server refuses %j alone",
  async (spec) => {
    await expect(tenant.deployment("half", spec)).rejects.toThrow(/mode HandOver needs handOver/);
  },
);

it("leaves ignored fields to an autoscaler and an injector, through repairs and upgrades", async () => {
  const name = await tenant.workloadNamespace();
  const hook = (hookName) => ({
    name: `${hookName}.hooks.example`,
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    clientConfig: { service: { namespace: name, name: "hook" }, caBundle: "Cg==" },
  });
  const version = (image, replicas, hooks) => [
    workload("Deployment", "app", { namespace: name, image, spec: { replicas } }),
    {
      apiVersion: "admissionregistration.k8s.io/v1",
      kind: "ValidatingWebhookConfiguration",
      metadata: { name },
      webhooks: hooks.map(hook),
    },
  ];
  const [app, hooks] = version("app:1", 2, ["a"]);
  const ignoreFields = [
    { target: { kind: "Deployment" }, paths: ["/spec/replicas"] },
    { paths: ["/webhooks/*/clientConfig/caBundle"] },
  ];
  const addOn = await tenant.addOn([app, hooks], { ignoreFields });
  await addOn.ready();
  await addOn.ready(await addOn.ship(version("app:2", undefined, ["a"])));
  expect((await tenant.live(app)).spec.replicas).toBe(2);

  await tenant.workload.kubectl(["scale", "-n", name, "deployment/app", "--replicas=7"]);
  const injection = [{ op: "replace", path: "/webhooks/0/clientConfig/caBundle", value: "QQ==" }];
  await tenant.workload.api.patch(await tenant.workload.typeOf(hooks), { name }, injection, {
    fieldManager: "injector",
  });
  await addOn.reconcile();
  await addOn.ready(await addOn.ship(version("app:3", 3, ["b", "a"])));
  expect((await tenant.live(app)).spec.replicas).toBe(7);
  expect((await tenant.live(hooks)).webhooks.map(({ clientConfig }) => clientConfig.caBundle)).toEqual([
    "Cg==",
    "QQ==",
  ]);
  expect((await addOn.events()).map(({ reason }) => reason)).not.toContain("DriftRepaired");

  await addOn.patch({ spec: { ignoreFields: null } });
  await addOn.ready();
  expect((await tenant.live(app)).spec.replicas).toBe(3);
});
