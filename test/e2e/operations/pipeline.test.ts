import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, inject, it } from "vitest";
import { push } from "../../../src/index.ts";
import { writeYaml } from "../../../src/manifest/yaml/write.ts";
import { CLI } from "../../bed/bed.ts";
import { output } from "../../bed/processes.ts";
import { program } from "../../bed/programs.ts";
import { readManifest } from "../../support/artifacts.ts";
import { corpusFile, rawTar, useBed } from "../../support/files.ts";
import { configMap, secret, workload } from "../../support/objects.ts";
import { inFrontOf } from "../../support/private-registry.ts";
import { uniqueName } from "../../support/tenant.ts";

const bed = useBed();
const registry = () => inject("servers").registry;
const newRepository = (host = registry()) => `${host}/${uniqueName("addon")}`;
const version = (value) => bed.files({ "a.yaml": [configMap("a", { value })] });
const writesIn = (seen) => seen.filter((request) => !/^(GET|HEAD)/.test(request));

describe("push", () => {
  it("records tags and annotations in one call, logs plainly, and uploads nothing the second time", async () => {
    const { host, seen } = await inFrontOf(bed, registry());
    const repository = newRepository(host);
    const folder = bed.files({
      "a.yaml": [workload("DaemonSet", "a")],
      Bundlefile: "name: agent\nversion: 1.10",
      ".git/HEAD": "",
    });
    const args = [
      "push",
      folder,
      `${repository}:1.10.0`,
      "-t",
      "stable",
      "--source",
      "https://git.example/a",
      "--revision",
      "main@sha1:ab",
      "-a",
      "team=a=b",
    ];
    expect(await bed.bundle(args)).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/^excluded .*: \.git\/\npushed 2 files \(\d+ B\)\n$/),
    });
    expect(await bed.json(["inspect", `${repository}:stable`, "--files"])).toMatchObject({
      format: "kubebundle",
      bundlefile: { name: "agent", version: "1.10" },
      images: ["registry.example/app:1"],
      files: [{ path: "Bundlefile" }, { path: "a.yaml" }],
      annotations: {
        team: "a=b",
        "org.opencontainers.image.source": "https://git.example/a",
        "org.opencontainers.image.revision": "main@sha1:ab",
      },
    });
    seen.length = 0;
    expect([(await bed.json(args)).changed, writesIn(seen)]).toEqual([false, []]);
  });

  it("shows progress on a terminal", async () => {
    const command = `'${process.execPath}' '${CLI}' push '${version("a")}' ${newRepository()}:v1`;
    expect(
      await output("script", ["-qec", command, "/dev/null"], {
        env: { ...bed.env, CI: undefined, TERM: "xterm" },
      }),
    ).toMatch(/% of \d+ B/);
  });

  it("keeps a released version from changing, by push, tag or copy, unless forced", async () => {
    const repository = newRepository();
    const first = await bed.json(["push", version("1"), `${repository}:v1.0.0`, "-t", "latest"]);
    const second = await bed.json(["push", version("2"), `${repository}:0.10.0`, "-t", "0.9.0"]);
    for (const args of [
      ["push", version("2"), `${repository}:latest`, "-t", "v1.0.0"],
      ["tag", `${repository}:0.10.0`, "latest", "v1.0.0"],
      ["copy", `${repository}:0.10.0`, `${repository}:v1.0.0`],
    ]) {
      expect(await bed.bundle(args)).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(/:v1\.0\.0 already holds other content.*--force/),
      });
    }
    const tags = async () =>
      (await bed.json(["list", repository])).tags
        .map(({ tag, digest }) => `${tag}=${digest === first.digest ? 1 : 2}`)
        .join();
    expect(await tags()).toBe("v1.0.0=1,0.10.0=2,0.9.0=2,latest=1");
    await bed.json(["tag", `${repository}@${second.digest}`, "v1.0.0", "latest", "--force"]);
    expect(await tags()).toBe("v1.0.0=2,0.10.0=2,0.9.0=2,latest=2");
    await bed.json(["push", version("1"), `${repository}:v1.0.0`, "--force"]);
    await bed.json(["copy", `${repository}:v1.0.0`, `${repository}:0.9.0`, "--force"]);
    expect(await tags()).toBe("v1.0.0=1,0.10.0=2,0.9.0=1,latest=2");
  });

  it("lints first, unless told not to", async () => {
    const folder = bed.files({ "a.yaml": "a: b\n c: d", ".env": "A=b" });
    const ref = `${newRepository()}:v1`;
    expect(await bed.bundle(["push", folder, ref])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/\.env: .*\na\.yaml:2:3: /),
    });
    expect(await readManifest(ref)).toBeUndefined();
    expect(await bed.bundle(["lint", folder])).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/a\.yaml:2:3: error: .*\[syntax\]\n0 objects: 2 errors/),
    });
    expect((await bed.json(["push", folder, ref, "--no-lint"])).files).toBe(2);
  });

  it("takes one file or stdin", async () => {
    const input = writeYaml([configMap("a")]);
    const layout = `oci-layout:${bed.folder()}`;
    await bed.json(["push", "-", `${layout}:stdin`], { input });
    await bed.json(["push", join(bed.files({ addon: input }), "addon"), `${layout}:file`]);
    for (const tag of ["stdin", "file"])
      expect(await bed.json(["render", `${layout}:${tag}`])).toEqual({
        apiVersion: "v1",
        kind: "List",
        items: [configMap("a")],
      });
  });
});

it("lists the images of containers, arguments and custom resources, and warns of one that is not settled", async () => {
  const container = {
    args: ["--solver-image=quay.example/solver:v1", "--image-pull-policy=Always"],
    env: [{ name: "RELATED_IMAGE_DB", value: "${DB}" }],
  };
  const custom = {
    apiVersion: "x.example/v1",
    kind: "X",
    metadata: { name: "a" },
    spec: { image: "redis:7", machine: { image: "ubuntu" } },
  };
  expect(
    await bed.json([
      "images",
      bed.files({ "a.yaml": [workload("DaemonSet", "a", { image: "busybox", container }), custom] }),
    ]),
  ).toEqual({
    images: ["busybox", "quay.example/solver:v1", "redis:7"],
    warnings: [expect.stringContaining('"${DB}" is incomplete')],
  });
});

it("diffs by object and field, masks Secrets, and skips formatting", async () => {
  const agent = (image) => workload("DaemonSet", "agent", { image });
  const before = [
    agent("app:1"),
    secret("s", { password: "hunter2" }),
    configMap("old"),
    configMap("conf", { "a.conf": "one\ntwo\n" }),
  ];
  const ref = `${newRepository()}:v1`;
  await push(bed.files({ "all.yaml": before }), ref);
  const same = bed.files({ "x.json": JSON.stringify({ kind: "List", items: before.toReversed() }) });
  expect(await bed.bundle(["diff", same, ref])).toMatchObject({ code: 0, stdout: "" });

  const after = bed.files({
    "all.yaml": [
      agent("app:2"),
      secret("s", { password: "swordfish" }),
      configMap("conf", { "a.conf": "one\n2\n" }),
    ],
    "notes.md": "",
  });
  const { code, stdout } = await bed.bundle(["diff", ref, after]);
  expect([
    code,
    ...stdout
      .trimEnd()
      .split("\n")
      .map((line) => line.trim()),
  ]).toEqual([
    1,
    ...["~ ConfigMap conf", 'data["a.conf"]:', "@@ line 1", "one", "-two", "+2", "- ConfigMap old"],
    ...["~ Secret s", 'stringData.password: "***" -> "***"'],
    ...[
      "~ DaemonSet agent",
      'spec.template.spec.containers[name=app].image: "app:1" -> "app:2"',
      "+ file notes.md",
    ],
  ]);
  expect((await bed.bundle(["diff", ref, after, "-o", "json"])).stdout).not.toMatch(/hunter2|swordfish/);
});

describe("copy", () => {
  it("mounts blobs within one registry", async () => {
    const { host, seen } = await inFrontOf(bed, registry());
    const from = newRepository(host);
    const to = newRepository(host);
    const { digest } = await push(version("mounted"), `${from}:v1`);
    seen.length = 0;
    expect((await bed.json(["copy", `${from}:v1`, to])).reference).toBe(`oci://${to}:v1@${digest}`);
    expect(seen.filter((request) => /^(GET|PUT) .*\/blobs\//.test(request))).toEqual([]);
  });

  it("carries images over an air gap to their mirrors, with their digests", async () => {
    const outside = await bed.startRegistry();
    const site = registry();
    const cwd = bed.folder();
    const crane = async (...args) =>
      (await output(await program("crane"), args, { cwd, env: bed.env })).trim();
    writeFileSync(join(cwd, "layer.tar"), await rawTar([{ name: "bin", content: "app" }]));
    const pinned = await crane("append", "-f", "layer.tar", "-t", `${outside.host}/tools/init:1`);
    await crane("index", "append", "-m", pinned, "-t", `${outside.host}/team/app:1.0.0`);
    const index = await crane("digest", `${outside.host}/team/app:1.0.0`);
    const objects = [
      workload("DaemonSet", "a", { image: `${outside.host}/team/app:\${TAG}` }),
      workload("DaemonSet", "b", { image: pinned }),
      workload("DaemonSet", "c", { image: pinned.replace("tools/init", "team/app:1.0.0") }),
    ];
    const { digest } = await bed.json([
      "push",
      bed.files({ "a.yaml": objects, Bundlefile: "variables: {TAG: {}}" }),
      `${outside.host}/addon:v1`,
    ]);

    const disk = `oci-layout:${bed.folder()}`;
    const flags = ["--with-images", "--set", "TAG=1.0.0"];
    expect(await bed.bundle(["copy", `${outside.host}/addon:v1`, disk, "--with-images"])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("is incomplete; declare its variables"),
    });
    await bed.json(["copy", `${outside.host}/addon:v1`, disk, ...flags]);
    await outside.stop();
    expect((await bed.json(["list", disk])).tags).toEqual([{ tag: "v1", digest }]);

    const mirror = newRepository(site);
    const result = await bed.json([
      "copy",
      `${disk}:v1`,
      newRepository(site),
      ...flags,
      "--image-mirror",
      `${outside.host}/team=${mirror}`,
    ]);
    const fallback = `${site}/${outside.host.replace(":", "-")}`;
    expect(result).toMatchObject({
      digest,
      imageMirrors: [{ to: mirror }, { from: outside.host, to: fallback }],
    });
    expect(await crane("digest", `${mirror}/app:1.0.0`)).toBe(index);
    expect(await crane("validate", "--remote", pinned.replace(outside.host, fallback))).toContain("PASS");
  });
});

it("inits, lints, renders and lists the images of real add-ons", async (context) => {
  const files = Object.fromEntries(
    ["calico", "kindnet", "aws-ccm"].map((name) => [
      `${name}.yaml`,
      readFileSync(corpusFile(context, `addons/${name}.yaml`)),
    ]),
  );
  const folder = bed.files(files);
  expect(Object.keys((await bed.json(["init", folder])).bundlefile.variables)).toEqual([
    "DOCKER_POD_CIDRS",
    "DOCKER_POD_IPV6_CIDRS",
    "KUBERNETES_AWS_CCM_VERSION",
  ]);
  expect((await bed.bundle(["init", folder])).stderr).toContain("already exists");
  expect((await bed.json(["lint", folder, "--strict"])).problems).toEqual([]);
  expect((await bed.json(["images", folder])).images).toEqual(
    expect.arrayContaining([
      "quay.io/calico/node:v3.31.4",
      "registry.k8s.io/provider-aws/cloud-controller-manager:v1.32.5",
    ]),
  );
  expect(
    (
      await bed.bundle([
        "render",
        folder,
        "--set",
        "DOCKER_POD_CIDRS=10.0.0.0/8",
        "--set",
        "DOCKER_POD_IPV6_CIDRS=fd00::/8",
      ])
    ).stdout,
  ).toContain("10.0.0.0/8,fd00::/8");
});
