import { readFileSync } from "node:fs";
import { beforeAll, inject } from "vitest";
import { BUNDLE_DEPLOYMENT } from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE_SET } from "../../schemas/api/bundle-set.ts";
import { DEFAULT_LIMITS } from "../../schemas/limits.ts";
import { deploymentName } from "../../src/fleet/selection.ts";
import { listAll } from "../../src/kube/watch.ts";
import { readObjects } from "../../src/manifest/objects.ts";
import { newParseContext } from "../../src/manifest/yaml/documents.ts";
import { standInCrd } from "../bed/cluster-api.ts";
import { until } from "../bed/until.ts";
import { findInCorpus } from "./files.ts";
import { configMap, namespace, secret, workload } from "./objects.ts";
import { Handle, kubeconfigOf, Tenant, uniqueName } from "./tenant.ts";

const CONTROL_PLANES = "controlplane.cluster.x-k8s.io";
export const INFRASTRUCTURE = "infrastructure.cluster.x-k8s.io";

/**
 * Installs Cluster API's own CRD from the corpus, or else a stand-in. The CRD keeps one version, because there is no
 * conversion webhook. It loses its descriptions, which validate nothing and cost the API server much time.
 */
export async function installCrd(management, file, group, kind, version) {
  const path = file && findInCorpus(`cluster-api/${file}`);
  const crd = path
    ? readObjects(path, readFileSync(path), newParseContext(DEFAULT_LIMITS))[0].object
    : standInCrd(group, kind, version);
  crd.spec.versions = crd.spec.versions
    .filter(({ name }) => name === version)
    .map((only) => ({ ...only, schema: withoutDescriptions(only.schema), storage: true }));
  await management.apply(crd);
  await until(`${kind} to be served`, () => management.typeOf({ apiVersion: `${group}/${version}`, kind }));
}

function withoutDescriptions(schema) {
  const text = JSON.stringify(schema, (key, value) =>
    key === "description" && typeof value === "string" ? undefined : value,
  );
  return JSON.parse(text);
}

export async function installClusterApi(management, contract = "v1beta2") {
  const clusters = contract === "v1beta2" ? "clusters.yaml" : "clusters-v1.10.yaml";
  await installCrd(management, clusters, "cluster.x-k8s.io", "Cluster", contract);
  await installCrd(management, "kubeadmcontrolplanes.yaml", CONTROL_PLANES, "KubeadmControlPlane", contract);
  await installCrd(management, "machines.yaml", "cluster.x-k8s.io", "Machine", contract);
  await installCrd(management, undefined, INFRASTRUCTURE, "TestCluster", "v1");
}

/** A namespace and a controller for one test file, in the shared management cluster that has Cluster API's CRDs. */
export function useFleet(bed, options = {}) {
  const fleet = new Fleet(bed);
  beforeAll(() => fleet.startShared(options));
  return fleet;
}

/** A tenant of a management cluster that has Cluster API's CRDs. The test plays Cluster API's controllers. */
export class Fleet extends Tenant {
  contract = "v1beta2";

  /** Starts a management cluster of its own, for a test that restarts the server or changes its CRDs. */
  async start({ hasClusterApi = true, contract, ...options } = {}) {
    const management = await this.bed.startManagement();
    this.management = management;
    if (hasClusterApi) await this.installClusterApi(contract);
    return super.start({ ...options, management });
  }

  /** Joins a management cluster that already runs, by default the shared one. That saves the start of an API server. */
  async startShared({ management, ...options } = {}) {
    management ??= await this.bed.connect(inject("servers").fleetManagement);
    return super.start({ ...options, management });
  }

  async installClusterApi(contract = "v1beta2") {
    this.contract = contract;
    await installClusterApi(this.management, contract);
  }

  /** Unless it is given a server, it is one namespace of the shared one. Without a version it has no control plane object. */
  async cluster(
    labels,
    {
      name = uniqueName("c"),
      version = "v1.34.0",
      server,
      kubeconfig,
      isInitialized = true,
      pods = ["10.1.0.0/16"],
    } = {},
  ) {
    const apiVersion = `cluster.x-k8s.io/${this.contract}`;
    const cluster = new Handle(this, await this.management.typeOf({ apiVersion, kind: "Cluster" }), name);
    const controlPlane = new Handle(
      this,
      await this.management.typeOf({
        apiVersion: `${CONTROL_PLANES}/${this.contract}`,
        kind: "KubeadmControlPlane",
      }),
      name,
    );
    const reference = (group, kind, served) =>
      this.contract === "v1beta2"
        ? { apiGroup: group, kind, name }
        : { apiVersion: `${group}/${served}`, kind, name };
    const upgrade = (next) => controlPlane.setStatus({ version: next });
    const initialize = () =>
      cluster.setStatus({
        conditions: [
          {
            type: "ControlPlaneInitialized",
            status: "True",
            reason: "Initialized",
            message: "It is.",
            lastTransitionTime: "2026-01-01T00:00:00Z",
          },
        ],
      });

    if (!server) await this.workload.apply(namespace(name));
    await this.put(
      secret(`${name}-kubeconfig`, { value: kubeconfig ?? kubeconfigOf(server ?? this.workload, "applier") }),
    );
    if (version) {
      const machines = { infrastructureRef: reference(INFRASTRUCTURE, "TestMachineTemplate", "v1") };
      // Its spec is ahead of what runs, as at the start of an upgrade.
      await controlPlane.put({
        version: "v1.99.0",
        ...(this.contract === "v1beta2"
          ? { machineTemplate: { spec: machines } }
          : { machineTemplate: machines, kubeadmConfigSpec: {} }),
      });
      await upgrade(version);
    }
    const spec = {
      clusterNetwork: { pods: { cidrBlocks: pods } },
      controlPlaneRef: version ? reference(CONTROL_PLANES, "KubeadmControlPlane", this.contract) : undefined,
      infrastructureRef: reference(INFRASTRUCTURE, "TestCluster", "v1"),
    };
    await this.put({ apiVersion, kind: "Cluster", metadata: { name, labels }, spec });
    if (isInitialized) await initialize();
    const get = (kind, object) =>
      this.workload.get(kind === "ConfigMap" ? "v1" : "apps/v1", kind, object, name);
    return Object.assign(cluster, {
      controlPlane,
      upgrade,
      initialize,
      label: (more) => cluster.patch({ metadata: { labels: more } }),
      pause: (paused) => cluster.patch({ spec: { paused } }),
      settings: () => get("ConfigMap", "settings"),
      image: async () => (await get("DaemonSet", "agent"))?.spec.template.spec.containers[0].image,
    });
  }

  /** Deletes every Cluster in the namespace, as Cluster API does at the end of a deletion. */
  async removeClusters() {
    const { api } = this.management;
    const type = await this.management.typeOf({
      apiVersion: `cluster.x-k8s.io/${this.contract}`,
      kind: "Cluster",
    });
    for (const cluster of (await listAll(api, { type, namespace: this.namespace })).objects) {
      await api.delete(type, { metadata: { namespace: this.namespace, name: cluster.metadata.name } });
      if (cluster.metadata.finalizers)
        await api.patch(type, cluster.metadata, { metadata: { finalizers: null } });
    }
  }

  /** A set that selects the label `set: NAME`, with a Bundle of the same name unless `bundles` is given. */
  async set(content, { template, ...spec } = {}, name = uniqueName("set")) {
    if (content) await this.push(name, content);
    const bundle = content && (await this.bundle(name));
    const set = new Handle(this, BUNDLE_SET, name);
    const inOwnNamespace = {
      defaultNamespace: "${CLUSTER_NAME}",
      inventoryNamespace: "${CLUSTER_NAME}",
      interval: "1h",
    };
    await set.put({
      clusterSelector: { matchLabels: { [name]: "yes" } },
      bundles: [{ name }],
      template: template === null ? undefined : { spec: { ...inOwnNamespace, ...template } },
      ...spec,
    });
    return Object.assign(set, {
      bundle,
      labels: { [name]: "yes" },
      of: (cluster) => new Handle(this, BUNDLE_DEPLOYMENT, deploymentName(name, cluster.name)),
      approve: () => this.bed.json(["approve", `bundleset/${name}`, ...this.clusterFlags]),
      counts: (counts) =>
        set.until(JSON.stringify(counts), ({ status }) =>
          Object.entries(counts).every(([key, count]) => status.clusters?.[key] === count),
        ),
      ship: async (next) => {
        const { release } = (await set.get()).status;
        await this.push(name, next);
        await bundle.reconcile();
        await set.until("a new release", ({ status }) => status.release !== release);
      },
    });
  }
}

export function addOn(image, data = {}) {
  return [configMap("settings", data), workload("DaemonSet", "agent", { image })];
}

export function imagesOf(clusters) {
  return Promise.all(clusters.map((cluster) => cluster.image()));
}
