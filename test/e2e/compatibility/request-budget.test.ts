// Counts the requests that one deployment of N objects sends to its target. The limits are the measured numbers.
//
// A watch that lags, or a conflict in the management cluster, can add a reconcile that only reads. To be independent of
// such timing, the requests are grouped by reconcile, and a case that writes counts only the reconciles that write.
import { describe, it } from "vitest";
import { until } from "../../bed/until.ts";
import { NEVER_READY } from "../../bed/workload-status.ts";
import { apiProxy } from "../../support/api-proxy.ts";
import { useBed } from "../../support/files.ts";
import { configMap, secret, workload } from "../../support/objects.ts";
import { uniqueName, useTenant } from "../../support/tenant.ts";

const N = 12;
const CHANGED = 3;
const PRUNED = 4;

const bed = useBed();
const tenant = useTenant(bed);

/** `count` ConfigMaps, of which the first `changed` have new content. */
function configMaps(count, changed = 0) {
  return Array.from({ length: count }, (_, index) =>
    configMap(`object-${index}`, { isNew: `${index < changed}` }),
  );
}

/**
 * Discovery and the opening of watches are not counted, since all deployments of a cluster share them. That includes
 * the server's version: its answer is reused for a short time, so whether a reconcile asks depends on timing.
 */
function isCounted({ url, headers }) {
  const { pathname, searchParams } = new URL(url, "http://127.0.0.1");
  const isDiscovery = /^\/(version|api(\/v1)?|apis(\/[^/]+){0,2})$/.test(pathname);
  return !isDiscovery && !searchParams.has("watch") && !headers.accept?.includes("PartialObjectMetadataList");
}

/** Deploys the objects through a proxy of their own, which lists the requests of each reconcile. */
async function deploy(objects) {
  const proxy = await apiProxy(bed, tenant.workload);
  const reconciles = [[]];
  proxy.before = (request) => {
    const line = `${request.method} ${request.url.replace(/\?.*/, "")}`;
    // Every reconcile reads the inventory once.
    if (/^GET .*\/secrets\/kubebundle\./.test(line)) reconciles.push([]);
    if (isCounted(request)) reconciles.at(-1).push(line);
    return false;
  };
  const name = uniqueName("target");
  await tenant.put(secret(name, { value: proxy.kubeconfig }));
  const home = await tenant.workloadNamespace();
  const target = { kubeConfig: { secretRef: { name } } };
  const deployment = await tenant.addOn(objects, { target, defaultNamespace: home });
  let start = 0;

  /** Returns the reconciles since the last call. It asks for one more, so that all earlier ones have ended. */
  const takeReconciles = async () => {
    await deployment.reconcile();
    const taken = reconciles.slice(start);
    start = reconciles.length;
    return taken;
  };
  return Object.assign(deployment, { home, takeReconciles });
}

async function deployAndSettle(objects) {
  const deployment = await deploy(objects);
  await deployment.ready();
  await deployment.takeReconciles();
  return deployment;
}

const isWrite = (line) => !line.startsWith("GET ");

/** Checks the requests of all reconciles that wrote something. `writes` includes those of the inventory. */
function expectWriting(expect, reconciles, { writes, limit }) {
  const requests = reconciles.filter((lines) => lines.some(isWrite)).flat();
  expect(requests.filter(isWrite)).toHaveLength(writes);
  expect(requests.length, requests.join("\n")).toBeLessThanOrEqual(limit);
}

/** Checks each reconcile by itself. Give it at least two, since the last group lacks what precedes an inventory read. */
function expectReading(expect, reconciles, { limit }) {
  expect(reconciles).not.toEqual([]);
  expect(reconciles.flat().filter(isWrite)).toEqual([]);
  for (const requests of reconciles) expect(requests.length, requests.join("\n")).toBeLessThanOrEqual(limit);
}

describe.concurrent("a deployment of N objects", () => {
  it("is installed with 2N + 4 requests", async ({ expect }) => {
    const deployment = await deploy(configMaps(N));
    await deployment.ready();
    expectWriting(expect, await deployment.takeReconciles(), { writes: N + 2, limit: 2 * N + 4 });
  });

  it("is found unchanged with N + 1 requests", async ({ expect }) => {
    const deployment = await deployAndSettle(configMaps(N));
    await deployment.reconcile();
    expectReading(expect, await deployment.takeReconciles(), { limit: N + 1 });
  });

  it("checks an unhealthy workload, its pods and its Events with N + 3 requests", async ({ expect }) => {
    const deployment = await deploy([
      ...configMaps(N - 1),
      workload("DaemonSet", "agent", { image: NEVER_READY }),
    ]);
    await deployment.reason("Progressing", "0 of 2");
    await deployment.takeReconciles();
    await deployment.reconcile();
    expectReading(expect, await deployment.takeReconciles(), { limit: N + 3 });
  });

  it("upgrades C objects with N + C + 3 requests", async ({ expect }) => {
    const deployment = await deployAndSettle(configMaps(N));
    await deployment.ready(await deployment.ship(configMaps(N, CHANGED)));
    expectWriting(expect, await deployment.takeReconciles(), { writes: CHANGED + 2, limit: N + CHANGED + 3 });
  });

  it("prunes P more objects with N + 4P + 3 requests", async ({ expect }) => {
    const deployment = await deployAndSettle(configMaps(N + PRUNED));
    await deployment.ready(await deployment.ship(configMaps(N)));
    expectWriting(expect, await deployment.takeReconciles(), {
      writes: PRUNED + 2,
      limit: N + 4 * PRUNED + 3,
    });
  });

  it("repairs one object with N + 3 requests", async ({ expect }) => {
    const deployment = await deployAndSettle(configMaps(N));
    const deleted = configMap("object-0", {}, { namespace: deployment.home });
    await tenant.remove(deleted);
    await until("the repair", () => tenant.live(deleted));
    expectWriting(expect, await deployment.takeReconciles(), { writes: 2, limit: N + 3 });
  });
});
