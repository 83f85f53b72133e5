import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, inject, it } from "vitest";
import { MEDIA_TYPES } from "../../../schemas/external/oci.ts";
import { writeYaml } from "../../../src/manifest/yaml/write.ts";
import { describeManifest, toRawManifest } from "../../../src/oci/manifest.ts";
import { CLI } from "../../bed/bed.ts";
import { output, run } from "../../bed/processes.ts";
import { program } from "../../bed/programs.ts";
import { pushRaw, withRepository } from "../../support/artifacts.ts";
import { rawTar, rawTarball, readFiles, useBed } from "../../support/files.ts";
import { configMap } from "../../support/objects.ts";
import { uniqueName } from "../../support/tenant.ts";

const bed = useBed();
const FILES = { "a.yaml": writeYaml([configMap("a")]), "sub/b.yaml": writeYaml([configMap("b")]) };
const newRef = () => `${inject("servers").registry}/${uniqueName("addon")}:v1`;
const tool = async (name, args, cwd) => output(await program(name), args, { cwd, env: bed.env });
const entries = (files) => Object.entries(files).map(([name, content]) => ({ name, content }));
const zstd = async (bytes) => execFileSync(await program("zstd"), ["-c"], { input: bytes });

async function pulled(ref, ...flags) {
  const folder = bed.folder();
  return { format: (await bed.json(["pull", ref, folder, ...flags])).format, files: readFiles(folder) };
}

/** An image made by crane, with one layer for each list of entries. */
async function craneImage(layers, ...labels) {
  const ref = newRef();
  const cwd = bed.folder();
  for (const [index, layer] of layers.entries())
    writeFileSync(join(cwd, `${index}.tar`), await rawTar(layer));
  await tool("crane", ["append", ...layers.flatMap((_, index) => ["-f", `${index}.tar`]), "-t", ref], cwd);
  for (const label of labels) await tool("crane", ["mutate", ref, "--label", label]);
  return ref;
}

describe("we read what is pushed by", () => {
  it("flux", async () => {
    const ref = newRef();
    await tool("flux", [
      "push",
      "artifact",
      `oci://${ref}`,
      "--path",
      bed.files(FILES),
      "--source",
      "x",
      "--revision",
      "y",
    ]);
    expect(await pulled(ref)).toEqual({ format: "flux", files: FILES });
  });

  it.each([[[]], [["--image-spec", "v1.0"]]])("oras, files and folders %j", async (flags) => {
    const ref = newRef();
    await tool("oras", ["push", "--plain-http", ...flags, ref, "a.yaml", "sub"], bed.files(FILES));
    expect(await pulled(ref)).toEqual({ format: "oras", files: FILES });
  });

  it("helm, which in turn reads our copy and our pull", async () => {
    const cwd = bed.files({
      "agent/Chart.yaml": "apiVersion: v2\nname: agent\nversion: 1.0.0+b1",
      "agent/templates/a.yaml": FILES["a.yaml"],
    });
    const [first, second] = [newRef(), newRef()].map((ref) => `oci://${ref.replace(":v1", "")}`);
    await tool("helm", ["package", "agent"], cwd);
    await tool("helm", ["push", "agent-1.0.0+b1.tgz", first, "--plain-http"], cwd);
    expect((await bed.json(["pull", `${first}/agent:1.0.0_b1`, join(cwd, "out")])).format).toBe("helm");
    await bed.json(["copy", `${first}/agent:1.0.0_b1`, `${second}/agent`]);
    expect(await tool("helm", ["template", "out/agent"], cwd)).toContain(FILES["a.yaml"]);
    expect(
      await tool("helm", ["template", `${second}/agent`, "--version", "1.0.0+b1", "--plain-http"], cwd),
    ).toContain(FILES["a.yaml"]);
  });

  it("crane, as a Docker image of several layers", async () => {
    const upper = [
      { name: ".wh.old.yaml", content: "" },
      { name: "hard.yaml", type: "link", linkname: "a.yaml" },
    ];
    const ref = await craneImage([entries({ ...FILES, "old.yaml": "old" }), upper]);
    expect(await pulled(ref)).toEqual({ format: "image", files: { ...FILES, "hard.yaml": FILES["a.yaml"] } });
  });
});

describe("images in the shape of", () => {
  const OPERATOR = "operators.operatorframework.io.bundle.mediatype.v1";
  const manifests = { "manifests/a.yaml": FILES["a.yaml"] };
  const metadata = { "metadata/annotations.yaml": `annotations:\n  ${OPERATOR}: registry+v1\n` };
  const lock = { ".imgpkg/images.yml": "apiVersion: imgpkg.carvel.dev/v1alpha1\nkind: ImagesLock\n" };

  it.each([
    ["olm", `${OPERATOR}=registry+v1`, { ...manifests, ...metadata }, { "etc/os-release": "base" }],
    ["plain", `${OPERATOR}=plain+v0`, manifests, { "etc/os-release": "base" }],
    ["imgpkg", "dev.carvel.imgpkg.bundle=true", { ...manifests, ...lock }, {}],
  ])("%s give their files, and render only their manifests", async (format, label, files, base) => {
    const ref = await craneImage([entries({ ...base, ...files })], label);
    expect(await pulled(ref)).toEqual({ format, files });
    expect((await bed.json(["render", ref])).items).toEqual([configMap("a")]);
    expect(await pulled(ref, "--format", "image")).toEqual({ format: "image", files: { ...base, ...files } });
  });
});

it("reads gzip, zstd and uncompressed layers, and picks from an index", async () => {
  const ref = newRef();
  const long = readFileSync(CLI, "utf8").repeat(200);
  const tar = (name, content = name) => rawTar([{ name, content }]);
  const layers = [
    { mediaType: MEDIA_TYPES.imageLayer, bytes: gzipSync(await tar("gzip")) },
    { mediaType: "application/vnd.oci.image.layer.v1.tar+zstd", bytes: await zstd(await tar("zstd", long)) },
    { mediaType: "application/vnd.oci.image.layer.v1.tar", bytes: await tar("none") },
  ];
  const image = await pushRaw(ref, layers, { configType: MEDIA_TYPES.imageConfig });
  const attestation = await pushRaw(ref, [{ bytes: "{}" }]);
  const manifests = [
    { ...describeManifest(attestation), platform: { os: "unknown", architecture: "unknown" } },
    { ...describeManifest(image), platform: { os: "linux", architecture: "arm64" } },
  ];
  await withRepository(ref, (repository) =>
    repository.putManifest(
      "v1",
      toRawManifest({ schemaVersion: 2, mediaType: MEDIA_TYPES.ociIndex, manifests }),
    ),
  );
  expect(await pulled(ref)).toEqual({ format: "image", files: { gzip: "gzip", zstd: long, none: "none" } });
});

it("lists the types of an artifact in no known format, and reads it once a driver is named", async () => {
  const ref = newRef();
  await pushRaw(ref, [{ mediaType: "application/x-strange", bytes: await rawTarball(entries(FILES)) }], {
    configType: "application/x-odd",
  });
  expect(await bed.bundle(["pull", ref, bed.folder()])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/config application\/x-odd; layers application\/x-strange.*--format/),
  });
  expect((await pulled(ref, "--format", "flux")).files).toEqual(FILES);
});

it("writes an image that crane validates, and that flux, oras and we extract", async () => {
  const ref = newRef();
  const byFlux = bed.folder();
  const byOras = bed.folder();
  const files = { ...FILES, Bundlefile: "name: agent" };
  await bed.json(["push", bed.files(files), ref, "--format", "image"]);
  expect(await tool("crane", ["validate", "--remote", ref])).toContain("PASS");
  await tool("flux", ["pull", "artifact", `oci://${ref}`, "--output", byFlux]);
  await tool("oras", ["pull", "--plain-http", ref, "--output", byOras]);
  expect([readFiles(byFlux), readFiles(byOras), await pulled(ref)]).toEqual([
    files,
    files,
    { format: "kubebundle", files },
  ]);
  expect((await bed.json(["inspect", ref])).bundlefile).toEqual({ name: "agent" });
});

it.each([
  ["gzip", gzipSync],
  ["zstd", zstd],
])("refuses a %s bomb within 256 MiB of memory", async (_name, compress) => {
  const ref = `oci-layout:${bed.folder()}:v1`;
  const megabytes = await compress(
    (await rawTar([{ name: "zeros", content: Buffer.alloc(8 * 2 ** 20) }])).subarray(0, -1024),
  );
  await pushRaw(
    ref,
    [{ mediaType: MEDIA_TYPES.imageLayer, bytes: Buffer.concat(Array(128).fill(megabytes)) }],
    { configType: MEDIA_TYPES.imageConfig },
  );
  const report = "data:text/javascript,process.on('exit',()=>console.log(process.resourceUsage().maxRSS))";
  const { code, stdout, stderr } = await run(
    process.execPath,
    ["--import", report, CLI, "pull", ref, bed.folder()],
    { env: bed.env },
  );
  expect([code, stderr]).toEqual([1, expect.stringContaining('"unpacked" limit of 500 MiB')]);
  expect(Number(stdout) / 1024).toBeLessThan(256);
  expect(Number(stdout)).toBeGreaterThan(0);
});

it("gives one digest on Node 20 and Node 24, under another time zone and umask", async () => {
  const original = bed.files({
    ...FILES,
    "größe.txt": readFileSync(join(CLI, "../../LICENSE"), "utf8").repeat(500),
  });
  const digests = [];
  for (const [node, TZ, umask] of [
    ["node-20", "UTC", "022"],
    ["node-24", "Pacific/Chatham", "077"],
  ]) {
    const script = `umask ${umask}; cp -r "$1" copy; "$2" "$3" push copy oci-layout:store:v1`;
    digests.push(
      await output("/bin/sh", ["-c", script, "sh", original, await program(node), CLI], {
        cwd: bed.folder(),
        env: { ...bed.env, TZ },
      }),
    );
  }
  expect(digests).toEqual([expect.stringContaining("@sha256:"), digests[0]]);
});
