import { afterEach, describe, expect, it } from "vitest";
import { holdsOn } from "../../../src/lifecycle/machine-hooks.ts";
import { relay } from "../../bed/relay.ts";
import { until } from "../../bed/until.ts";
import { addMachine } from "../../support/cluster-api-double.ts";
import { useBed } from "../../support/files.ts";
import { addOn, useFleet } from "../../support/fleet.ts";
import { endJob, hookJob, jobOf, jobsIn } from "../../support/machine-hooks.ts";
import { configMap, namespace } from "../../support/objects.ts";

const bed = useBed();
const fleet = useFleet(bed);
// All Clusters here share one API server. A Cluster that stayed would release the node leases of the next test.
afterEach(() => fleet.removeClusters());

const LEASES = "kube-node-maintenance";
const leaseOf = ({ node }) => fleet.workload.get("coordination.k8s.io/v1", "Lease", node, LEASES);
const holding = (set, words) =>
  set.until(words, ({ status }) => status.lifecycle?.holds?.some(({ message }) => message.match(words)));
const isSpared = (machine, expected) =>
  machine.until(
    `skip-remediation ${expected}`,
    ({ metadata }) => "cluster.x-k8s.io/skip-remediation" in (metadata.annotations ?? {}) === expected,
  );

async function withHooks(hooks, spec, options) {
  const set = await fleet.set([...addOn("app:1"), ...hooks], spec);
  const cluster = await fleet.cluster(set.labels, options);
  const machine = await addMachine(fleet, cluster);
  await set.ready("1 cluster");
  return { set, cluster, machine };
}

async function putLease({ node }, spec) {
  await fleet.workload.apply(namespace(LEASES));
  await fleet.workload.apply({
    apiVersion: "coordination.k8s.io/v1",
    kind: "Lease",
    metadata: { name: node, namespace: LEASES },
    spec,
  });
}

it("runs each Job at its point with the node's name, once across a restart, under the node's lease", async () => {
  const { set, cluster, machine } = await withHooks([
    hookJob("evacuate", "pre-drain", { "kubebundle.dev/hook-on-node": "true" }),
    hookJob("detach", "pre-terminate"),
  ]);
  await machine.heldAt("pre-drain", "pre-terminate");
  expect(await jobsIn(fleet, cluster)).toEqual([]);

  await machine.delete();
  const first = await jobOf(fleet, cluster, "evacuate");
  expect(first.spec.template.spec).toMatchObject({
    nodeName: machine.node,
    containers: [{ env: [{ name: "NODE_NAME", value: machine.node }] }],
  });
  expect([first.spec.ttlSecondsAfterFinished, (await leaseOf(machine)).spec]).toMatchObject([
    7 * 24 * 3600,
    { holderIdentity: "kubebundle", leaseDurationSeconds: 600 },
  ]);
  await holding(set, "evacuate-\\w+ is running; to lift this: kubectl annotate machine");
  await isSpared(machine, true);
  await fleet.controller.daemon.stop();
  await endJob(fleet, first);
  await fleet.startController();
  await machine.heldAt("pre-terminate");
  await until("the lease to be released", async () => !(await leaseOf(machine)));
  expect((await jobsIn(fleet, cluster)).map(({ metadata }) => metadata.uid)).toEqual([first.metadata.uid]);

  await machine.reach("WaitingForPreTerminateHook");
  await endJob(fleet, await jobOf(fleet, cluster, "detach"));
  await machine.heldAt();
  await isSpared(machine, false);
  await set.until("no hold", ({ status }) => status.lifecycle.held === 0);
});

it("runs the hooks of several add-ons, one after another where one asks for it", async () => {
  const { set: storage, cluster, machine } = await withHooks([hookJob("storage", "pre-drain")]);
  const after = await fleet.set([
    configMap("after"),
    hookJob("network", "pre-drain", { "kubebundle.dev/hook-after": storage.name }),
  ]);
  const beside = await fleet.set([configMap("beside"), hookJob("logs", "pre-drain")]);
  await cluster.label({ ...after.labels, ...beside.labels });
  await machine.heldAt("pre-drain", "pre-drain", "pre-drain");
  await machine.delete();
  await endJob(fleet, await jobOf(fleet, cluster, "logs"));
  await holding(after, `runs after the hook of ${storage.name}`);
  expect(await jobsIn(fleet, cluster)).toHaveLength(2);
  await endJob(fleet, await jobOf(fleet, cluster, "storage"));
  await endJob(fleet, await jobOf(fleet, cluster, "network"));
  await machine.heldAt();
});

it("waits for an administrator's lease however old, takes one that has run out, and spares a node under maintenance", async () => {
  const { set, cluster, machine } = await withHooks([hookJob("evacuate", "pre-drain")]);
  const old = { leaseDurationSeconds: 60, renewTime: "2020-01-01T00:00:00.000000Z" };
  await putLease(machine, { ...old, holderIdentity: "kubeadm-alice" });
  await isSpared(machine, true);
  await machine.delete();
  await holding(set, "kubeadm-alice holds the node's maintenance lease");
  expect(await jobsIn(fleet, cluster)).toEqual([]);
  await putLease(machine, { ...old, holderIdentity: "reboots" });
  await jobOf(fleet, cluster, "evacuate");

  const nearlyOut = new Date(Date.now() - 500_000).toISOString().replace("Z", "000Z");
  await putLease(machine, { holderIdentity: "kubebundle", leaseDurationSeconds: 600, renewTime: nearlyOut });
  await until("the renewal", async () => (await leaseOf(machine)).spec.renewTime > nearlyOut);
});

it("holds a Machine whose Job failed under Hold until that is lifted, and lets one go on the timeout under Proceed", async () => {
  const { set, cluster, machine } = await withHooks([hookJob("evacuate", "pre-drain")], {
    lifecycle: { timeout: "100ms", onTimeout: "Hold" },
  });
  await machine.heldAt("pre-drain");
  await machine.delete();
  await endJob(fleet, await jobOf(fleet, cluster, "evacuate"), false);
  const { status } = await holding(set, "has failed");
  await fleet.management.kubectl(status.lifecycle.holds[0].message.split("kubectl ")[1].split(" "));
  await set.until("no hold", (resource) => resource.status.lifecycle.held === 0);
  await machine.heldAt();

  await set.patch({ spec: { lifecycle: { onTimeout: "Proceed" } } });
  const other = await addMachine(fleet, cluster);
  await other.heldAt("pre-drain");
  await other.delete();
  await other.heldAt();
  await set.of(cluster).event("MachineHook", `${other.name}: skipped`);
  await until("its Job to be stopped", async () => (await jobsIn(fleet, cluster)).length === 1);
});

it("times a dead cluster from its last answer, so one failed request does not end a Hold", async () => {
  const address = fleet.workload.api.server.host;
  const link = await relay(bed, address);
  const { cluster, machine } = await withHooks(
    [hookJob("evacuate", "pre-drain")],
    { lifecycle: { timeout: "1h", onTimeout: "Hold" } },
    { kubeconfig: fleet.workload.kubeconfig.replace(address, link.host) },
  );
  await machine.heldAt("pre-drain");
  await machine.delete();
  await jobOf(fleet, cluster, "evacuate");
  const recorded = (field) => machine.until(field, (live) => holdsOn(live)[0]?.[1][field]);
  const [[key, record]] = holdsOn(await recorded("since"));
  await machine.patch({
    metadata: { annotations: { [key]: JSON.stringify({ ...record, since: "2020-01-01T00:00:00Z" }) } },
  });
  link.goDown();
  await recorded("unreachableSince");
});

it("shows the hold of a deployment that has no set in its own status", async () => {
  const cluster = await fleet.cluster({});
  const machine = await addMachine(fleet, cluster);
  const deployment = await fleet.addOn([configMap("a"), hookJob("evacuate", "pre-drain")], {
    target: { cluster: { name: cluster.name } },
    defaultNamespace: cluster.name,
  });
  await machine.heldAt("pre-drain");
  await machine.delete();
  const { status } = await deployment.until("the hold", (resource) => resource.status.holds);
  expect(status.holds).toMatchObject([
    { machine: machine.name, hook: "pre-drain", message: expect.stringMatching("to lift this") },
  ]);
  await endJob(fleet, await jobOf(fleet, cluster, "evacuate"));
  await deployment.until("no hold", (resource) => !resource.status.holds);
});

it("spares a node under maintenance for a set that asks for that and has no hook", async () => {
  const { machine } = await withHooks([], { lifecycle: { nodeLeases: true } });
  await putLease(machine, { holderIdentity: "kubeadm-alice" });
  await isSpared(machine, true);
  await fleet.remove(await leaseOf(machine));
  await isSpared(machine, false);
});

describe("never strands a Machine", () => {
  const lifecycle = { timeout: "200ms", onTimeout: "Hold" };

  it("when the add-on is uninstalled or unselected, also in the middle of a hook", async () => {
    for (const leave of [
      ({ set }) => set.delete(),
      ({ set, cluster }) => cluster.label({ [set.name]: null }),
    ]) {
      const scene = await withHooks([hookJob("evacuate", "pre-drain")], { lifecycle });
      const idle = await addMachine(fleet, scene.cluster);
      await Promise.all([idle, scene.machine].map((machine) => machine.heldAt("pre-drain")));
      await scene.machine.delete();
      await jobOf(fleet, scene.cluster, "evacuate");
      await leave(scene);
      await Promise.all([idle, scene.machine].map((machine) => machine.heldAt()));
      await until("the lease to be released", async () => !(await leaseOf(scene.machine)));
    }
  });

  it("whose node is reclaimed, whose Cluster has the paused annotation, or whose Cluster goes under a suspended set", async () => {
    const { set, cluster, machine } = await withHooks([hookJob("detach", "pre-terminate")], { lifecycle });
    const last = await addMachine(fleet, cluster);
    await Promise.all([machine, last].map((each) => each.heldAt("pre-terminate")));
    await set.patch({ spec: { suspend: true } });
    await cluster.patch({
      metadata: {
        finalizers: ["cluster.cluster.x-k8s.io/test"],
        annotations: { "cluster.x-k8s.io/paused": "" },
      },
    });
    for (const each of [machine, last]) {
      await each.delete();
      await each.reach("WaitingForPreTerminateHook");
    }
    await set.until("both holds", ({ status }) => status.lifecycle.held === 2);
    await fleet.workload.kubectl(["delete", "node", machine.node]);
    await machine.heldAt();
    await last.heldAt("pre-terminate");
    await cluster.delete();
    await last.heldAt();
  });

  it("that has no node, or whose cluster is dead", async () => {
    const address = fleet.workload.api.server.host;
    const link = await relay(bed, address);
    const { cluster, machine } = await withHooks(
      [hookJob("detach", "pre-terminate")],
      { lifecycle },
      { kubeconfig: fleet.workload.kubeconfig.replace(address, link.host) },
    );
    const nodeless = await addMachine(fleet, cluster, { node: null });
    await Promise.all([nodeless, machine].map((each) => each.heldAt("pre-terminate")));
    await nodeless.delete();
    await nodeless.heldAt();
    link.goDown();
    await machine.delete();
    await machine.reach("WaitingForPreTerminateHook");
    await machine.heldAt();
    expect(await jobsIn(fleet, cluster)).toEqual([]);
  });
});

it("refuses a hook that is not understood, and applies nothing of it", async () => {
  const deployment = await fleet.addOn([hookJob("typo", "predrain")]);
  await deployment.reason("InvalidManifest", "cannot be a Machine hook");
});
