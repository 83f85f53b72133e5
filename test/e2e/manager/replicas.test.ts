import { readdirSync } from "node:fs";
import { beforeAll, expect, it } from "vitest";
import { DEFAULT_NAMESPACE } from "../../../src/install/settings.ts";
import { LEASE } from "../../../src/kube/resource-types.ts";
import { reservePort } from "../../bed/ports.ts";
import { relay } from "../../bed/relay.ts";
import { until } from "../../bed/until.ts";
import { HookCaller } from "../../support/cluster-api-double.ts";
import { useBed } from "../../support/files.ts";
import { configMap } from "../../support/objects.ts";
import { useTenant } from "../../support/tenant.ts";

const LEADING = 'kubebundle_leader{lease="kubebundle"} 1';
const bed = useBed();
const tenant = useTenant(bed);
beforeAll(() => tenant.controller.daemon.stop());

async function replica(more = [], lease = "6s") {
  const address = `127.0.0.1:${await reservePort()}`;
  const flags = [
    "--leader-elect",
    `--leader-elect-namespace=${DEFAULT_NAMESPACE}`,
    "--leader-elect-lease-duration",
    lease,
    "--metrics-addr",
    address,
    ...more,
  ];
  const served = await bed.serve([
    "controller",
    "--kubeconfig",
    tenant.shippedKubeconfig,
    "-n",
    tenant.namespace,
    ...flags,
  ]);
  const get = (path) => fetch(`http://${address}${path}`);
  await served.daemon.ready(async () => (await get("/readyz")).ok);
  const metrics = async () => (await get("/metrics")).text();
  const leads = () => until("the lead", async () => (await metrics()).includes(LEADING));
  const ends = async () => {
    await until("the exit", () => !served.daemon.isRunning);
    return [await served.daemon.stop(), served.daemon.log.trim().split("\n").at(-1)];
  };
  return { ...served, metrics, leads, ends };
}

const named = () => ({ namespace: DEFAULT_NAMESPACE, name: "kubebundle" });
const setHolder = (holderIdentity) =>
  tenant.management.api.patch(LEASE, named(), { spec: { holderIdentity } });

it("reconciles on one replica, serves from both, and goes on when the leader is killed", async () => {
  const caller = await HookCaller.start(bed);
  const first = await replica();
  await first.leads();
  const second = await replica(caller.flags);
  const settings = (value) => [configMap("a", { value }, { namespace })];
  const namespace = await tenant.workloadNamespace();
  const addOn = await tenant.addOn(settings("1"));
  await addOn.ready();
  expect(await first.metrics()).toContain(
    'kubebundle_reconcile_duration_seconds_count{kind="BundleDeployment"}',
  );
  await until("the count", async () =>
    (await second.metrics()).includes(
      'kubebundle_resources{kind="BundleDeployment",ready="True",reason="Succeeded",suspended="false"} 1',
    ),
  );
  expect(await second.metrics()).not.toMatch(
    /kubebundle_leader.* 1|kubebundle_reconcile_duration_seconds_count/,
  );
  expect(await caller.call("BeforeClusterDelete", { metadata: named() })).toBeUndefined();

  const url = (await addOn.bundle.get()).status.artifact.url.replace(first.url, second.url);
  await until(
    "its own copy",
    () => readdirSync(second.storageDir, { recursive: true }).some((name) => name.endsWith(".claim")),
    20_000,
  );
  await first.daemon.stop();
  const statuses = new Set();
  await until("the takeover", async () => {
    statuses.add(
      await fetch(url).then(async (response) => (await response.arrayBuffer()) && response.status),
    );
    return (await second.metrics()).includes(LEADING);
  });
  expect([...statuses]).toEqual([200]);
  await addOn.ready(await addOn.ship(settings("2")));
  expect(await second.daemon.stop("SIGTERM")).toBe(0);
});

it("hands over on SIGTERM without waiting for the Lease to run out", async () => {
  const first = await replica([], "1h");
  await first.leads();
  const second = await replica();
  expect(await first.daemon.stop("SIGTERM")).toBe(0);
  await second.leads();
  await setHolder("another");
  expect(await second.ends()).toEqual([1, expect.stringContaining("another holds the Lease")]);
});

it("ends when it is cut off from the Lease", async () => {
  await setHolder("");
  const address = tenant.management.api.server.host;
  const link = await relay(bed, address);
  const folder = bed.files({ config: tenant.management.kubeconfig.replace(address, link.host) });
  const leader = await replica(["--kubeconfig", `${folder}/config`]);
  await leader.leads();
  link.goDown();
  expect(await leader.ends()).toEqual([1, expect.stringContaining("could not be renewed in time")]);
});
