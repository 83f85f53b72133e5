import { expect, it } from "vitest";
import { findCondition } from "../../../schemas/api/resource.ts";
import { NEVER_READY } from "../../bed/nodes.ts";
import { relay } from "../../bed/relay.ts";
import { until } from "../../bed/until.ts";
import { useBed } from "../../support/files.ts";
import { addOn, Fleet, imagesOf, useFleet } from "../../support/fleet.ts";
import { configMap, workload } from "../../support/objects.ts";
import { blackHole } from "../../support/servers.ts";

const bed = useBed();
const fleet = useFleet(bed);

const canary = (more) => ({ name: "canary", clusterSelector: { matchLabels: { canary: "yes" } }, ...more });

/** The first cluster is the canary. */
async function fleetOf(count, spec, first = {}) {
  const set = await fleet.set(addOn("app:1"), spec);
  const clusters = [];
  for (let index = 0; index < count; index++)
    clusters.push(
      await fleet.cluster(
        { ...set.labels, canary: index === 0 ? "yes" : "no" },
        { name: `${set.name}-${index}`, ...(index === 0 && first) },
      ),
    );
  await set.ready(`${count} cluster`);
  return { set, clusters };
}

const becomeReady = (cluster) =>
  fleet.setStatus(workload("DaemonSet", "agent", { namespace: cluster.name }), {
    updatedNumberScheduled: 2,
    numberReady: 2,
    numberAvailable: 2,
  });

it("goes through a canary, its soak, an approval and the budget, and resumes after a restart", async () => {
  const stages = [canary({ soak: "1h" }), { name: "production", clusterSelector: {}, approval: "Manual" }];
  const { set, clusters } = await fleetOf(4, { rollout: { stages, maxUnavailable: 2 } });
  const slow = `${NEVER_READY}:2`;
  await set.ship(addOn(slow));
  await set.of(clusters[0]).reason("Progressing", "1 of 2 pods are updated");
  await becomeReady(clusters[0]);
  const { message } = await set.reason("Progressing", "canary: soaking until");
  await fleet.controller.daemon.stop();
  await fleet.startController();
  expect(findCondition((await set.reconcile()).status, "Ready").message).toBe(message);

  const newcomer = await fleet.cluster(set.labels, { name: `${set.name}-9` });
  await set.counts({ matched: 5, ready: 5 });
  await set.patch({ spec: { rollout: { stages: [canary({ soak: "200ms" }), stages[1]] } } });
  await set.reason("ApprovalRequired", "start the stage production");
  const all = [...clusters, newcomer];
  expect(await imagesOf(all)).toEqual([slow, "app:1", "app:1", "app:1", "app:1"]);

  await set.approve();
  await set.counts({ updated: 3, ready: 3 });
  await set.reconcile();
  expect(await imagesOf(all)).toEqual([slow, slow, slow, "app:1", "app:1"]);
  for (const cluster of all.slice(1)) {
    await until("its turn", async () => (await cluster.image()) === slow);
    await set.of(cluster).reason("Progressing", "1 of 2 pods are updated");
    await becomeReady(cluster);
  }
  const { status } = await set.ready("5 clusters");
  expect(status.stableRelease).toBe(status.release);
  await until(
    "the old release to be dropped",
    async () =>
      (
        await fleet.management.kubectl([
          "get",
          "configmaps",
          "-n",
          fleet.namespace,
          "-l",
          `kubebundle.dev/set=${set.name}`,
          "-o",
          "name",
        ])
      )
        .trim()
        .split("\n").length === 1,
  );
});

it("stops at a failure, rolls the touched clusters back, gives newcomers the stable release, and starts again with a fix", async () => {
  const { set, clusters } = await fleetOf(3, {
    rollout: { stages: [canary()], rollback: true },
    template: { variables: [{ name: "KEY", value: "good" }] },
    overrides: [
      {
        clusterSelector: { matchLabels: { canary: "no" } },
        spec: { variables: [{ name: "KEY", value: "bad key" }] },
      },
    ],
  });
  await set.ship(addOn("app:2", { "${KEY}": "" }));
  await set.reason(
    "RolloutFailed",
    `failed in the cluster ${clusters[1].name} and is rolled back: .*bad key`,
  );
  const newcomer = await fleet.cluster({ ...set.labels, canary: "yes" });
  await set.counts({ ready: 4, updated: 0 });
  expect(await imagesOf([...clusters, newcomer])).toEqual(["app:1", "app:1", "app:1", "app:1"]);
  expect((await set.of(clusters[2]).get()).metadata.generation).toBe(1);
  await set.ship(addOn("app:3"));
  await set.ready("4 clusters");
  expect(await imagesOf(clusters)).toEqual(["app:3", "app:3", "app:3"]);
});

it("without rollback leaves a timed-out cluster as it is, and goes on when another try is approved", async () => {
  const { set, clusters } = await fleetOf(2);
  const slow = `${NEVER_READY}:2`;
  await set.patch({ spec: { suspend: true, template: { spec: { timeout: "1s" } } } });
  await fleet.push(set.name, addOn(slow));
  await set.bundle.reconcile();
  await set.patch({ spec: { suspend: false } });
  await set.reason("RolloutFailed", "is stopped: no progress for 1s");
  await becomeReady(clusters[0]);
  await set.counts({ ready: 2 });
  expect(await imagesOf(clusters)).toEqual([slow, "app:1"]);
  await set.approve();
  await until("the second cluster", async () => (await clusters[1].image()) === slow);
});

it("skips paused, offline and held clusters, and brings them up to date when they are back", async () => {
  const address = fleet.workload.api.server.host;
  const link = await relay(bed, address);
  const overrides = [{ clusterSelector: { matchLabels: { hold: "yes" } }, hold: true }];
  const { set, clusters } = await fleetOf(
    5,
    { rollout: { maxUnavailable: 1 }, overrides },
    { kubeconfig: fleet.workload.kubeconfig.replace(address, link.host) },
  );
  const [offline, paused, held] = clusters;
  link.goDown();
  await set.of(offline).reconcile();
  await Promise.all([paused.pause(true), held.label({ hold: "yes" })]);
  await set.of(paused).until("the pause", ({ status }) => findCondition(status, "Paused"));
  await set.ship(addOn("app:2"));
  await set.until("the release to be stable", ({ status }) => status.stableRelease === status.release);
  expect(await imagesOf(clusters)).toEqual(["app:1", "app:1", "app:1", "app:2", "app:2"]);
  link.isDown = false;
  await paused.pause(false);
  await set.ready("healthy in 4 clusters; 1 more keep");
  expect(await imagesOf(clusters)).toEqual(["app:2", "app:2", "app:1", "app:2", "app:2"]);
});

it("converges and upgrades six clusters while four accept connections and never answer", async () => {
  const set = await fleet.set(addOn("app:1"));
  const kubeconfig = fleet.workload.kubeconfig.replace(fleet.workload.api.server.host, await blackHole(bed));
  const silent = await Promise.all(
    [0, 1, 2, 3].map((index) =>
      fleet.cluster(set.labels, {
        name: `a-${set.name}-${index}`,
        kubeconfig,
        version: index < 2 ? null : undefined,
      }),
    ),
  );
  const answering = await Promise.all([0, 1, 2, 3, 4, 5].map(() => fleet.cluster(set.labels)));
  await set.counts({ matched: 10, ready: 6 });
  await set.ship(addOn("app:2"));
  await until("the six", async () => (await imagesOf(answering)).every((image) => image === "app:2"));
  await Promise.all(silent.map((cluster) => cluster.delete()));
  await set.ready("6 clusters");
});

it("updates only inside a window, but installs outside one", async () => {
  const farAway = `0 0 1 ${((new Date().getUTCMonth() + 6) % 12) + 1} *`;
  const { set, clusters } = await fleetOf(1, {
    rollout: { windows: [{ schedule: farAway, duration: "1h" }] },
  });
  await set.ship(addOn("app:2"));
  await set.reason("Progressing", "is waiting for the window at .*-01T00:00");
  expect(await imagesOf(clusters)).toEqual(["app:1"]);
  await set.patch({
    spec: { rollout: { windows: [{ schedule: "0 2 * * 6", duration: "4h", timeZone: "Mars/Olympus" }] } },
  });
  await set.reason("InvalidSpec", "windows.0. cannot be used");
  await set.patch({ spec: { rollout: { windows: [{ schedule: "* * * * *", duration: "1h" }] } } });
  await set.ready();
  expect(await imagesOf(clusters)).toEqual(["app:2"]);
});

it("takes one approval for a release that would prune everything in every cluster, and asks again when it comes back", async () => {
  const { set, clusters } = await fleetOf(2);
  await set.ship([configMap("other")]);
  await set.until("the question", ({ status }) =>
    status.pendingApprovals?.[0].message.includes("prune everything"),
  );
  await set.approve();
  await set.ready("2 clusters");
  expect(await imagesOf(clusters)).toEqual([undefined, undefined]);

  await set.ship([configMap("other"), ...addOn("app:1")]);
  await set.ready("2 clusters");
  await set.ship(addOn("app:1"));
  await set.ready("2 clusters");
  await set.ship([configMap("other")]);
  await set.of(clusters[0]).reason("ApprovalRequired");
  await set.reconcile();
  await set.of(clusters[0]).reconcile();
  expect(await imagesOf(clusters)).toEqual(["app:1", "app:1"]);
});

it("soaks without the right to list pods, and says that restarts could not be checked", async () => {
  const set = await fleet.set(addOn("app:1"), {
    template: { serviceAccountName: "no-pods" },
    rollout: { stages: [canary({ soak: "1h" })] },
  });
  const name = `${set.name}-0`;
  await fleet.workload.kubectl([
    "create",
    "clusterrole",
    name,
    "--verb=*",
    "--resource=secrets,configmaps,daemonsets.apps",
  ]);
  await fleet.workload.kubectl([
    "create",
    "clusterrolebinding",
    name,
    `--clusterrole=${name}`,
    `--serviceaccount=${fleet.namespace}:no-pods`,
  ]);
  await fleet.cluster({ ...set.labels, canary: "yes" }, { name });
  await set.ready("1 cluster");
  await set.ship(addOn("app:2"));
  await set.reason("Progressing", "soaking until .*restarts could not be checked, since RBAC forbids");
  await set.patch({ spec: { rollout: { stages: [canary({ soak: "100ms" })] } } });
  await set.ready("1 cluster");
});

it("writes nothing in the management cluster once it is settled", async () => {
  // The sets of the other tests are not all settled, so this test has a namespace of its own.
  const own = await new Fleet(bed).startShared();
  const set = await own.set(addOn("app:1"));
  const deployments = [set.of(await own.cluster(set.labels)), set.of(await own.cluster(set.labels))];
  await set.ready("2 clusters");
  await set.until("a stable release", ({ status }) => status.stableRelease);
  const resources = [set.bundle, ...deployments, set];
  const versions = () =>
    Promise.all(deployments.map(async (deployment) => (await deployment.get()).metadata.resourceVersion));
  const writes = async () =>
    (await own.management.writes())
      .filter(({ user, objectRef }) => user.username !== "admin" && objectRef?.namespace === own.namespace)
      .map(
        ({ verb, objectRef }) => `${verb} ${objectRef.resource}/${objectRef.name}/${objectRef.subresource}`,
      );
  for (const resource of resources) await resource.reconcile();
  await own.controller.daemon.stop("SIGTERM");
  const before = { versions: await versions(), writes: await writes() };

  await own.startController([], { url: own.controller.url, storageDir: own.controller.storageDir });
  await set.reconcile();
  await set.reconcile();
  expect(await versions()).toEqual(before.versions);
  for (const resource of resources) await resource.reconcile();
  await own.controller.daemon.stop("SIGTERM");
  // Each requested reconcile is acknowledged in the status. The controller writes nothing else.
  expect((await writes()).slice(before.writes.length)).toEqual(
    [set, set, ...resources].map(({ type, name }) => `patch ${type.plural}/${name}/status`),
  );
});
