import { expect, it, vi } from "vitest";
import { Cache } from "../../../controller/runtime/cache.ts";
import { orFailed } from "../../../controller/runtime/reconciler.ts";
import { SetReconciler } from "../../../controller/set/reconciler.ts";
import { ANNOTATIONS, SET_LABEL } from "../../../schemas/api/annotations.ts";
import { Release } from "../../../src/fleet/release.ts";

const spec = { bundles: [{ name: "cni" }], clusterSelector: {}, interval: "10m" };
const bundleRevisions = [1, 2, 3].map((digit) => ({
  revision: `${digit}@sha256:${String(digit).repeat(64)}`,
}));
const releases = bundleRevisions.map((revision) => Release.of(spec, [revision]));
const [first, second, third] = releases.map(({ id }) => id);
const cluster = {
  apiVersion: "cluster.x-k8s.io/v1beta2",
  kind: "Cluster",
  metadata: { namespace: "fleet", name: "c" },
  spec: {},
  status: { initialization: { controlPlaneInitialized: true } },
};

function setWith(record, uid = "one") {
  const annotations = { [ANNOTATIONS.rollout.key]: JSON.stringify({ version: 1, ...record }) };
  return { metadata: { namespace: "fleet", name: "cni", uid, generation: 1, annotations }, spec };
}

/** One reconcile that finds a third release, begun on `read` and ending with the cache at `cached`. */
async function reconcileOnce(read, cached, deployments = [], live = {}) {
  const sets = new Cache();
  const writeAnnotations = vi.fn();
  const create = vi.fn();
  const keepOnly = vi.fn();
  sets.update(cached);
  const deploymentCache = new Cache();
  deploymentCache.replaceAll(deployments);
  const reconciler = new SetReconciler({
    api: { get: async ({ kind }) => (kind === "Bundle" ? live.bundle : (live.set ?? cached)) },
    snapshots: {
      sets,
      bundles: new Cache(),
      deployments: deploymentCache,
      writer: { of: () => new Map(), create },
      clusters: { inNamespace: () => [cluster], provider: async () => ({ status: { version: "v1.34.0" } }) },
      bundleRevisions: { of: async () => [bundleRevisions[2]] },
      store: { read: async () => new Map(releases.map((release) => [release.id, release])), keepOnly },
    },
    probes: { forgetIdle: vi.fn() },
    resources: { cache: sets, writeAnnotations },
    stores: {},
    shards: [],
    lifecycleOf: vi.fn(),
  });
  const result = await orFailed(reconciler.reconcile(read, { track: vi.fn(), ensureFinalizer: vi.fn() }));
  const error = result.error?.message;
  const records = writeAnnotations.mock.calls.map(([, all]) => JSON.parse(all[ANNOTATIONS.rollout.key]));
  return { error, records, created: create.mock.calls.length, kept: keepOnly.mock.lastCall?.[1] };
}

const rolling = { target: second, stable: first };

it("records a new release on top of the record that it read", async () => {
  expect(await reconcileOnce(setWith(rolling), setWith(rolling))).toMatchObject({
    error: undefined,
    records: [{ target: third, stable: first }],
    created: 1,
  });
});

it.each([
  ["the last leader's newer record", setWith({ target: second, stable: second })],
  ["another set of that name", setWith(rolling, "two")],
])("writes nothing once the cache shows %s", async (_name, cached) => {
  expect(await reconcileOnce(setWith(rolling), cached)).toEqual({
    error: "the set has just changed",
    records: [],
    created: 0,
  });
});

it("records no release while the cache has yet to show a change of the Bundle", async () => {
  expect(
    await reconcileOnce(setWith(rolling), setWith(rolling), [], { bundle: { metadata: { generation: 2 } } }),
  ).toEqual({
    error: "the Bundle cni has just changed",
    records: [],
    created: 0,
  });
});

it("moves no cluster by caches that are ahead of a restored API server", async () => {
  const restored = { bundle: { metadata: {}, status: { artifact: bundleRevisions[0] } } };
  expect(await reconcileOnce(setWith(rolling), setWith(rolling), [], restored)).toMatchObject({
    records: [],
    created: 0,
  });
  const ahead = setWith({ target: third, stable: first });
  expect(await reconcileOnce(ahead, ahead)).toMatchObject({ created: 1 });
  expect(await reconcileOnce(ahead, ahead, [], { set: setWith(rolling) })).toMatchObject({
    error: "the set has just changed",
    created: 0,
  });
});

it("keeps the release of a deployment that only carries the set's label", async () => {
  const copyIn = (namespace) => ({
    metadata: {
      namespace,
      labels: { [SET_LABEL]: "cni" },
      annotations: { [ANNOTATIONS.release.key]: namespace },
    },
  });
  const { kept } = await reconcileOnce(setWith(rolling), setWith(rolling), [
    copyIn("fleet"),
    copyIn("other"),
  ]);
  expect(kept).toEqual(new Set([third, first, "fleet"]));
});
