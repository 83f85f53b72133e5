import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { findCondition } from "../../../schemas/api/resource.ts";
import { NEVER_READY } from "../../bed/nodes.ts";
import { until } from "../../bed/until.ts";
import { corpusFile, useBed } from "../../support/files.ts";
import { addOn, imagesOf, INFRASTRUCTURE, useFleet } from "../../support/fleet.ts";
import { configMap, secret } from "../../support/objects.ts";
import { uniqueName } from "../../support/tenant.ts";

const bed = useBed();
const fleet = useFleet(bed);

it("installs once a selected cluster's control plane is initialised, and uninstalls with the set", async () => {
  const set = await fleet.set(addOn("app:1"));
  await set.ready("no Cluster matches");
  const chosen = await fleet.cluster(set.labels, { isInitialized: false });
  const other = await fleet.cluster({});
  await set.reason("Progressing", "not initialised");
  expect(await set.of(chosen).get()).toBeUndefined();
  await chosen.initialize();
  expect((await set.ready("healthy in 1 cluster")).status.clusters).toEqual({
    matched: 1,
    ready: 1,
    updated: 1,
    failed: 0,
  });
  const { metadata } = await set.of(chosen).get();
  expect(metadata.name).toMatch(/^set-\w+-c-\w+-[0-9a-f]{10}$/);
  expect(metadata.labels).toEqual({
    "kubebundle.dev/set": set.name,
    "cluster.x-k8s.io/cluster-name": chosen.name,
  });
  expect(await imagesOf([chosen, other])).toEqual(["app:1", undefined]);
  await set.delete();
  await set.gone();
  expect([await chosen.image(), await set.of(chosen).get()]).toEqual([undefined, undefined]);
});

it.each([{}, { matchLabels: {} }, { matchExpressions: [{ key: "a", operator: "In" }] }])(
  "the API server refuses the selector %j",
  async (clusterSelector) => {
    await expect(fleet.set(undefined, { clusterSelector })).rejects.toThrow(/may not be empty|need values/);
  },
);

it.each([0, "0%", "101%", "3"])("the API server refuses maxUnavailable %j", async (maxUnavailable) => {
  await expect(fleet.set(undefined, { rollout: { maxUnavailable } })).rejects.toThrow(/positive number/);
});

it("leaves the add-on in a cluster that loses its label, and takes it up again", async () => {
  const key = uniqueName("tier");
  const set = await fleet.set(addOn("app:1"), {
    clusterSelector: { matchExpressions: [{ key, operator: "In", values: ["a", "b"] }] },
  });
  const cluster = await fleet.cluster({ [key]: "a" });
  await set.ready("1 cluster");
  const { uid } = (await cluster.settings()).metadata;
  await cluster.label({ [key]: "typo" });
  await set.of(cluster).gone();
  await set.ready("no Cluster");
  await cluster.label({ [key]: "b" });
  await set.ready("1 cluster");
  expect((await cluster.settings()).metadata.uid).toBe(uid);
});

it("with onUnselect Delete uninstalls from one cluster, and from more at once only after approval", async () => {
  const set = await fleet.set(addOn("app:1"), { onUnselect: "Delete" });
  const clusters = await Promise.all([1, 2, 3].map(() => fleet.cluster(set.labels)));
  await set.ready("3 clusters");
  await clusters[0].label({ [set.name]: null });
  await set.of(clusters[0]).gone();
  await set.patch({ spec: { clusterSelector: { matchLabels: { typo: "yes" } } } });
  await set.reason("ApprovalRequired", "uninstall from 2 clusters");
  expect(await imagesOf(clusters)).toEqual([undefined, "app:1", "app:1"]);
  await set.approve();
  await set.ready("no Cluster");
  expect(await imagesOf(clusters)).toEqual([undefined, undefined, undefined]);
});

it("follows a deletionPolicy that was changed just before the set is deleted, whatever the rollout allows", async () => {
  const set = await fleet.set(addOn("app:1"), {
    rollout: { stages: [{ name: "all", clusterSelector: {}, approval: "Manual" }] },
  });
  const cluster = await fleet.cluster(set.labels);
  await set.ready("1 cluster");
  await set.patch({ spec: { template: { spec: { deletionPolicy: "Orphan" } } } });
  await set.delete();
  await set.gone();
  expect(await cluster.image()).toBe("app:1");
});

it("switches bundles in place with the version that the control plane runs, and keeps what runs when none fits", async () => {
  const old = uniqueName("old");
  const next = uniqueName("new");
  await fleet.push(old, { Bundlefile: 'kubernetes: "<1.34"', "a.yaml": addOn("old:1") });
  await fleet.push(next, {
    Bundlefile: 'kubernetes: "<1.20"\nvariables: {KUBERNETES_VERSION: {}}',
    "a.yaml": addOn("new:${KUBERNETES_VERSION}"),
  });
  await Promise.all([fleet.bundle(old), fleet.bundle(next)]);
  const rollout = { stages: [{ name: "all", clusterSelector: {}, approval: "Manual" }] };
  const set = await fleet.set(undefined, {
    bundles: [{ name: old }, { name: next, kubernetes: "1.34.x" }],
    rollout,
  });
  const cluster = await fleet.cluster(set.labels, { version: "v1.33.4" });
  await set.ready("1 cluster");
  const uids = async () => [
    (await cluster.settings()).metadata.uid,
    (await set.of(cluster).get()).metadata.uid,
  ];
  const before = await uids();
  expect(await cluster.image()).toBe("old:1");

  await cluster.upgrade("v1.34.1-eks-1");
  await until("the switch", async () => (await cluster.image()) === "new:v1.34.1");
  await cluster.upgrade("v1.35.0");
  await set.reason(
    "NoBundleFits",
    "no bundle supports Kubernetes v1.35.0; the cluster keeps its current deployment",
  );
  expect([await cluster.image(), await uids()]).toEqual(["new:v1.34.1", before]);
});

it("follows a real API server from 1.33 to 1.34 where there is no control plane object", async () => {
  const server = await bed.startCluster({ nodes: true, binary: "kube-apiserver-1.33" });
  const bundles = [];
  for (const minor of ["1.33", "1.34"]) {
    bundles.push({ name: uniqueName("proxy") });
    await fleet.push(bundles.at(-1).name, {
      Bundlefile: `kubernetes: ${minor}.x`,
      "a.yaml": [configMap("proxy", { minor })],
    });
    await fleet.bundle(bundles.at(-1).name);
  }
  const set = await fleet.set(undefined, { bundles, template: null, interval: "500ms" });
  await fleet.cluster(set.labels, { server, version: null });
  await set.ready("1 cluster");
  const live = () => server.get("v1", "ConfigMap", "proxy", "default");
  const before = await live();
  expect(before.data.minor).toBe("1.33");
  await server.server.stop();
  await server.server.start();
  await until("the switch", async () => (await live()).data.minor === "1.34");
  expect((await live()).metadata.uid).toBe(before.metadata.uid);
  await set.ready("1 cluster");
});

it("gives each cluster its built-ins, expressions, Secret and overrides, and shows them with render --cluster", async () => {
  const data = Object.fromEntries(
    ["POD_CIDR", "POD_CIDRS_V6", "REGION", "ZONE", "SIZE", "TOKEN", "CLUSTER_NAME"].map((name) => [
      name,
      `is \${${name}}`,
    ]),
  );
  const content = {
    Bundlefile: "variables: {POD_CIDR: {}, POD_CIDRS_V6: {}}",
    "a.yaml": addOn("app:1", data),
  };
  const size = (value) => ({ variables: [{ name: "SIZE", value }] });
  const set = await fleet.set(content, {
    template: {
      variables: [
        {
          name: "REGION",
          expression: "cluster.metadata.labels['region'] + '/' + controlPlane.status.version",
        },
        { name: "ZONE", expression: "has(infrastructure.spec) ? infrastructure.spec.zone : 'none'" },
        { name: "SIZE", value: "small ${SERVICE_DOMAIN}" },
      ],
      variablesFrom: [{ secretRef: { name: "${CLUSTER_NAME}-cloud" } }],
    },
    overrides: [
      { clusterSelector: { matchLabels: { region: "us" } }, spec: size("medium") },
      { clusterSelector: { matchLabels: { big: "yes" } }, spec: size("large") },
    ],
  });
  const eu = await fleet.cluster({ ...set.labels, region: "eu" });
  const us = await fleet.cluster(
    { ...set.labels, region: "us", big: "yes" },
    { pods: ["10.2.0.0/16", "fd00::/56"] },
  );
  for (const { name } of [eu, us]) await fleet.put(secret(`${name}-cloud`, { TOKEN: `token-of-${name}` }));
  await set.ready("2 clusters");
  const values = (cluster) =>
    cluster.settings().then((live) => Object.keys(data).map((key) => live.data[key].slice(3)));
  expect(await values(eu)).toEqual([
    "10.1.0.0/16",
    "",
    "eu/v1.34.0",
    "none",
    "small cluster.local",
    `token-of-${eu.name}`,
    "${CLUSTER_NAME}",
  ]);
  expect((await values(us)).slice(0, 5)).toEqual(["10.2.0.0/16", "fd00::/56", "us/v1.34.0", "none", "large"]);

  await fleet.put({
    apiVersion: `${INFRASTRUCTURE}/v1`,
    kind: "TestCluster",
    metadata: { name: eu.name },
    spec: { zone: "z1" },
  });
  await until("the new zone", async () => (await eu.settings()).data.ZONE === "is z1");
  const render = async (...args) =>
    (await bed.json(["render", "--cluster", eu.name, ...args, ...fleet.clusterFlags])).items[0].data;
  expect(await render("--bundleset", set.name)).toEqual({ ...(await eu.settings()).data, TOKEN: "is ***" });
  expect((await render(bed.files(content))).POD_CIDR).toBe("is 10.1.0.0/16");

  await eu.label({ region: null });
  await set.reason(
    "ClustersNotReady",
    `${eu.name}: the expression of the variable REGION cannot be evaluated`,
  );
});

it("applies Calico, kindnet and the AWS provider unedited, to the management cluster as one of its own", async (context) => {
  const file = (name) => readFileSync(corpusFile(context, `addons/${name}.yaml`), "utf8");
  const patch =
    '- {op: add, path: /spec/template/spec/containers/0/env/-, value: {name: CALICO_IPV4POOL_CIDR, value: "${POD_CIDR}"}}';
  const plain = { defaultNamespace: undefined, inventoryNamespace: undefined };
  const variables = [
    { name: "DOCKER_POD_CIDRS", value: "${POD_CIDRS_V4}" },
    { name: "DOCKER_POD_IPV6_CIDRS", value: "${POD_CIDRS_V6}" },
  ];
  const sets = [
    await fleet.set(
      { "a.yaml": file("calico") },
      { template: { ...plain, patches: [{ target: { kind: "DaemonSet", name: "calico-node" }, patch }] } },
    ),
    await fleet.set({ "a.yaml": file("kindnet") }, { template: { ...plain, variables } }),
    await fleet.set({ "a.yaml": file("aws-ccm") }, { template: { ...plain, substitution: "all" } }),
  ];
  const self = await fleet.cluster(Object.assign({}, ...sets.map(({ labels }) => labels)), {
    server: fleet.management,
    pods: ["10.9.0.0/16", "fd09::/56"],
  });
  for (const set of sets)
    await until("the revision to be applied", async () => (await set.of(self).get()).status.appliedRevision);
  const container = async (name) =>
    (await fleet.management.get("apps/v1", "DaemonSet", name, "kube-system")).spec.template.spec
      .containers[0];
  expect((await container("calico-node")).env).toContainEqual({
    name: "CALICO_IPV4POOL_CIDR",
    value: "10.9.0.0/16",
  });
  expect((await container("kindnet")).env).toContainEqual({
    name: "POD_SUBNET",
    value: "10.9.0.0/16,fd09::/56",
  });
  expect((await container("aws-cloud-controller-manager")).image).toMatch(/:v1\.32\.5$/);
});

it("stalls, and says why, when the API server refuses its deployments", async () => {
  const set = await fleet.set(addOn("app:1"));
  await set.patch({ spec: { template: { metadata: { labels: { "bad key": "" } } } } });
  await fleet.cluster(set.labels);
  expect(
    findCondition((await set.reason("InvalidSpec", "cannot be written: .*bad key")).status, "Stalled").status,
  ).toBe("True");
});

it("orders sets by dependsOn in each cluster", async () => {
  const cni = await fleet.set(addOn(NEVER_READY));
  const csi = await fleet.set([configMap("csi")], {
    template: { dependsOn: [{ name: cni.name, optional: true }] },
  });
  const both = await fleet.cluster({ ...cni.labels, ...csi.labels });
  const alone = await fleet.cluster(csi.labels);
  await csi.counts({ matched: 2, ready: 1 });
  await csi.of(both).reason("DependencyNotReady");
  await csi.of(alone).ready();
  await cni.ship(addOn("app:1"));
  await csi.ready("2 clusters");
});
