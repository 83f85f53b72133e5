import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { findCondition } from "../../../schemas/api/resource.ts";
import { digestOf } from "../../../src/base/digest.ts";
import { until } from "../../bed/until.ts";
import { pushRaw, readManifest } from "../../support/artifacts.ts";
import { rawTarball, readFiles, useBed } from "../../support/files.ts";
import { configMap } from "../../support/objects.ts";
import { Tenant, uniqueName } from "../../support/tenant.ts";

const bed = useBed();
const tenant = new Tenant(bed);
let registry;
beforeAll(async () => {
  registry = await bed.startRegistry();
  await tenant.start({ registry: registry.host });
});

async function servedDigest(url) {
  const response = await fetch(url);
  expect(response.status).toBe(200);
  return digestOf(Buffer.from(await response.arrayBuffer()));
}

async function readyBundle(spec) {
  const name = uniqueName("addon");
  const revision = await tenant.push(name, [configMap(name)]);
  const bundle = await tenant.bundle(name, spec);
  const { status, metadata } = await bundle.ready();
  return { name, revision, bundle, artifact: status.artifact, uid: metadata.uid };
}

it("reports an artifact as Flux does, and serves the pushed layer byte for byte", async () => {
  const { name, revision, bundle, artifact, uid } = await readyBundle();
  const [layer] = (await readManifest(`${tenant.url(name)}:stable`)).layers;
  expect(artifact).toEqual({
    revision,
    digest: layer.digest,
    size: layer.size,
    path: expect.stringContaining(uid),
    url: `${tenant.controller.url}/${artifact.path}`,
    lastUpdateTime: expect.stringMatching(/^\d{4}-.*:\d\dZ$/),
  });
  expect(await servedDigest(artifact.url)).toBe(layer.digest);
  expect((await bundle.get()).status).toMatchObject({
    observedGeneration: 1,
    conditions: [{ type: "Ready", status: "True" }],
  });
  expect(await bundle.event("Succeeded", revision)).toMatchObject({ type: "Normal" });
  expect(await tenant.management.kubectl(["get", "bundles", "-n", tenant.namespace, name])).toMatch(
    /URL +READY +STATUS +AGE\n.* True +serving/,
  );
});

it("follows a tag on its interval, keeps serving the old artifact for a while, and does not follow a digest", async () => {
  const { name, revision, bundle, artifact } = await readyBundle({ interval: "200ms" });
  const digest = revision.split("@")[1];
  const pinned = await tenant.bundle(`${name}-pinned`, {
    url: tenant.url(name),
    ref: { tag: "stable", digest },
  });
  await bundle.ready(await tenant.push(name, [configMap("second")]));
  expect(await servedDigest(artifact.url)).toBe(artifact.digest);
  expect((await pinned.reconcile()).status.artifact.revision).toBe(digest);
  await bundle.delete();
});

it("serves nothing under a guessed address, and lists nothing", async () => {
  const { artifact, uid, bundle } = await readyBundle();
  const guesses = [
    artifact.url.replace(uid, "guess"),
    `${tenant.controller.url}/`,
    `${tenant.controller.url}/index.json`,
    artifact.url.replace(/[^/]*$/, ""),
  ];
  for (const url of guesses) expect((await fetch(url)).status).toBe(404);
  await bundle.delete();
  await until("the artifact to go", async () => (await fetch(artifact.url)).status === 404);
});

it("refills a wiped store on the next download", async () => {
  const { artifact } = await readyBundle();
  rmSync(tenant.controller.storageDir, { recursive: true });
  expect(await servedDigest(artifact.url)).toBe(artifact.digest);
});

it("does nothing while suspended", async () => {
  const { name, bundle, artifact } = await readyBundle();
  const next = await tenant.push(name, [configMap("second")]);
  await bundle.patch({ spec: { suspend: true } });
  expect(
    (await bundle.until("the suspension", ({ status }) => status.observedGeneration === 2)).status.artifact,
  ).toEqual(artifact);
  await bundle.patch({ spec: { suspend: false } });
  await bundle.ready(next);
});

describe("a failure names its cause, keeps the last artifact, and recovers automatically", () => {
  async function expectFailure({ bundle, artifact }, reason, words) {
    const { status } = await bundle.reason(reason, words);
    expect(status.artifact).toEqual(artifact);
    expect(await servedDigest(artifact.url)).toBe(artifact.digest);
    return status;
  }

  it("a missing tag", async () => {
    const good = await readyBundle();
    await good.bundle.patch({ spec: { ref: { tag: "next" } } });
    const status = await expectFailure(good, "ArtifactNotFound", ":next was not found");
    expect(findCondition(status, "Reconciling").status).toBe("True");
    await good.bundle.ready(await tenant.push(good.name, [configMap("next")], "next"));
  });

  it("an unreachable registry", async () => {
    const good = await readyBundle();
    await registry.stop();
    try {
      await good.bundle.reconcile();
      await expectFailure(good, "RegistryUnreachable", `${registry.host}: connection refused`);
    } finally {
      await registry.start();
    }
    await good.bundle.ready();
  });

  it("a corrupt blob", async () => {
    const good = await readyBundle();
    const next = await tenant.push(good.name, [configMap("corrupted")]);
    const path = registry.blobPath((await readManifest(`${tenant.url(good.name)}:stable`)).layers[0].digest);
    const intact = readFileSync(path);
    writeFileSync(path, Buffer.from(intact).reverse());
    await good.bundle.reconcile();
    await expectFailure(good, "DigestMismatch", "is corrupt");
    writeFileSync(path, intact);
    await good.bundle.ready(next);
  });

  it("an entry that leaves the folder", async () => {
    const good = await readyBundle({ interval: "300ms" });
    await pushRaw(`${tenant.url(good.name)}:stable`, [
      { bytes: await rawTarball([{ name: "../escaped", content: "x" }]) },
    ]);
    expect(
      findCondition(await expectFailure(good, "InvalidArchive", "leaves the folder"), "Stalled").status,
    ).toBe("True");
    const { status } = await good.bundle.ready(await tenant.push(good.name, [configMap("fixed")]));
    expect(status.conditions).toHaveLength(1);
    await good.bundle.delete();
  });
});

it.each([
  [{ url: "oci-layout:store" }, /must be oci:\/\/host\/repo/],
  [{ url: "oci://registry.example/a:v1" }, /belongs in spec\.ref/],
  [{ ref: { digest: "sha256:abc" } }, /spec\.ref\.digest/],
  [{ interval: "0s" }, /at least 100ms/],
  [{ interval: "soon" }, /spec\.interval/],
  [{ unheardOf: true }, /unheardOf/],
])("the API server refuses a Bundle with %j", async (spec, message) => {
  await expect(tenant.bundle("refused", { suspend: true, ...spec })).rejects.toThrow(message);
});

describe("bundle serve", () => {
  const document = (name, spec) => ({
    apiVersion: "kubebundle.dev/v1alpha1",
    kind: "Bundle",
    metadata: { name },
    spec,
  });

  it("serves a registry and a layout with an index, follows both, and stops cleanly", async () => {
    const folder = bed.files({
      "bundles.yaml": [
        document("remote", { url: tenant.url("served"), ref: { tag: "stable" }, interval: "200ms" }),
        document("local", { url: "oci-layout:store", interval: "200ms" }),
      ],
    });
    const { url, daemon } = await bed.serve(["serve", "-f", join(folder, "bundles.yaml")]);
    const reasons = async () =>
      (await (await fetch(url)).json()).items
        .map(({ status }) => findCondition(status, "Ready")?.reason)
        .join();
    await until("both to be missed", async () => (await reasons()) === "ArtifactNotFound,ArtifactNotFound");

    const source = bed.files({ "a.yaml": [configMap("a")] });
    for (const ref of [`${tenant.url("served")}:stable`, `oci-layout:${folder}/store`])
      await bed.json(["push", source, ref]);
    await until("both to be served", async () => (await reasons()) === "Succeeded,Succeeded");
    for (const name of ["remote", "local"]) {
      const target = bed.folder();
      await bed.json(["fetch", name, target, "--from", url]);
      expect(readFiles(target)).toEqual(readFiles(source));
    }
    expect(await daemon.stop("SIGTERM")).toBe(0);
  });

  it("refuses a bad document with its place", async () => {
    const folder = bed.files({
      "bundles.yaml": [document("a", { url: "oci://registry.example/a", intervall: "1m" })],
    });
    expect(await bed.bundle(["serve", "-f", join(folder, "bundles.yaml")])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/bundles\.yaml:1: Bundle default\/a: .*"intervall"/),
    });
  });
});
