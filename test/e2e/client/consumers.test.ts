import { once } from "node:events";
import { createServer } from "node:http";
import { connect as connectTcp } from "node:net";
import { join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import { findCondition } from "../../../schemas/api/resource.ts";
import { connect, provision } from "../../../src/client.ts";
import { EXTERNAL_ARTIFACT } from "../../../src/kube/resource-types.ts";
import { output } from "../../bed/processes.ts";
import { program } from "../../bed/programs.ts";
import { until } from "../../bed/until.ts";
import { fromTree, readFiles, useBed } from "../../support/files.ts";
import { configMap, inNamespace } from "../../support/objects.ts";
import { mockServer } from "../../support/servers.ts";
import { Handle, Tenant } from "../../support/tenant.ts";

const bed = useBed();
const tenant = new Tenant(bed);
const POD_IP = "192.0.2.1";
const tunnels = [];
let management, flags;

beforeAll(async () => {
  // The API server sends all that it would send to pods through this socket, which leads to the controller on loopback.
  const socket = join(bed.folder(), "egress");
  const egress = createServer().on("connect", ({ url }, client) => {
    tunnels.push(url);
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    const upstream = connectTcp(Number(new URL(tenant.controller.url).port), "127.0.0.1").on("error", () =>
      client.destroy(),
    );
    client
      .on("error", () => upstream.destroy())
      .pipe(upstream)
      .pipe(client);
  });
  await once(egress.listen(socket).unref(), "listening");
  const selection = {
    name: "cluster",
    connection: { proxyProtocol: "HTTPConnect", transport: { uds: { udsName: socket } } },
  };
  const config = {
    apiVersion: "apiserver.k8s.io/v1beta1",
    kind: "EgressSelectorConfiguration",
    egressSelections: [selection],
  };
  flags = [
    `--egress-selector-config-file=${join(bed.files({ "egress.json": JSON.stringify(config) }), "egress.json")}`,
  ];
  management = await bed.startCluster({ flags });
  await bed.json(["install", "--crds-only", "--kubeconfig", management.kubeconfigPath]);
  await tenant.start({
    management,
    args: ["--artifact-url", `http://source.${tenant.namespace}.svc.cluster.local.`],
  });

  const pod = {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "source", namespace: tenant.namespace },
    spec: { containers: [{ name: "a", image: "a" }] },
  };
  const addresses = [{ ip: POD_IP, targetRef: { kind: "Pod", ...pod.metadata } }];
  for (const object of inNamespace(tenant.namespace, [
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "default" } },
    pod,
    { apiVersion: "v1", kind: "Service", metadata: { name: "source" }, spec: { ports: [{ port: 80 }] } },
    {
      apiVersion: "v1",
      kind: "Endpoints",
      metadata: { name: "source" },
      subsets: [{ addresses, ports: [{ port: 9090 }] }],
    },
  ])) {
    await until(object.kind, () => management.apply(object));
  }
  await management.api.patch(
    await management.typeOf(pod),
    pod.metadata,
    { status: { podIP: POD_IP, podIPs: [{ ip: POD_IP }] } },
    { subresource: "status" },
  );
});

it("fetch waits for Ready, and from outside downloads through the API server's proxy", async () => {
  const folder = bed.folder();
  await tenant.bundle("waited");
  expect(
    await bed.bundle(["fetch", "waited", folder, ...tenant.clusterFlags, "--timeout", "1s"]),
  ).toMatchObject({ code: 1, stderr: expect.stringContaining("gave up waiting") });
  const fetching = bed.json(["fetch", "waited", folder, ...tenant.clusterFlags]);
  const revision = await tenant.push("waited", { "a.yaml": "a" });
  expect([(await fetching).revision, readFiles(folder), tunnels[0]]).toEqual([
    revision,
    { "a.yaml": "a" },
    `${POD_IP}:9090`,
  ]);
});

it("provision() starts no run after a resume while the run before the suspension goes on", async () => {
  const stop = new AbortController();
  const started = [];
  let endFirstRun;
  const apply = async ({ deployment }) => {
    if (started.push(deployment.metadata.name) === 1) await new Promise((resolve) => (endFirstRun = resolve));
  };
  const options = { kubeconfig: management.kubeconfigPath, namespace: tenant.namespace, signal: stop.signal };
  const running = provision("example.com/slow", apply, options);
  const spec = { provisioner: "example.com/slow" };
  const slow = await tenant.addOn([configMap("a")], spec, "slow");
  await until("the first run", () => endFirstRun);

  await slow.patch({ spec: { suspend: true } });
  await slow.patch({ spec: { suspend: false } });
  // Events arrive in order, so a later deployment shows that the resume has been handled.
  await (await tenant.addOn([configMap("b")], spec, "later")).ready();
  expect(started).toEqual(["slow", "later"]);

  endFirstRun();
  await slow.ready();
  stop.abort();
  await running;
});

it("the client refuses bytes that do not match the digest", async () => {
  const client = await connect({ kubeconfig: management.kubeconfigPath, namespace: tenant.namespace });
  const artifact = await client.waitForReady("waited");
  const url = `http://${await mockServer(bed, (_request, response) => response.end("x".repeat(artifact.size)))}/`;
  await expect(client.download({ ...artifact, url })).rejects.toMatchObject({ reason: "DigestMismatch" });
  client.close();
});

it("the client and the controller both follow revisions through a restart of the API server", async () => {
  await tenant.push("followed", { "a.yaml": "1" });
  const bundle = await tenant.bundle("followed");
  const client = await connect({ kubeconfig: management.kubeconfigPath, namespace: tenant.namespace });
  const seen = [];
  for await (const { files } of client.follow("followed")) {
    if (seen.push(fromTree(files)["a.yaml"]) === 2) break;
    await management.server.stop();
    await tenant.push("followed", { "a.yaml": "2" });
    await management.server.start(flags);
    await bundle.reconcile();
  }
  client.close();
  expect(seen).toEqual(["1", "2"]);
});

it("publishes ExternalArtifacts once Flux's real CRD is installed, and leaves others' alone", async () => {
  await tenant.push("published", [configMap("a")]);
  const bundle = await tenant.bundle("published");
  const { status, metadata } = await bundle.ready();
  const flux = await output(
    await program("flux"),
    ["install", "--export", "--components=source-controller"],
    { env: bed.env },
  );
  await management.kubectl(
    ["apply", "--server-side", "-f", "-"],
    flux.split(/^---$/m).find((text) => text.includes("name: externalartifacts.")),
  );

  const published = new Handle(tenant, EXTERNAL_ARTIFACT, "published");
  const isReady = (reason) =>
    published.until(reason, (object) => findCondition(object?.status, "Ready")?.reason === reason);
  expect(await isReady("Succeeded")).toMatchObject({
    metadata: { ownerReferences: [{ uid: metadata.uid }] },
    spec: { sourceRef: { kind: "Bundle", name: "published" } },
    status: { artifact: status.artifact },
  });
  await published.delete();
  await bundle.patch({ spec: { ref: { tag: "absent" } } });
  expect((await isReady("FetchFailed")).status.artifact).toEqual(status.artifact);
  await bundle.delete();
  await published.gone();

  const foreign = new Handle(tenant, EXTERNAL_ARTIFACT, "taken");
  const before = await foreign.put({});
  await (await tenant.bundle("taken")).event("OwnershipConflict");
  expect(await foreign.get()).toEqual(before);
});
