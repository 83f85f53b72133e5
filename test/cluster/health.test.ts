import { beforeAll, describe, expect, it } from "vitest";
import { findCondition } from "../../schemas/api/resource.ts";
import { NODE, POD } from "../../src/kube/resource-types.ts";
import { until } from "../bed/until.ts";
import { useBed } from "../support/files.ts";
import { configMap } from "../support/objects.ts";
import { busybox, canary, missingImage, scriptOf, SLEEP, useRealCluster } from "../support/real-cluster.ts";
import { shippedKubeconfig, uniqueName } from "../support/tenant.ts";

const bed = useBed();
const real = useRealCluster(bed);
let controller;
let kubeconfig;

// Here the controller is a local process, so that a test can stop it.
const startController = async () =>
  (controller = await bed.serve(["controller", "--kubeconfig", kubeconfig]));

beforeAll(async () => {
  await bed.json(["install", "--crds-only", ...real.flags]);
  kubeconfig = await shippedKubeconfig(bed, real.management);
  await startController();
});

/** A set with one cluster. */
async function deploy(objects, spec) {
  const set = await real.set(objects, ["only"], spec);
  return { set, ...set.clusters[0] };
}

const readyOf = async (handle) => findCondition((await handle.get()).status, "Ready");
const READY_WHILE_FILE = {
  readinessProbe: { exec: { command: ["test", "-f", "/tmp/ready"] }, periodSeconds: 1 },
};
const needsConfigMap = { envFrom: [{ configMapRef: { name: "settings" } }] };

describe.concurrent("Ready", () => {
  it("turns false when a pod stops being ready, long before the interval, and true when it recovers", async () => {
    const app = busybox("Deployment", "app", `touch /tmp/ready; ${SLEEP}`, { container: READY_WHILE_FILE });
    const { deployment, pods } = await deploy([app], { template: { interval: "1h" } });
    await deployment.ready();
    const [pod] = await pods();
    await real.exec(pod, "rm", "/tmp/ready");
    await deployment.reason("Progressing", `the pod ${pod.metadata.name} .*Readiness probe failed`);
    await real.exec(pod, "touch", "/tmp/ready");
    await deployment.ready();
  });

  it("stays true while an evicted pod is replaced", async () => {
    const app = busybox("Deployment", "app", `sleep 3; touch /tmp/ready; ${SLEEP}`, {
      container: READY_WHILE_FILE,
    });
    const { deployment, pods, name } = await deploy([app]);
    await deployment.ready();
    const before = await readyOf(deployment);
    const readyReplicas = async () =>
      (await real.management.get("apps/v1", "Deployment", "app", name)).status.readyReplicas;
    await real.management.api.delete(POD, (await pods())[0]);
    await until("the pod to be missed", async () => !(await readyReplicas()));
    await deployment.reconcile();
    await until("its replacement", readyReplicas);
    await deployment.reconcile();
    expect(await readyOf(deployment)).toEqual(before);
  });

  it("stays true while a DaemonSet's pod waits for a node that is joining", async () => {
    const node = uniqueName("joining");
    const agent = busybox("DaemonSet", "agent", SLEEP);
    agent.spec.template.spec.tolerations = [{ operator: "Exists" }];
    const { deployment, pods } = await deploy([agent]);
    await deployment.ready();
    const before = await readyOf(deployment);
    await until("a later second", () => Date.now() > Date.parse(before.lastTransitionTime) + 1000);
    await real.create({
      apiVersion: "v1",
      kind: "Node",
      metadata: { name: node },
      spec: { taints: [{ key: node, effect: "NoSchedule" }] },
    });
    const pending = await until("a pod on the new node", async () =>
      (await pods()).find(({ spec }) => JSON.stringify(spec.affinity).includes(node)),
    );
    await until(
      "the grace period to be over",
      () => Date.now() > Date.parse(pending.metadata.creationTimestamp) + 36_000,
    );
    await deployment.reconcile();
    expect(await readyOf(deployment)).toEqual(before);
    await real.management.api.delete(NODE, { metadata: { name: node } });
  });

  it("does not blame a release for the deadline that the one before it missed", async () => {
    const app = busybox("Deployment", "app", SLEEP, {
      container: needsConfigMap,
      spec: { progressDeadlineSeconds: 5 },
    });
    const set = await real.set([busybox("Deployment", "app", SLEEP)], ["only"]);
    await set.ready();
    await set.ship([app]);
    await set.reason("RolloutFailed", 'timed out progressing.*configmap "settings" not found');
    await set.ship([app, configMap("settings")]);
    const { status } = await set.ready();
    expect(status.stableRelease).toBe(status.release);
  });

  it("finishes the rollback of a StatefulSet whose pod cannot start", async () => {
    const database = (container) => [
      busybox("StatefulSet", "db", SLEEP, { container, spec: { replicas: 2 } }),
    ];
    const { set, deployment, pods } = await deploy(database(), {
      rollout: { rollback: true },
      template: { timeout: "30s" },
    });
    await set.ready();
    const [first] = await pods();
    await set.ship(database({ image: missingImage() }));
    await set.reason("RolloutFailed", "is rolled back: .*the pod db-1 cannot pull");
    await deployment.ready();
    const after = await pods();
    expect(after.map(({ spec }) => spec.containers[0].image)).toEqual(
      [first, first].map(({ spec }) => spec.containers[0].image),
    );
    expect(after[0].metadata.uid).toBe(first.metadata.uid);
  });

  it("names, and does not delete, a StatefulSet's stuck pod of its current revision", async () => {
    const database = (container) => [busybox("StatefulSet", "db", SLEEP, { container })];
    const { set, deployment, pods } = await deploy(database({ image: missingImage() }));
    await deployment.reason("Progressing", "the pod db-0 cannot pull");
    const [stuck] = await pods();
    await set.ship(database());
    await deployment.reason("Progressing", "the pod db-0 has an outdated template.*delete it");
    expect(await pods()).toMatchObject([{ metadata: { uid: stuck.metadata.uid } }]);
  });

  it("fails a release whose canary keeps restarting, and never gives it to the next stage", async () => {
    const set = await real.set([busybox("Deployment", "app", SLEEP)], ["canary", "production"], {
      rollout: { stages: [canary("15s")], rollback: true },
    });
    const [first, production] = set.clusters;
    await set.ready("2 clusters");
    await set.ship([busybox("Deployment", "app", "sleep 10; exit 7")]);
    await set.reason(
      "RolloutFailed",
      `container app of the pod ${first.name}/app-\\S+ restarted 3 times .*exit code 7`,
    );
    expect((await production.deployment.get()).metadata.generation).toBe(1);
    await first.deployment.ready();
    expect((await first.pods()).map(scriptOf)).toEqual([SLEEP]);
  });
});

describe.concurrent("the status gives the pod's own cause", () => {
  const withPod = (object, fields) => (Object.assign(object.spec.template.spec, fields), object);
  const noPods = {
    apiVersion: "v1",
    kind: "ResourceQuota",
    metadata: { name: "none" },
    spec: { hard: { pods: "0" } },
  };
  const job = ({ spec: { template } }) => ({
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name: "app" },
    spec: { template: { spec: { ...template.spec, restartPolicy: "Never" } }, backoffLimit: 0 },
  });
  const app = (script, container) => busybox("Deployment", "app", script, { container });

  it.each([
    ["an exit code", () => [app("exit 3")], "container app .*exit code 3"],
    [
      "OOMKilled",
      () => [app("exec tail /dev/zero", { resources: { limits: { memory: "32Mi" } } })],
      "OOMKilled, exit code 137",
    ],
    [
      "the scheduler's message",
      () => [app(SLEEP, { resources: { requests: { cpu: "9000" } } })],
      "cannot be scheduled: .*Insufficient cpu",
    ],
    [
      "a missing ConfigMap",
      () => [app(SLEEP, needsConfigMap)],
      'cannot start the container app .*configmap "settings" not found',
    ],
    [
      "a missing volume",
      () => [
        withPod(app(SLEEP, { volumeMounts: [{ name: "keys", mountPath: "/keys" }] }), {
          volumes: [{ name: "keys", secret: { secretName: "keys" } }],
        }),
      ],
      'volume "keys" : secret "keys" not found',
    ],
    ["a Deployment's quota", () => [noPods, app(SLEEP)], "exceeded quota: none"],
    ["a StatefulSet's quota", () => [noPods, busybox("StatefulSet", "app", SLEEP)], "exceeded quota: none"],
  ])("%s", async (_name, objects, words) => {
    const { deployment } = await deploy(objects(), { template: { timeout: "1h" } });
    await deployment.reason("Progressing", words);
  });

  it("for a Job that has failed", async () => {
    const { deployment } = await deploy([job(app("exit 4"))]);
    await deployment.reason("HealthCheckFailed", "container app terminated .exit code 4");
  });

  it("in a set, in bundle status and in bundle apply", async () => {
    const objects = [app(SLEEP, { image: missingImage() })];
    const cause = `cannot pull the image ${missingImage()}`;
    const { set } = await deploy(objects, { template: { timeout: "1h" } });
    const { status } = await set.reason("Progressing", cause);
    expect(status.clusters.sample[0].message).toContain(cause);
    expect((await bed.bundle(["status", `set/${set.name}`, ...real.flags])).stdout).toContain(cause);

    const folder = bed.files({ "objects.yaml": objects });
    const where = ["-n", await real.workloadNamespace(), ...real.flags];
    const applied = await bed.bundle(["apply", folder, "--name", "app", "--timeout", "20s", ...where]);
    expect(applied).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
  });
});

it("starts a soak again for a restart that happened while no controller ran", async () => {
  const untilKilled = (version) => [
    busybox("Deployment", "app", `until rm /tmp/stop; do sleep 1; done; exit ${version}`),
  ];
  const set = await real.set(untilKilled(1), ["canary", "production"], {
    rollout: { stages: [canary("20s")] },
  });
  const [first, production] = set.clusters;
  await set.ready("2 clusters");
  await set.ship(untilKilled(2));
  const { message } = await set.reason("Progressing", "soaking until");
  await controller.daemon.stop();
  const [pod] = await first.pods();
  await real.exec(pod, "touch", "/tmp/stop");
  await until("the restart", async () => {
    const [{ restartCount, ready }] = (await first.pods())[0].status.containerStatuses;
    return restartCount === 1 && ready;
  });
  await until("the soak's time to be up", () => Date.now() > Date.parse(/until (\S+Z)/.exec(message)[1]));

  await startController();
  await set.reason("Progressing", `soaking until [^,]*${pod.metadata.name} restarted 1 time`);
  expect((await production.deployment.get()).metadata.generation).toBe(1);
  await set.ready("2 clusters");
});
