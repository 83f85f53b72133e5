import { expect, it } from "vitest";
import { findCondition } from "../../../schemas/api/resource.ts";
import { NEVER_READY } from "../../bed/nodes.ts";
import { until } from "../../bed/until.ts";
import { useBed } from "../../support/files.ts";
import { configMap, inNamespace, job, widget, widgetCrd, workload } from "../../support/objects.ts";
import { Tenant, useTenant } from "../../support/tenant.ts";

const bed = useBed();
const tenant = useTenant(bed);

const condition = (type, status, message = "") => ({ conditions: [{ type, status, message }] });

it.concurrent("judges a custom kind by CEL", async () => {
  const name = await tenant.workloadNamespace();
  const group = `${name}.example`;
  const custom = widget(group, "w", { namespace: name });
  const check = {
    apiVersion: `${group}/v1`,
    kind: "Widget",
    current: "status.size == spec.size",
    failed: "status.size < 0",
  };
  const addOn = await tenant.addOn([widgetCrd(group), custom], { healthChecks: [check] });
  await addOn.reason("Progressing", 'Widget .*/w .its check "failed" cannot be evaluated');
  const report = (size) =>
    tenant.workload.apply(widget(group, "w", { namespace: name }, { status: { size } }));
  await report(-1);
  await addOn.reason("HealthCheckFailed", 'its check "failed" is true');
  await report(1);
  await addOn.ready();
  await addOn.patch({ spec: { healthChecks: [{ ...check, current: "status.(" }] } });
  await addOn.reason("InvalidSpec", "healthChecks.0..current is not valid CEL");
});

it.concurrent(
  "times out without progress, names the old object that blocks the new, and recovers under BeforeApply",
  async () => {
    const name = await tenant.workloadNamespace();
    const container = { ports: [{ containerPort: 80, hostPort: 9099 }] };
    const [settings, old, next] = inNamespace(name, [
      configMap("settings"),
      workload("DaemonSet", "old", { container }),
      workload("DaemonSet", "new", { container, image: NEVER_READY }),
    ]);
    const addOn = await tenant.addOn([settings, old], { timeout: "500ms" });
    await addOn.ready();
    await addOn.ship([settings, next]);
    await addOn.reason(
      "TimedOut",
      `old DaemonSet ${name}/old holds the host port 9099/TCP, which DaemonSet ${name}/new needs; prune: BeforeApply`,
    );
    expect(await tenant.exist([old])).toEqual([true]);
    await addOn.patch({ spec: { prune: "BeforeApply" } });
    await until("the old one to go", async () => !(await tenant.live(old)));
    await tenant.setStatus(next, { numberReady: 2, numberAvailable: 2 });
    await addOn.ready();
  },
);

it.concurrent("runs a Job with a TTL once, and again only if it was not seen to complete", async () => {
  const migration = job(
    "migrate",
    { ttlSecondsAfterFinished: 0 },
    { namespace: await tenant.workloadNamespace() },
  );
  const addOn = await tenant.addOn([migration]);
  await addOn.reason("Progressing", "has not completed");
  const { uid } = (await tenant.live(migration)).metadata;
  await tenant.remove(migration);
  const second = await until("a new Job", () => tenant.live(migration));
  expect([second.metadata.uid === uid, second.spec.ttlSecondsAfterFinished]).toEqual([false, undefined]);

  const now = new Date().toISOString();
  const conditions = ["SuccessCriteriaMet", "Complete"].map((type) => ({ type, status: "True" }));
  await tenant.setStatus(migration, { startTime: now, completionTime: now, succeeded: 1, conditions });
  await addOn.ready();
  expect((await tenant.live(migration)).spec.ttlSecondsAfterFinished).toBe(0);
  await tenant.remove(migration);
  await addOn.reconcile();
  await addOn.ready();
  expect(await tenant.exist([migration])).toEqual([false]);
});

it.concurrent("does not wait for a claim that binds only once a pod uses it", async () => {
  const name = await tenant.workloadNamespace();
  const claim = (storageClassName) => ({
    apiVersion: "v1",
    kind: "PersistentVolumeClaim",
    metadata: { name: storageClassName, namespace: name },
    spec: { storageClassName, accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
  });
  const late = {
    apiVersion: "storage.k8s.io/v1",
    kind: "StorageClass",
    metadata: { name },
    provisioner: "x.example/y",
    volumeBindingMode: "WaitForFirstConsumer",
  };
  const addOn = await tenant.addOn([late, claim(name), claim("other")]);
  expect((await addOn.reason("Progressing")).message).toBe(
    `waiting for PersistentVolumeClaim ${name}/other (it is not bound)`,
  );
});

it.concurrent(
  "lets a CNI pass on a cluster with no nodes, and a DaemonSet despite a dead node, but not one that breaks the network",
  async () => {
    const own = await new Tenant(bed).start({ workload: await bed.startCluster() });
    const [cni, controllers] = inNamespace("default", [
      workload("DaemonSet", "cni"),
      workload("Deployment", "controllers"),
    ]);
    cni.spec.template.spec.hostNetwork = true;
    const pods = (desired, ready) => ({
      observedGeneration: 1,
      desiredNumberScheduled: desired,
      currentNumberScheduled: desired,
      updatedNumberScheduled: desired,
      numberReady: ready,
      numberAvailable: ready,
    });
    const addOn = await own.addOn([cni, controllers]);
    await addOn.reason("Progressing");
    await own.setStatus(cni, pods(0, 0));
    await own.setStatus(controllers, { observedGeneration: 1, replicas: 1, updatedReplicas: 1 });
    await addOn.ready("no nodes yet");

    const node = (name) => ({ apiVersion: "v1", kind: "Node", metadata: { name } });
    for (const name of ["a", "b", "c"])
      await own.setStatus(await own.workload.apply(node(name)), condition("Ready", "True"));
    await own.setStatus(cni, pods(3, 2));
    await addOn.reconcile();
    await addOn.reason("Progressing", "cni .2 of 3 pods are ready., Deployment");
    await own.setStatus(controllers, { readyReplicas: 1, availableReplicas: 1 });
    await own.setStatus(
      node("c"),
      condition("Ready", "False", "container runtime network not ready: cni plugin not initialized"),
    );
    expect(findCondition((await addOn.reconcile()).status, "Ready").message).toMatch(
      /cni .2 of 3 pods are ready.$/,
    );
    await own.setStatus(node("c"), condition("Ready", "Unknown", "Kubelet stopped posting node status."));
    await addOn.ready("not checked on nodes that are not Ready: c");
  },
);

/** An add-on of one custom resource, with a way to write its conditions. */
async function widgetAddOn(spec, conditions) {
  const name = await tenant.workloadNamespace();
  const group = `${name}.example`;
  const objects = (...more) => [
    widgetCrd(group),
    widget(group, "w", { namespace: name }),
    ...inNamespace(name, more),
  ];
  const addOn = await tenant.addOn(objects(), spec);
  await addOn.ready();
  const report = (status) => tenant.workload.apply(widget(group, "w", { namespace: name }, { status }));
  await report(conditions);
  return Object.assign(addOn, { report, objects });
}

it.concurrent(
  "notices a custom resource's failure at once, and does not hold it against the next revision",
  async () => {
    const addOn = await widgetAddOn({}, condition("Stalled", "True", "no settings"));
    await addOn.reason("HealthCheckFailed", "no settings");
    await addOn.ship(addOn.objects(configMap("settings")));
    await addOn.reason("Progressing", "since before this revision: no settings");
    await addOn.report(condition("Stalled", "True", "wrong settings"));
    await addOn.reason("HealthCheckFailed", "wrong settings");
    await addOn.patch({ spec: { timeout: "1h" } });
    await addOn.reason("Progressing", "since before this revision: wrong settings");
  },
);

it.concurrent("times out although the message keeps changing", async () => {
  const addOn = await widgetAddOn({ timeout: "2s" }, condition("Ready", "False", "request 0"));
  let requests = 0;
  await until("the timeout", async () => {
    await addOn.report(condition("Ready", "False", `request ${++requests}`));
    return findCondition((await addOn.reconcile()).status, "Ready").reason === "TimedOut";
  });
});

it.concurrent("times out although the object is healthy now and then", async () => {
  const addOn = await widgetAddOn({ timeout: "2s" }, condition("Ready", "False"));
  await until("the timeout", async () => {
    await addOn.report(condition("Ready", "True"));
    await addOn.reconcile();
    await addOn.report(condition("Ready", "False"));
    await addOn.reconcile();
    return findCondition((await addOn.reconcile()).status, "Ready").reason === "TimedOut";
  });
});

it.concurrent("keeps the timeout's clock across a restart", async () => {
  const own = await new Tenant(bed).start();
  const stuck = workload("DaemonSet", "agent", {
    namespace: await own.workloadNamespace(),
    image: NEVER_READY,
  });
  const addOn = await own.addOn([stuck], { timeout: "2s" });
  await addOn.reason("TimedOut", "0 of 2 pods");
  await own.controller.daemon.stop();
  await own.startController();
  expect(findCondition((await addOn.reconcile()).status, "Ready").reason).toBe("TimedOut");
});
