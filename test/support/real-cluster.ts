import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll } from "vitest";
import { BUNDLE_DEPLOYMENT } from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE_SET } from "../../schemas/api/bundle-set.ts";
import { BUNDLE } from "../../schemas/api/bundle.ts";
import { deploymentName } from "../../src/fleet/selection.ts";
import { POD } from "../../src/kube/resource-types.ts";
import { listAll } from "../../src/kube/watch.ts";
import { addCluster, serveClusters } from "../bed/cluster-api.ts";
import { output } from "../bed/processes.ts";
import { program } from "../bed/programs.ts";
import { namespace, workload } from "./objects.ts";
import { Handle, uniqueName } from "./tenant.ts";

export function fromEnvironment(name, fallback) {
  const value = process.env[name] ?? fallback;
  if (!value) throw new Error(`set ${name}; CONTRIBUTING.md says what npm run test:cluster needs`);
  return value;
}

/** A workload whose one container runs a shell script. */
export function busybox(kind, name, script, { container, ...more } = {}) {
  const object = workload(kind, name, {
    image: fromEnvironment("TEST_BUSYBOX_IMAGE", "busybox:1.37"),
    container: { command: ["sh", "-c", script], ...container },
    ...more,
  });
  object.spec.template.spec.terminationGracePeriodSeconds = 1;
  return object;
}

export const SLEEP = "sleep 100000";

export function missingImage() {
  return `${fromEnvironment("TEST_REGISTRY")}/no-such-image:1`;
}

/** The cluster of the environment, for one test file. It plays the management cluster and every workload cluster. */
export function useRealCluster(bed) {
  const real = new RealCluster(bed);
  beforeAll(() => real.start());
  afterAll(() => real.stop());
  return real;
}

class RealCluster {
  /** Where the resources are. Each workload cluster is a namespace of its own. */
  namespace = "default";
  #created = [];

  constructor(bed) {
    this.bed = bed;
  }

  async start() {
    this.registry = fromEnvironment("TEST_REGISTRY");
    const view = ["config", "view", "--minify", "--flatten", "-o", "json"];
    const path = join(this.bed.folder("real"), "config");
    writeFileSync(
      path,
      await output(await program("kubectl"), view, { env: { KUBECONFIG: fromEnvironment("KUBECONFIG") } }),
    );
    const cluster = await this.bed.connect(path);
    if (/\.(kubebundle\.dev|cluster\.x-k8s\.io)$/m.test(await cluster.kubectl(["get", "crds", "-o", "name"])))
      throw new Error(
        "this cluster has kubebundle or Cluster API, which the tests would delete; use an empty one",
      );
    this.management = cluster;
    this.flags = ["--kubeconfig", path];
    this.workloadKubeconfig = cluster.kubeconfig;
    await serveClusters(cluster);
    this.#created.push("crd/clusters.cluster.x-k8s.io");
  }

  async stop() {
    if (!this.management) return;
    await this.bed.bundle(["uninstall", "--yes", ...this.flags]);
    await this.management.kubectl(["delete", "--wait=false", "--ignore-not-found", ...this.#created]);
  }

  /** Applies a cluster-scoped object, which is deleted after the tests. */
  create(object) {
    this.#created.push(`${object.kind}/${object.metadata.name}`);
    return this.management.apply(object);
  }

  async workloadNamespace(prefix = "apps") {
    return (await this.create(namespace(uniqueName(prefix)))).metadata.name;
  }

  async push(name, content) {
    const folder = this.bed.files(Array.isArray(content) ? { "objects.yaml": content } : content);
    await this.bed.json(["push", folder, `oci://${this.registry}/${name}:stable`, "--insecure"]);
  }

  /** A set with one cluster for each name, which is also the cluster's label `stage`. */
  async set(content, stages, { template, ...spec } = {}) {
    const name = uniqueName("set");
    await this.push(name, content);
    const bundle = new Handle(this, BUNDLE, name);
    await bundle.put({ url: `oci://${this.registry}/${name}`, ref: { tag: "stable" }, insecure: true });
    const clusters = [];
    for (const stage of stages) {
      const cluster = await this.workloadNamespace(stage);
      this.#created.push(`secret/${cluster}-kubeconfig`);
      const labels = { [name]: "yes", stage };
      await addCluster(this.management, { name: cluster, kubeconfig: this.workloadKubeconfig, labels });
      const deployment = new Handle(this, BUNDLE_DEPLOYMENT, deploymentName(name, cluster));
      clusters.push({ name: cluster, deployment, pods: () => this.pods(cluster) });
    }
    const set = new Handle(this, BUNDLE_SET, name);
    await set.put({
      clusterSelector: { matchLabels: { [name]: "yes" } },
      bundles: [{ name }],
      template: {
        spec: { defaultNamespace: "${CLUSTER_NAME}", inventoryNamespace: "${CLUSTER_NAME}", ...template },
      },
      ...spec,
    });
    const ship = async (next) => {
      const { release } = (await set.get()).status;
      await this.push(name, next);
      await bundle.reconcile();
      await set.until("a new release", ({ status }) => status.release !== release);
    };
    return Object.assign(set, { clusters, ship });
  }

  /** Those that are not terminating. */
  async pods(inNamespace) {
    const { objects } = await listAll(this.management.api, { type: POD, namespace: inNamespace });
    return objects.filter(({ metadata }) => !metadata.deletionTimestamp);
  }

  exec({ metadata }, ...command) {
    return this.management.kubectl(["exec", "-n", metadata.namespace, metadata.name, "--", ...command]);
  }
}

export function canary(soak) {
  return { name: "canary", clusterSelector: { matchLabels: { stage: "canary" } }, soak };
}

export function scriptOf(pod) {
  return pod.spec.containers[0].command.at(-1);
}
