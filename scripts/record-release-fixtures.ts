// Runs a released build on real API servers, and records what it stored for test/e2e/compatibility/upgrade.test.ts.
// Usage: node --import tsx scripts/record-release-fixtures.ts PATH/dist/bundle.js OUTPUT.json
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { gunzipSync } from "node:zlib";
import { Agent, request } from "undici";
import { parse } from "yaml";
import type { KubeObject } from "../schemas/external/object.ts";
import type { JsonObject } from "../schemas/json.ts";
import { listAll } from "../src/kube/watch.ts";
import { TestBed } from "../test/bed/bed.ts";
import { makeCertificates } from "../test/bed/certificates.ts";
import { standInCrd } from "../test/bed/cluster-api.ts";
import type { Cluster } from "../test/bed/cluster.ts";
import { reservePort } from "../test/bed/ports.ts";
import { output } from "../test/bed/processes.ts";
import { program, ROOT } from "../test/bed/programs.ts";
import { until } from "../test/bed/until.ts";

interface Scenario {
  artifacts: Record<string, Record<string, string>>;
  clusters: Record<string, Record<string, string>>;
  resources: KubeObject[];
}

const NAMESPACE = "released";
const OURS = "kubebundle.dev/v1alpha1";
const CLUSTERS = "cluster.x-k8s.io/v1beta2";
const CONTROL_PLANES = "controlplane.cluster.x-k8s.io/v1beta2";
/** Owners come before the objects that they own. */
const MANAGEMENT_KINDS = [
  [CONTROL_PLANES, "KubeadmControlPlane"],
  [CLUSTERS, "Cluster"],
  [CLUSTERS, "Machine"],
  [OURS, "Bundle"],
  [OURS, "BundleSet"],
  [OURS, "BundleDeployment"],
  ["v1", "ConfigMap"],
  ["v1", "Secret"],
] as const;
const TARGET_KINDS = [
  ["v1", "Namespace"],
  ["v1", "ConfigMap"],
  ["v1", "Secret"],
  ["rbac.authorization.k8s.io/v1", "ClusterRole"],
  ["apps/v1", "Deployment"],
  ["apps/v1", "DaemonSet"],
] as const;

const [cli, outputPath] = process.argv.slice(2).map((path) => resolve(path));
if (!cli || !outputPath) throw new Error("give the path of a built dist/bundle.js, and the file to write");
const scenario = parse(
  await readFile(join(ROOT, "test/e2e/compatibility/fixtures/scenario.yaml"), "utf8"),
) as Scenario;
const bed = new TestBed();
bed.env.KUBEBUNDLE_HELM = await program("helm");
const bundle = (...args: string[]): Promise<string> =>
  output(process.execPath, [cli, ...args], { env: bed.env });

try {
  const registry = await bed.startRegistry();
  const management = await bed.startCluster();
  const target = await bed.startCluster({ nodes: true });
  const prefix = `${registry.host}/${NAMESPACE}`;
  const artifacts = await pushArtifacts(registry.host);
  const kubectl = (line: string): Promise<string> =>
    management.kubectl(["-n", NAMESPACE, ...line.split(" ")]);
  const waitFor = (what: string): Promise<string> => kubectl(`wait --timeout=90s ${what}`);

  await bundle("install", "--crds-only", "--kubeconfig", management.kubeconfigPath);
  await createResources(management, target, prefix);
  const certificates = await makeCertificates(bed);
  const artifactAddress = `127.0.0.1:${await reservePort()}`;
  const extensionAddress = `127.0.0.1:${await reservePort()}`;
  const controller = bed.daemon(process.execPath, [
    ...[cli, "controller", "--kubeconfig", management.kubeconfigPath, "-n", NAMESPACE],
    ...["--artifact-addr", artifactAddress, "--storage-dir", bed.folder()],
    ...["--extension-addr", extensionAddress, "--extension-cert-dir", dirname(certificates.cert)],
  ]);
  await waitFor("--for=condition=Ready bundlesets,bundledeployments --all");
  await bundle(
    ...["apply", `oci://${prefix}/manual:1.0.0`, "--name", "manual", "-n", "released-apps"],
    ...["--kubeconfig", target.kubeconfigPath],
  );

  // The set "storage" updates its canary, and then waits for the approval of its second stage.
  await kubectl('patch bundle storage --type=merge -p {"spec":{"ref":{"tag":"2.0.0"}}}');
  await waitFor("--for=jsonpath={.status.pendingApprovals[0].id} bundleset/storage");

  // The set "network" has no bundle for this version, so it holds the upgrade.
  await kubectl('patch cluster released-west --type=merge -p {"spec":{"topology":{"version":"v1.35.0"}}}');
  const hook = "hooks.runtime.cluster.x-k8s.io/v1alpha1/beforeclusterupgrade/before-cluster-upgrade";
  const dispatcher = new Agent({ connect: { ca: await readFile(certificates.ca) } });
  const body = JSON.stringify({ cluster: { metadata: { namespace: NAMESPACE, name: "released-west" } } });
  await (
    await request(`https://${extensionAddress}/${hook}`, { method: "POST", body, dispatcher })
  ).body.dump();
  await dispatcher.close();
  await waitFor("--for=jsonpath={.status.lifecycle.held}=1 bundleset/network");
  await controller.stop("SIGTERM");

  const sections = {
    artifacts,
    management: await dump(management, MANAGEMENT_KINDS),
    target: await dump(target, TARGET_KINDS),
  };
  const text = Object.entries(sections)
    .map(([key, items]) => `"${key}": [\n${items.map((item) => JSON.stringify(item)).join(",\n")}\n]`)
    .join(",\n")
    .replaceAll(registry.host, "registry.invalid")
    .replaceAll(artifactAddress, "controller.invalid");
  await writeFile(outputPath, `{\n${text}\n}\n`);
} finally {
  await bed.stop();
}

/** Pushes every artifact of the scenario, and returns the bytes that the registry then has. */
async function pushArtifacts(host: string): Promise<object[]> {
  const pushed = [];
  for (const [reference, files] of Object.entries(scenario.artifacts)) {
    const folder = bed.folder();
    for (const [path, content] of Object.entries(files)) {
      await mkdir(dirname(join(folder, path)), { recursive: true });
      await writeFile(join(folder, path), content);
    }
    await bundle("push", folder, `oci://${host}/${NAMESPACE}/${reference}`);
    const [name = "", tag = ""] = reference.split(":");
    const headers = { accept: "application/vnd.oci.image.manifest.v1+json" };
    const get = (path: string): Promise<Response> =>
      fetch(`http://${host}/v2/${NAMESPACE}/${name}/${path}`, { headers });
    const manifest = await (await get(`manifests/${tag}`)).text();
    const { config, layers } = JSON.parse(manifest) as {
      config: { digest: string };
      layers: { digest: string }[];
    };
    const blobs = [];
    for (const { digest } of [config, ...layers])
      blobs.push(Buffer.from(await (await get(`blobs/${digest}`)).arrayBuffer()).toString("base64"));
    pushed.push({ name, tag, manifest, blobs });
  }
  return pushed;
}

async function createResources(management: Cluster, target: Cluster, prefix: string): Promise<void> {
  for (const [apiVersion, kind] of MANAGEMENT_KINDS.filter(([version]) => version.includes("x-k8s.io"))) {
    await management.apply(standInCrd(dirname(apiVersion), kind, "v1beta2"));
    await until(`${kind} to be served`, () => management.typeOf({ apiVersion, kind }));
  }
  const put = async (apiVersion: string, kind: string, name: string, fields: JsonObject): Promise<void> => {
    const { status, labels, ...rest } = fields;
    const metadata = { namespace: NAMESPACE, name, labels: labels as Record<string, string> | undefined };
    const object = await management.apply({ apiVersion, kind, metadata, ...rest });
    if (status)
      await management.api.patch(
        await management.typeOf(object),
        metadata,
        { status },
        { subresource: "status" },
      );
  };
  const kubeconfig = { stringData: { value: target.kubeconfig } };
  await management.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: NAMESPACE } });
  await put("v1", "Secret", "workload", kubeconfig);
  for (const name of ["released-apps", ...Object.keys(scenario.clusters)])
    await target.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name } });

  // These objects are also valid under Cluster API's real CRDs, which the test may use.
  for (const [name, labels] of Object.entries(scenario.clusters)) {
    const version = "v1.34.0";
    const infrastructureRef = { apiGroup: "infrastructure.cluster.x-k8s.io", kind: "TestMachine", name };
    await put("v1", "Secret", `${name}-kubeconfig`, kubeconfig);
    await put(CONTROL_PLANES, "KubeadmControlPlane", name, {
      spec: { version, machineTemplate: { spec: { infrastructureRef } } },
      status: { version },
    });
    await put(CLUSTERS, "Cluster", name, {
      labels,
      spec: {
        controlPlaneRef: { apiGroup: dirname(CONTROL_PLANES), kind: "KubeadmControlPlane", name },
        topology: { classRef: { name: "class" }, version },
      },
      status: { initialization: { controlPlaneInitialized: true } },
    });
    await put(CLUSTERS, "Machine", name, {
      spec: { clusterName: name, bootstrap: { dataSecretName: "data" }, infrastructureRef },
    });
  }
  for (const name of new Set(Object.keys(scenario.artifacts).map((key) => key.replace(/:.*/, ""))))
    await put(OURS, "Bundle", name, { spec: { url: `oci://${prefix}/${name}`, ref: { tag: "1.0.0" } } });
  for (const resource of scenario.resources)
    await management.apply({ ...resource, metadata: { ...resource.metadata, namespace: NAMESPACE } });
}

/** Returns the scenario's objects, except for the kubeconfigs. An inventory is decoded, so that it can be read. */
async function dump(cluster: Cluster, kinds: readonly (readonly [string, string])[]): Promise<object[]> {
  const found = [];
  for (const [apiVersion, kind] of kinds) {
    const { objects } = await listAll(cluster.api, { type: await cluster.typeOf({ apiVersion, kind }) });
    for (const object of objects) {
      const { namespace = "", name } = object.metadata;
      const { value: kubeconfig, "inventory.json.gz": packed } = (object.data ?? {}) as Record<
        string,
        string
      >;
      if (kubeconfig || !`${namespace}/${name}`.includes(NAMESPACE)) continue;
      const inventory =
        packed && (JSON.parse(gunzipSync(Buffer.from(packed, "base64")).toString()) as object);
      const metadata = { ...object.metadata, resourceVersion: undefined, creationTimestamp: undefined };
      found.push({ ...object, metadata, ...(inventory && { data: undefined, inventory }) });
    }
  }
  return found;
}
