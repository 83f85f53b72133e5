import { describe, expect, it } from "vitest";
import { SECRET } from "../../../src/kube/resource-types.ts";
import { until } from "../../bed/until.ts";
import { useBed } from "../../support/files.ts";
import {
  configMap,
  inNamespace,
  marked,
  secret,
  widget,
  widgetCrd,
  workload,
} from "../../support/objects.ts";
import { useTenant } from "../../support/tenant.ts";

const bed = useBed();
const tenant = useTenant(bed);

const FINALIZER = { finalizers: ["example.com/cleanup"] };
const isTerminating = async (object) => (await tenant.live(object))?.metadata.deletionTimestamp;
const clearFinalizers = async (object) =>
  tenant.workload.api.patch(await tenant.workload.typeOf(object), object.metadata, {
    metadata: { finalizers: null },
  });

/** `from` has a Secret that is to move to `to`. */
async function twoAddOns() {
  const [stays, other, moving] = inNamespace(await tenant.workloadNamespace(), [
    configMap("a"),
    configMap("b"),
    secret("moving"),
  ]);
  const from = await tenant.addOn([stays, moving]);
  const to = await tenant.addOn([other]);
  await Promise.all([from.ready(), to.ready()]);
  return { stays, other, moving, from, to };
}

describe.concurrent("data is kept", () => {
  it("by InstallOnce when its inventory is lost", async () => {
    const settings = (value) => configMap("settings", { value }, { namespace });
    const namespace = await tenant.workloadNamespace();
    const addOn = await tenant.addOn([settings("ours")], {
      mode: "InstallOnce",
      inventoryNamespace: namespace,
    });
    await addOn.ready("no longer changes this cluster");
    await tenant.workload.apply(settings("theirs"));
    await tenant.remove(secret(`kubebundle.${tenant.namespace}.${addOn.name}`, {}, { namespace }));
    await addOn.api.patch(addOn.type, addOn.metadata, { status: null }, { subresource: "status" });
    await addOn.reconcile();
    await addOn.ready("no longer changes this cluster");
    expect((await tenant.live(settings())).data.value).toBe("theirs");
  });

  it("in a PersistentVolume on uninstall", async () => {
    const name = await tenant.workloadNamespace();
    const spec = {
      capacity: { storage: "1Gi" },
      accessModes: ["ReadWriteOnce"],
      hostPath: { path: "/data" },
    };
    const volume = { apiVersion: "v1", kind: "PersistentVolume", metadata: { name }, spec };
    const addOn = await tenant.addOn([volume]);
    await addOn.ready();
    await addOn.delete();
    await addOn.gone();
    expect((await tenant.live(volume)).metadata.deletionTimestamp).toBeUndefined();
  });

  it("for a deployment that is about to claim it, until that claim goes", async () => {
    const { stays, other, moving, from, to } = await twoAddOns();
    await to.patch({ spec: { suspend: true } });
    const give = async (objects) => {
      await tenant.push(to.name, objects);
      await to.bundle.reconcile();
    };
    await give([other, moving]);
    await from.ship([stays]);
    await from.ready(`Secret \\S+/moving stays for the deployment ${to.name}`);
    await from.delete();
    await from.reason("Progressing", `moving stays for the deployment ${to.name}`);
    await until("the rest to go", async () => !(await tenant.live(stays)));
    expect(await tenant.exist([moving])).toEqual([true]);
    await give([other]);
    await from.gone();
    expect(await tenant.exist([moving])).toEqual([false]);
  });

  it("for a claimant that cannot be rendered, and then loses its Bundle", async () => {
    const { stays, other, moving, from, to } = await twoAddOns();
    await to.ship({
      Bundlefile: "variables: {UNSET: {}}",
      "a.yaml": [{ ...other, data: { a: "${UNSET}" } }, moving],
    });
    await from.ship([stays]);
    await from.ready(`moving stays for the deployment ${to.name}, whose next revision cannot be read`);
    await to.bundle.delete();
    await to.reason("BundleNotReady");
    await from.reconcile();
    expect(await tenant.exist([moving])).toEqual([true]);
  });

  it("by a warning about a manifest that a failed command left empty", async () => {
    const folder = bed.files({
      "a.yaml": [configMap("a")],
      "generated.yaml": "",
      "later.yaml": "# nothing yet\n",
    });
    const warning = /generated.yaml: .*this manifest is empty/;
    const { stdout, code } = await bed.bundle(["lint", "--strict", folder]);
    expect({ code, lines: stdout.trim().split("\n") }).toEqual({
      code: 1,
      lines: [expect.stringMatching(warning), expect.stringContaining("1 warning")],
    });
    const where = ["--kubeconfig", tenant.workload.kubeconfigPath, "-n", await tenant.workloadNamespace()];
    for (const args of [
      ["push", folder, `${tenant.url("empty")}:a`],
      ["apply", folder, "--name", "empty", ...where],
    ])
      expect(await bed.bundle(args)).toMatchObject({ code: 0, stderr: expect.stringMatching(warning) });
  });
});

describe.concurrent("what clears a finalizer outlives the object that has it", () => {
  const service = (name, metadata) => ({
    apiVersion: "v1",
    kind: "Service",
    metadata: { name, ...metadata },
    spec: { ports: [{ port: 80 }] },
  });
  const operator = workload("Deployment", "operator");

  it.each([
    [
      "a Service of a later wave",
      () => [service("front", { ...FINALIZER, ...marked("wave", "1") }), operator],
    ],
    [
      "a custom resource of a later wave",
      (group) => [
        widget(group, "provided", { ...FINALIZER, ...marked("wave", "1") }),
        widget(group, "provider"),
      ],
    ],
    [
      "a custom resource of an earlier wave",
      (group) => [widget(group, "early", { ...FINALIZER, ...marked("wave", "-1") }), operator],
    ],
  ])("%s", async (_name, objects) => {
    const name = await tenant.workloadNamespace();
    const [held, clearer] = inNamespace(name, objects(`${name}.example`));
    const addOn = await tenant.addOn([widgetCrd(`${name}.example`), held, clearer]);
    await addOn.ready();
    await addOn.delete();
    await addOn.reason("Progressing", "held by the finalizer");
    expect(await tenant.exist([clearer])).toEqual([true]);
    await clearFinalizers(held);
    await addOn.gone();
    expect(await tenant.exist([held, clearer])).toEqual([false, false]);
  });

  it("in a deployment that another depends on", async () => {
    const [running, resource] = inNamespace(await tenant.workloadNamespace(), [
      operator,
      configMap("resource", {}, FINALIZER),
    ]);
    const dependency = await tenant.addOn([running]);
    const dependent = await tenant.addOn([resource], { dependsOn: [{ name: dependency.name }] });
    await dependent.ready();
    await dependency.delete();
    await dependency.reason(
      "DependentsRemain",
      `${dependent.name} depends on it and is not being deleted; delete that too.*Orphan`,
    );
    await dependent.delete();
    await until("the dependent's uninstall", () => isTerminating(resource));
    await dependency.reason("DependentsRemain", `waiting for the deployment ${dependent.name}`);
    expect(await tenant.exist([running])).toEqual([true]);
    await clearFinalizers(resource);
    await Promise.all([dependent.gone(), dependency.gone()]);
    expect(await tenant.exist([running])).toEqual([false]);
  });
});

it.concurrent.each(["owner", "contender"])(
  "leaves nothing of a contested object when its %s is deleted first",
  async (first) => {
    const contested = (value) => configMap("contested", { value }, { namespace });
    const namespace = await tenant.workloadNamespace();
    const owner = await tenant.addOn([contested("a")]);
    await owner.ready();
    const contender = await tenant.addOn([contested("b")]);
    await contender.reason("OwnershipConflict");
    // While it is paused, the contender can neither adopt the object nor finish its own deletion.
    const pause = (value) =>
      contender.patch({ metadata: { annotations: { "cluster.x-k8s.io/paused": value } } });
    if (first === "owner") await pause("");
    await contender.delete();
    if (first === "contender") await contender.gone();
    await owner.delete();
    await owner.gone();
    if (first === "owner") await pause(null);
    await contender.gone();
    expect(await tenant.exist([contested()])).toEqual([false]);
  },
);

describe.concurrent("an add-on's own admission", () => {
  const ADMISSION = "admissionregistration.k8s.io/v1";
  const inside = (name) => ({ matchLabels: { "kubernetes.io/metadata.name": name } });
  const rule = (resources) => ({
    apiGroups: [""],
    apiVersions: ["v1"],
    operations: ["CREATE", "UPDATE"],
    resources,
  });
  const deadWebhook = (name, resources, more) => ({
    apiVersion: ADMISSION,
    kind: "ValidatingWebhookConfiguration",
    metadata: { name, ...more },
    webhooks: [
      {
        name: `${name}.example.com`,
        admissionReviewVersions: ["v1"],
        sideEffects: "None",
        namespaceSelector: inside(name),
        rules: [rule(resources)],
        clientConfig: { service: { name: "gone", namespace: name } },
      },
    ],
  });
  const untilRefused = (object) =>
    until("admission to refuse", () =>
      tenant.workload
        .typeOf(object)
        .then((type) => tenant.workload.api.create(type, object, { dryRun: true }))
        .then(
          () => false,
          () => true,
        ),
    );

  /** The webhook is added last, as if its backend had died after the install. Its inventory is in the guarded namespace. */
  async function behindDeadWebhook(metadata) {
    const name = await tenant.workloadNamespace();
    const version = (value) => configMap("settings", { value }, { namespace: name });
    const addOn = await tenant.addOn([version("1"), deadWebhook(name, ["pods"], metadata)], {
      inventoryNamespace: name,
    });
    await addOn.ready();
    await addOn.patch({ spec: { driftDetection: "Interval" } });
    await addOn.ready();
    const dead = deadWebhook(name, ["secrets"], metadata);
    const type = await tenant.workload.typeOf(dead);
    await tenant.workload.api.patch(type, { name }, { webhooks: dead.webhooks });
    await untilRefused(secret("probe", {}, { namespace: name }));
    return { name, addOn, version, added: configMap("added", {}, { namespace: name }) };
  }

  it.each([
    ["removes", () => []],
    ["narrows", (name) => [deadWebhook(name, ["services"])]],
  ])(
    "lets through the revision that %s a dead webhook over the inventory, and lists a new object first",
    async (_name, webhooks) => {
      const { name, addOn, version, added } = await behindDeadWebhook();
      await addOn.ready(await addOn.ship([version("2"), added, ...webhooks(name)]));
      expect((await tenant.live(version())).data.value).toBe("2");
      const accepted = (await tenant.workload.writes()).filter(
        ({ user, requestURI, responseStatus }) =>
          user.username === "applier" && requestURI.includes(name) && responseStatus.code < 300,
      );
      const resources = accepted.map(({ objectRef }) =>
        objectRef.name === "added" ? "added" : objectRef.resource,
      );
      expect(
        resources
          .slice(0, resources.indexOf("added"))
          .filter((each) => each !== "configmaps")
          .slice(-2),
      ).toEqual(["validatingwebhookconfigurations", "secrets"]);
    },
  );

  it("updates what is listed and creates nothing, while a dead webhook that must stay blocks the inventory", async () => {
    const { name, addOn, version, added } = await behindDeadWebhook(marked("prune", "Never"));
    await addOn.ship([version("2"), added]);
    await addOn.reason("ApplyDelayed", "inventory Secret.*failed calling webhook");
    expect((await tenant.live(version())).data.value).toBe("2");
    expect(await tenant.exist([added, deadWebhook(name, [])])).toEqual([false, true]);
  });

  it("deletes a dead webhook before an object of a later wave that it guards", async () => {
    const name = await tenant.workloadNamespace();
    const guarded = configMap("guarded", {}, { namespace: name, ...marked("wave", "1") });
    const webhook = deadWebhook(name, []);
    webhook.webhooks[0].rules = [{ ...rule(["configmaps"]), operations: ["DELETE"] }];
    const addOn = await tenant.addOn([webhook, guarded]);
    await addOn.ready();
    await addOn.delete();
    await addOn.gone();
  });

  it("deletes no webhook early that another deployment owns too", async () => {
    const name = await tenant.workloadNamespace();
    const version = (value) => configMap("settings", { value }, { namespace: name });
    const webhook = deadWebhook(name, []);
    webhook.webhooks[0].rules = [{ ...rule(["configmaps"]), operations: ["UPDATE"] }];
    const addOn = await tenant.addOn([version("1"), webhook]);
    const sharer = await tenant.addOn([webhook]);
    await Promise.all([addOn.ready(), sharer.ready()]);
    const { uid } = (await tenant.live(webhook)).metadata;
    await addOn.ship([version("2")]);
    await addOn.reason("ApplyDelayed", "failed calling webhook");
    expect((await tenant.live(webhook)).metadata.uid).toBe(uid);
  });

  it("touches no webhook of someone else's", async () => {
    const name = await tenant.workloadNamespace();
    const version = (value) => configMap("settings", { value }, { namespace: name });
    const addOn = await tenant.addOn([version("1")], { inventoryNamespace: name });
    await addOn.ready();
    const foreign = await tenant.workload.apply(deadWebhook(name, [SECRET.plural]));
    await untilRefused(secret("probe", {}, { namespace: name }));
    await addOn.ship([version("2")]);
    await addOn.reason("ClusterError", "failed calling webhook");
    expect((await tenant.live(foreign)).metadata.resourceVersion).toBe(foreign.metadata.resourceVersion);
  });

  it("lets through what the old policy refuses and the new one allows, with no failure in between", async () => {
    const name = await tenant.workloadNamespace();
    const version = (value) => [
      configMap("settings", { value }, { namespace: name }),
      {
        apiVersion: ADMISSION,
        kind: "ValidatingAdmissionPolicy",
        metadata: { name },
        spec: {
          matchConstraints: { namespaceSelector: inside(name), resourceRules: [rule(["configmaps"])] },
          validations: [{ expression: `object.data.value == '${value}'` }],
        },
      },
      {
        apiVersion: ADMISSION,
        kind: "ValidatingAdmissionPolicyBinding",
        metadata: { name },
        spec: { policyName: name, validationActions: ["Deny"] },
      },
    ];
    const addOn = await tenant.addOn(version("1"));
    await addOn.ready();
    await untilRefused(configMap("probe", { value: "2" }, { namespace: name }));
    await addOn.ready(await addOn.ship(version("2")));
    expect((await addOn.events()).filter(({ type }) => type === "Warning")).toEqual([]);
  });
});

it.concurrent(
  "names the old Service that holds a renamed one's node port, and goes through under BeforeApply",
  async () => {
    const namespace = await tenant.workloadNamespace();
    const version = (name) => [
      configMap("settings", {}, { namespace }),
      {
        apiVersion: "v1",
        kind: "Service",
        metadata: { name, namespace },
        spec: { type: "NodePort", ports: [{ port: 80, nodePort: 30_021 }] },
      },
    ];
    const addOn = await tenant.addOn(version("old"));
    await addOn.ready();
    await addOn.ship(version("new"));
    await addOn.reason(
      "ApplyFailed",
      `the old Service ${namespace}/old holds the node port 30021; prune: BeforeApply`,
    );
    await addOn.patch({ spec: { prune: "BeforeApply" } });
    await addOn.ready();
  },
);
