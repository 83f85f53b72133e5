import { createHmac } from "node:crypto";
import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import { DEFAULT_LIMITS as limits } from "../../../schemas/limits.ts";
import { extractTarball } from "../../../src/archive/extract.ts";
import { digestOf } from "../../../src/base/digest.ts";
import { push } from "../../../src/index.ts";
import { reservePort } from "../../bed/ports.ts";
import { until } from "../../bed/until.ts";
import { pushRaw } from "../../support/artifacts.ts";
import { rawTarball, useBed } from "../../support/files.ts";
import { configMap } from "../../support/objects.ts";
import { inFrontOf } from "../../support/private-registry.ts";
import { blackHole } from "../../support/servers.ts";
import { Tenant, uniqueName } from "../../support/tenant.ts";

const bed = useBed();
const tenant = new Tenant(bed);
const TOKEN = "0123456789abcdef0123";
let registry, hook, args;
beforeAll(async () => {
  const address = `127.0.0.1:${await reservePort()}`;
  hook = `http://${address}/webhook`;
  const endpoint = {
    name: "kubebundle",
    url: hook,
    headers: { Authorization: [`Bearer ${TOKEN}`] },
    timeout: "5s",
    threshold: 5,
    backoff: "100ms",
  };
  registry = await bed.startRegistry({ config: { notifications: { endpoints: [endpoint] } } });
  args = [
    "--retention",
    "400ms",
    "--webhook-addr",
    address,
    "--webhook-token-file",
    join(bed.files({ token: `${TOKEN}\n` }), "token"),
  ];
  await tenant.start({ args });
});

const download = async ({ url }) => Buffer.from(await (await fetch(url)).arrayBuffer());
const namesIn = async (artifact) =>
  [...(await extractTarball(await download(artifact), { limits })).keys()].sort();
const stored = () =>
  readdirSync(tenant.controller.storageDir, { recursive: true }).filter((path) => path.endsWith(".tar.gz"));

async function readyBundle(spec) {
  const name = uniqueName("addon");
  await tenant.push(name, [configMap(name)]);
  const bundle = await tenant.bundle(name, spec);
  return { name, bundle, artifact: (await bundle.ready()).status.artifact };
}

it("follows a range, and says which tags it skipped", async () => {
  const name = uniqueName("addon");
  for (const tag of ["0.9.0", "0.10.0", "v0.14", "0.11.0-rc.1", "1.0.0"])
    await tenant.push(name, [configMap("a", { tag })], tag);
  const bundle = await tenant.bundle(name, { ref: { semver: "0.x", tag: "1.0.0" } });
  await bundle.ready("revision 0.10.0@.*skipped: v0.14");
  await bundle.patch({ spec: { ref: { semver: ">=0.0.0-0", semverFilter: "-rc" } } });
  await bundle.ready("revision 0.11.0-rc.1@");
  await bundle.patch({ spec: { ref: { semver: "2.x" } } });
  await bundle.reason("ArtifactNotFound", "no tag .* is in the range 2.x");
});

it("changes the revision with every option that changes the served bytes", async () => {
  const name = uniqueName("addon");
  const files = (...names) =>
    rawTarball(names.map((file) => ({ name: file, content: file === ".sourceignore" ? "tests/" : file })));
  const layers = [
    {
      mediaType: "application/vnd.cncf.flux.content.v1.tar+gzip",
      bytes: await files(".sourceignore", "a.yaml", "b.md", "tests/c.yaml"),
    },
    { mediaType: "application/x-second", bytes: await files("second.yaml") },
  ];
  await pushRaw(`${tenant.url(name)}:stable`, layers, {
    configType: "application/x-config",
    annotations: { "org.opencontainers.image.revision": "main" },
  });
  const revisions = new Set();
  const serve = async (spec) => {
    const { artifact } = (await (await tenant.bundle(name, spec)).ready()).status;
    revisions.add(artifact.revision);
    return artifact;
  };
  const plain = await serve({ format: "auto" });
  expect([plain.revision, plain.metadata, await namesIn(plain)]).toEqual([
    expect.stringMatching(/^stable@/),
    { "org.opencontainers.image.revision": "main" },
    [".sourceignore", "a.yaml", "b.md"],
  ]);
  expect(await namesIn(await serve({ ignore: "*.md\n.*" }))).toEqual(["a.yaml"]);
  expect(await namesIn(await serve({ layerSelector: { mediaType: "application/x-second" } }))).toEqual([
    "second.yaml",
  ]);
  expect((await serve({ layerSelector: { operation: "copy" } })).digest).toBe(digestOf(layers[0].bytes));
  expect(await namesIn(await serve({ format: "image" }))).toContain("second.yaml");
  expect([...revisions].slice(1)).toEqual(
    Array(4).fill(expect.stringMatching(/^stable\+[0-9a-f]{8}@sha256:/)),
  );
  await (
    await tenant.bundle(name, { layerSelector: { mediaType: "absent" } })
  ).reason("UnknownFormat", "application/x-second");
});

it("gives up on a registry that never answers, after spec.timeout", async () => {
  const bundle = await tenant.bundle("silent", {
    url: `oci://${await blackHole(bed)}/a`,
    insecure: true,
    timeout: "200ms",
  });
  await bundle.reason("RegistryUnreachable", "within spec.timeout");
  await bundle.delete();
});

it.each([
  [{ verify: { provider: "cosign" } }, /either secretRef or matchOIDCIdentity/],
  [{ verify: { provider: "notation", secretRef: { name: "a" } } }, /Unsupported value/],
  [{ ref: { semverFilter: "a" } }, /semverFilter needs semver/],
  [
    { ignore: "a", layerSelector: { operation: "copy" } },
    /ignore cannot be used with layerSelector.operation copy/,
  ],
  [{ format: "helm", layerSelector: {} }, /either layerSelector or format/],
  [{ provider: "aws", secretRef: { name: "a" } }, /controller's own identity/],
])("the API server refuses %j", async (spec, message) => {
  await expect(tenant.bundle("refused", { suspend: true, ...spec })).rejects.toThrow(message);
});

it("serves HEAD, ETag and Range", async () => {
  const { artifact } = await readyBundle();
  const get = (headers, method) => fetch(artifact.url, { headers, method });
  const head = await get({}, "HEAD");
  const etag = head.headers.get("etag");
  expect([head.headers.get("content-length"), etag]).toEqual([String(artifact.size), `"${artifact.digest}"`]);
  const part = await get({ range: "bytes=10-19", "if-range": etag });
  expect([part.status, Buffer.from(await part.arrayBuffer())]).toEqual([
    206,
    (await download(artifact)).subarray(10, 20),
  ]);
  const others = [
    get({ "if-none-match": etag }),
    get({ range: "bytes=99999-" }),
    get({ range: "bytes=1-2", "if-range": '"old"' }),
    get({}, "DELETE"),
  ];
  expect((await Promise.all(others)).map(({ status }) => status)).toEqual([304, 416, 200, 405]);
});

it("keeps an old revision while a deployment names it, across a restart, and then frees the disk", async () => {
  const namespace = await tenant.workloadNamespace();
  const addOn = await tenant.addOn([configMap("a", { version: "1" }, { namespace })]);
  await addOn.ready();
  const { artifact } = (await addOn.bundle.get()).status;
  await addOn.patch({ spec: { suspend: true } });
  await addOn.until("the suspension", ({ status }) => status.observedGeneration === 2);
  await tenant.push(addOn.name, [configMap("a", { version: "2" }, { namespace })]);
  await addOn.bundle.reconcile();
  await tenant.controller.daemon.stop();
  await tenant.startController(args, { url: tenant.controller.url });
  expect(digestOf(await download(artifact))).toBe(artifact.digest);

  await addOn.patch({ spec: { suspend: false } });
  await until("the file to go", () => !stored().some((path) => path.includes(artifact.digest.slice(7))));
  expect((await fetch(artifact.url)).status).toBe(404);
});

it("heals a corrupt store unasked, and is not Ready while it cannot", async () => {
  const name = uniqueName("addon");
  const url = `oci://${registry.host}/${name}`;
  await push(bed.files({ "a.yaml": [configMap(name)] }), `${url}:stable`);
  const bundle = await tenant.bundle(name, { url });
  const { artifact } = (await bundle.ready()).status;
  const path = join(
    tenant.controller.storageDir,
    stored().find((file) => file.includes(artifact.digest.slice(7))),
  );
  await registry.stop();
  try {
    writeFileSync(path, "rotten");
    await bundle.reason("RegistryUnreachable");
    expect((await fetch(artifact.url)).status).toBe(503);
  } finally {
    await registry.start();
  }
  await bundle.ready();
  expect(digestOf(await download(artifact))).toBe(artifact.digest);
});

it("puts back the last good file of a Bundle that is failing or suspended, and says when it cannot", async () => {
  let isDown = false;
  const { host } = await inFrontOf(
    bed,
    tenant.registry,
    (_request, response) => isDown && response.writeHead(503).end(),
  );
  const name = uniqueName("addon");
  await tenant.push(name, [configMap(name)]);
  const bundle = await tenant.bundle(name, { url: tenant.url(name).replace(tenant.registry, host) });
  const { digest } = (await bundle.ready()).status.artifact;
  const file = () => stored().find((path) => path.includes(digest.slice(7)));
  await bundle.patch({ spec: { ref: { tag: "absent" } } });
  await bundle.reason("ArtifactNotFound");
  rmSync(join(tenant.controller.storageDir, file()));
  await until("the file", file);

  await bundle.patch({ spec: { ref: { tag: "stable" } } });
  await bundle.ready();
  await bundle.patch({ spec: { suspend: true } });
  isDown = true;
  rmSync(join(tenant.controller.storageDir, file()));
  await bundle.reason("ArtifactUnavailable");
  isDown = false;
  await bundle.reason("Suspended");
  expect(file()).toBeDefined();
});

it("reports a store that is full or cannot be written", async () => {
  const small = await new Tenant(bed).start({ args: ["--storage-limit", "50"] });
  await small.push("a", [configMap("a")]);
  expect(
    (await (await small.bundle("a")).reason("StorageOperationFailed", "raise --storage-limit")).status
      .artifact,
  ).toBeUndefined();

  const broken = await new Tenant(bed).start();
  rmSync(broken.controller.storageDir, { recursive: true });
  writeFileSync(broken.controller.storageDir, "in the way");
  await broken.push("a", [configMap("a")]);
  const bundle = await broken.bundle("a");
  await bundle.reason("StorageOperationFailed", "cannot write");
  rmSync(broken.controller.storageDir);
  await bundle.ready();
});

it("checks at once when the real registry announces a push", async () => {
  const url = `oci://${registry.host}/${uniqueName("addon")}`;
  const ship = async (value) =>
    (await push(bed.files({ "a.yaml": [configMap("a", { value })] }), `${url}:stable`)).digest;
  await ship("1");
  const bundle = await tenant.bundle("announced", { url });
  await bundle.ready();
  await bundle.ready(await ship("2"));
});

it("looks again when a push is announced before its tag moves", async () => {
  const name = uniqueName("addon");
  const stale = await tenant.push(name, [configMap("stale")]);
  const fresh = await tenant.push(name, [configMap("fresh")], "next");
  let looks = -Infinity;
  const { host } = await inFrontOf(bed, tenant.registry, (request) => {
    if (request.url.endsWith("/stable") && ++looks > 1) request.url = request.url.replace(/stable$/, "next");
  });
  const bundle = await tenant.bundle(name, { url: tenant.url(name).replace(tenant.registry, host) });
  await bundle.ready(stale);
  looks = 0;
  await fetch(hook, {
    method: "POST",
    headers: { authorization: `Bearer ${TOKEN}` },
    body: JSON.stringify({ reference: tenant.url(name) }),
  });
  await bundle.ready(fresh.replace("next", "stable"));
});

it("takes a pipeline's call only with the token, and limits strangers without locking it out", async () => {
  const { name, bundle } = await readyBundle();
  const body = JSON.stringify({ reference: `${tenant.url(name)}:stable` });
  const call = async (headers) => (await fetch(hook, { method: "POST", headers, body })).status;
  const refused = await Promise.all(
    Array.from({ length: 100 }, () => call({ authorization: "Bearer wrong" })),
  );
  expect([...new Set(refused)].sort()).toEqual([401, 429]);

  const signature = `sha256=${createHmac("sha256", TOKEN).update(body).digest("hex")}`;
  for (const headers of [
    { authorization: `Basic ${btoa(`any:${TOKEN}`)}` },
    { "x-hub-signature-256": signature },
  ]) {
    const revision = await tenant.push(name, [configMap(uniqueName("next"))]);
    expect(await call(headers)).toBe(202);
    await bundle.ready(revision);
  }
  expect(
    await Promise.all(Array.from({ length: 200 }, () => call({ authorization: `Bearer ${TOKEN}` }))),
  ).toContain(429);
});
