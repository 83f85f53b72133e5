import { expect, it } from "vitest";
import { NEVER_READY } from "../../bed/nodes.ts";
import { until } from "../../bed/until.ts";
import { apiProxy } from "../../support/api-proxy.ts";
import { useBed } from "../../support/files.ts";
import {
  configMap,
  inNamespace,
  marked,
  namespace,
  secret,
  widget,
  widgetCrd,
  workload,
} from "../../support/objects.ts";
import { kubeconfigOf, uniqueName, useTenant } from "../../support/tenant.ts";

const bed = useBed();
const tenant = useTenant(bed);

it("holds a revision that would prune everything until it is approved, and that one only", async () => {
  const [first, second, third, inline] = await tenant.configMaps("first", "second", "third", "inline");
  const home = namespace(first.metadata.namespace);
  const addOn = await tenant.addOn([home, first], { objects: [inline] });
  await addOn.ready();
  const approve = () => bed.bundle(["approve", addOn.name, ...tenant.clusterFlags]);
  expect(await approve()).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("is not waiting for an approval"),
  });

  await addOn.ship([home, second]);
  await addOn.reason(
    "ApprovalRequired",
    `prune everything .*first.* bundle approve bundledeployment/${addOn.name}`,
  );
  await tenant.remove(first);
  await addOn.event("DriftRepaired");
  expect(await tenant.exist([first, second])).toEqual([true, false]);
  expect(await approve()).toMatchObject({ code: 0, stdout: expect.stringContaining("approved: revision") });
  expect((await addOn.ready()).status.pendingApprovals).toBeUndefined();
  expect(await tenant.exist([first, second])).toEqual([false, true]);
  await addOn.ship([home, third]);
  await addOn.reason("ApprovalRequired");

  // The same step, taken a second time, is asked about again.
  for (const objects of [[first, second], [first]]) await addOn.ready(await addOn.ship([home, ...objects]));
  await addOn.ship([home, second]);
  await addOn.reason("ApprovalRequired");
});

it("refuses a CRD that drops a stored version, before it changes or prunes anything", async () => {
  const [old, added] = await tenant.configMaps("old", "added");
  const group = `${old.metadata.namespace}.example`;
  const kept = { ...old, metadata: { ...old.metadata, name: "kept" } };
  const addOn = await tenant.addOn([widgetCrd(group), kept, old], { prune: "BeforeApply" });
  await addOn.ready();
  await addOn.ship([widgetCrd(group, { versions: ["v2"] }), kept, added]);
  await addOn.reason("StoredVersionDropped", "would lose v1");
  expect(await tenant.exist([old, added])).toEqual([true, false]);
  await addOn.ready(await addOn.ship([widgetCrd(group, { versions: ["v2", "v1"] }), kept, added]));
});

it("remembers an object whose deletion is denied, and spares a stranger's copy of one", async () => {
  const [kept, denied, copied] = await tenant.configMaps("kept", "denied", "copied");
  const name = kept.metadata.namespace;
  const kubectl = (command) => tenant.workload.kubectl([...command.split(" "), "-n", name]);
  await kubectl("create role addons --verb=get,create,update,patch --resource=configmaps,secrets");
  await kubectl(`create rolebinding addons --role=addons --serviceaccount=${tenant.namespace}:addons`);
  const addOn = await tenant.addOn([kept, denied, copied], {
    serviceAccountName: "addons",
    inventoryNamespace: name,
  });
  await addOn.ready();
  const { annotations } = (await tenant.live(copied)).metadata;
  await addOn.ship([kept]);
  await addOn.reason("PruneFailed", "denied.*forbidden");
  await tenant.remove(copied);
  await tenant.workload.apply({ ...copied, metadata: { ...copied.metadata, annotations } });

  await kubectl("create role deleter --verb=delete --resource=configmaps");
  await kubectl(`create rolebinding deleter --role=deleter --serviceaccount=${tenant.namespace}:addons`);
  await addOn.reconcile();
  await addOn.ready();
  expect(await tenant.exist([denied, copied])).toEqual([false, true]);
});

it("applies a webhook after its backend, and ships a new backend while that webhook refuses the rest", async () => {
  const name = await tenant.workloadNamespace();
  const group = `${name}.example`;
  const version = (image, size) => [
    {
      apiVersion: "admissionregistration.k8s.io/v1",
      kind: "ValidatingWebhookConfiguration",
      metadata: { name },
      webhooks: [
        {
          name: "widgets.hooks.example",
          admissionReviewVersions: ["v1"],
          sideEffects: "None",
          failurePolicy: "Fail",
          clientConfig: { service: { namespace: name, name: "hook" } },
          rules: [{ apiGroups: [group], apiVersions: ["*"], operations: ["*"], resources: ["*"] }],
        },
      ],
    },
    widgetCrd(group),
    ...inNamespace(name, [
      widget(group, "w", {}, { spec: { size } }),
      workload("Deployment", "hook", { image }),
      { apiVersion: "v1", kind: "Service", metadata: { name: "hook" }, spec: { ports: [{ port: 443 }] } },
    ]),
  ];
  const addOn = await tenant.addOn(version("app:1", 1));
  await addOn.ready();
  const custom = version("", 9)[2];
  await until("the webhook to be in force", async () =>
    tenant.workload.api
      .apply(await tenant.workload.typeOf(custom), custom, {
        fieldManager: "test",
        force: true,
        dryRun: true,
      })
      .then(
        () => false,
        () => true,
      ),
  );
  await addOn.ship(version("app:2", 2));
  await addOn.reason("ApplyDelayed", "failed calling webhook");
  expect((await tenant.live(version()[3])).spec.template.spec.containers[0].image).toBe("app:2");
});

it("applies a Pod together with its ServiceAccount, beside an API group that is broken", async () => {
  const name = await tenant.workloadNamespace();
  const proxy = await apiProxy(bed, tenant.workload);
  proxy.before = (request, response) =>
    /^.apis(.metrics|$|\?)/.test(request.url) && response.writeHead(503).end();
  const objects = inNamespace(name, [
    {
      apiVersion: "v1",
      kind: "Pod",
      metadata: { name: "app" },
      spec: { serviceAccountName: "app", containers: [{ name: "app", image: "app:1" }] },
    },
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "app" } },
    workload("DaemonSet", "agent"),
  ]);
  const addOn = await tenant.addOn(objects, await tenant.targetOf(proxy.kubeconfig));
  await addOn.reason("Progressing", /^waiting for Pod \S+ .it is Pending and not ready.$/);
});

it("waits for the cluster's own Service before a first install", async () => {
  const [settings] = await tenant.configMaps("settings");
  const proxy = await apiProxy(bed, tenant.workload);
  proxy.before = (request) =>
    void (request.url = request.url.replace("services/kubernetes", "services/not-yet"));
  const addOn = await tenant.addOn([settings], await tenant.targetOf(proxy.kubeconfig));
  await addOn.reason("Progressing", "Service default/kubernetes");
  expect(await tenant.exist([settings])).toEqual([false]);
  proxy.before = () => false;
  await addOn.ready();
});

it("takes up a rotated token, and refuses a kubeconfig that runs a command or names a file", async () => {
  const [settings] = await tenant.configMaps("settings");
  const config = JSON.parse(kubeconfigOf(tenant.workload, "rotated"));
  const withUser = (user) => JSON.stringify({ ...config, users: [{ name: "rotated", user }] });
  const spec = await tenant.targetOf(withUser({ token: "expired" }));
  const rotate = (value) => tenant.put(secret(spec.target.kubeConfig.secretRef.name, { value }));
  const addOn = await tenant.addOn([settings], spec);
  await addOn.reason("AuthenticationFailed", "401");
  await rotate(withUser({ exec: { apiVersion: "client.authentication.k8s.io/v1", command: "true" } }));
  await addOn.reason("InvalidKubeconfig", "may not run a command");
  await rotate(withUser({ tokenFile: `${bed.folder()}/token` }));
  await addOn.reason("InvalidKubeconfig", "may not name a file");
  await rotate(JSON.stringify(config));
  await addOn.ready();
});

it("uninstalls nothing when a deployment that was never let through is deleted", async () => {
  const [installed, wrong] = await tenant.configMaps("installed", "wrong");
  const name = uniqueName("cni");
  await bed.json([
    "apply",
    bed.files({ "a.yaml": [installed] }),
    "--name",
    name,
    "-n",
    tenant.namespace,
    "--kubeconfig",
    tenant.workload.kubeconfigPath,
  ]);
  const addOn = await tenant.addOn([wrong], {}, name);
  await addOn.reason("ApprovalRequired");
  await addOn.delete();
  await addOn.gone();
  expect(await tenant.exist([installed, wrong])).toEqual([true, false]);
});

it("does not delete for Recreate what it could not create again", async () => {
  const name = await tenant.workloadNamespace();
  const version = (value) => ({
    ...configMap("fixed", { value }, { namespace: name, ...marked("apply", "Recreate") }),
    immutable: true,
  });
  const addOn = await tenant.addOn([version("1")]);
  await addOn.ready();
  const apiVersion = "admissionregistration.k8s.io/v1";
  const resourceRules = [
    { apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["configmaps"] },
  ];
  const validations = [{ expression: `object.metadata.namespace != '${name}'` }];
  await tenant.workload.apply({
    apiVersion,
    kind: "ValidatingAdmissionPolicy",
    metadata: { name },
    spec: { matchConstraints: { resourceRules }, validations },
  });
  await tenant.workload.apply({
    apiVersion,
    kind: "ValidatingAdmissionPolicyBinding",
    metadata: { name },
    spec: { policyName: name, validationActions: ["Deny"] },
  });
  await until("the policy to be in force", () =>
    tenant.workload.kubectl(["create", "configmap", "x", "-n", name, "--dry-run=server"]).then(
      () => false,
      () => true,
    ),
  );
  await addOn.ship([version("2")]);
  await addOn.reason("ApplyFailed", "denied");
  expect((await tenant.live(version())).data).toEqual({ value: "1" });
});

it("keeps a DaemonSet that has pods while its replacement fits no node", async () => {
  const name = await tenant.workloadNamespace();
  const [settings, old, next] = inNamespace(name, [
    configMap("settings"),
    workload("DaemonSet", "old"),
    workload("DaemonSet", "new", { image: NEVER_READY }),
  ]);
  const addOn = await tenant.addOn([settings, old]);
  await addOn.ready();
  await addOn.ship([settings, next]);
  await addOn.reason("Progressing", "0 of 2");
  await tenant.setStatus(next, { desiredNumberScheduled: 0 });
  await addOn.reason("Progressing", "new .it matches no node, while the old old has pods");
  expect(await tenant.exist([old])).toEqual([true]);
});

it("refuses to copy a Secret onto itself", async () => {
  await tenant.put(secret("original", { key: "value" }));
  const spec = {
    ...(await tenant.targetOf(tenant.management.kubeconfig)),
    secrets: [{ from: "original", to: { namespace: tenant.namespace } }],
  };
  await (
    await tenant.addOn([configMap("x", {}, { namespace: tenant.namespace })], spec)
  ).reason("InvalidSpec", "onto the original");
});

it.each([
  ["a number", "pin: 987654321", "ApplyFailed"],
  ["an alias", "pin: *x987654321", "InvalidManifest"],
])("does not repeat a Secret's value that is %s", async (_what, line, reason) => {
  const addOn = await tenant.addOn({
    "a.yaml": `apiVersion: v1\nkind: Secret\nmetadata: {name: typo}\nstringData:\n  ${line}\n`,
  });
  const { status } = await addOn.reason(reason);
  expect(JSON.stringify([status, await addOn.events(), tenant.controller.daemon.log])).not.toContain(
    "987654321",
  );
});
