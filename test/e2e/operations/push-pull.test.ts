import { chmodSync, existsSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, inject, it } from "vitest";
import { push } from "../../../src/index.ts";
import { writeYaml } from "../../../src/manifest/yaml/write.ts";
import { reservePort } from "../../bed/ports.ts";
import { output } from "../../bed/processes.ts";
import { program } from "../../bed/programs.ts";
import { pushRaw, readManifest } from "../../support/artifacts.ts";
import { rawTarball, readFiles, useBed, writeFiles } from "../../support/files.ts";
import { configMap } from "../../support/objects.ts";
import { uniqueName } from "../../support/tenant.ts";

const bed = useBed();
const newRepository = () => `${inject("servers").registry}/${uniqueName("addon")}`;
const FILES = {
  "a.yaml": writeYaml([configMap("a")]),
  [`deep/${"long-name-".repeat(12)}/größe.yaml`]: writeYaml([configMap("b")]),
  "hooks/run.sh": "#!/bin/sh\r\n",
};

describe.each([
  ["a registry", () => `oci://${newRepository()}`],
  ["an OCI layout", () => `oci-layout:${join(bed.folder(), "store")}`],
])("with %s", (_name, newLocation) => {
  it("pulls back what was pushed, by tag and by digest", async () => {
    const source = bed.files(FILES);
    const location = newLocation();
    chmodSync(join(source, "hooks/run.sh"), 0o775);
    const { digest, reference } = await bed.json(["push", source, `${location}:v1`]);
    expect(reference).toBe(`${location}:v1@${digest}`);
    for (const ref of [`${location}:v1`, `${location}@${digest}`]) {
      const target = join(bed.folder(), "new/folder");
      expect((await bed.json(["pull", ref, target])).digest).toBe(digest);
      expect(readFiles(target)).toEqual(FILES);
      expect([
        statSync(join(target, "hooks/run.sh")).mode & 0o100,
        statSync(join(target, "a.yaml")).mode & 0o100,
      ]).toEqual([0o100, 0]);
    }
  });

  it("keeps every tag of parallel pushes", async () => {
    const source = bed.files(FILES);
    const location = newLocation();
    const tags = ["a", "b", "c"];
    await push(source, `${location}:first`);
    await Promise.all(tags.map((tag) => bed.json(["push", source, `${location}:${tag}`])));
    for (const tag of ["first", ...tags])
      expect((await readManifest(`${location}:${tag}`)).artifactType).toBe(
        "application/vnd.kubebundle.bundle.v1",
      );
  });

  it("names a tag that is missing", async () => {
    const location = newLocation();
    expect(await bed.bundle(["pull", `${location}:nope`, bed.folder()])).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining(`${location}:nope was not found`),
    });
  });
});

describe("the digest", () => {
  const digestOfPush = async (source, env) =>
    (await bed.json(["push", source, `oci-layout:${bed.folder()}:v1`], { env })).digest;

  it("does not depend on times, permissions, the time zone or junk files, and is the same in every release", async () => {
    const other = bed.files({ ...FILES, ".git/HEAD": "x", ".DS_Store": "x" });
    chmodSync(join(other, "a.yaml"), 0o664);
    utimesSync(join(other, "a.yaml"), 1, 1);
    const digest = await digestOfPush(bed.files(FILES));
    expect(await digestOfPush(other, { TZ: "Asia/Tokyo", LC_ALL: "sv_SE.UTF-8" })).toBe(digest);
    expect(digest).toMatchInlineSnapshot(
      `"sha256:8efd92b6aafba1b37b61b7b31a3eac30ac47e2cfc3b9c6d11c5ebe3aa2af35b8"`,
    );
  });

  it("holds a time only when SOURCE_DATE_EPOCH gives one", async () => {
    const ref = `oci-layout:${bed.folder()}:v1`;
    await bed.json(["push", bed.files(FILES), ref], { env: { SOURCE_DATE_EPOCH: "86400" } });
    expect((await readManifest(ref)).annotations).toEqual({
      "org.opencontainers.image.created": "1970-01-02T00:00:00Z",
    });
  });
});

describe.each([
  ["a small bundle", FILES],
  ["one of several gzip members", { ...FILES, "big.txt": "0123456789".repeat(900_000) }],
])("other tools extract %s", (_name, files) => {
  let ref;
  beforeAll(async () => {
    ref = `${newRepository()}:v1`;
    await bed.json(["push", bed.files(files), ref]);
  });

  it.each([
    ["flux", (ref, folder) => ["pull", "artifact", `oci://${ref}`, "--output", folder]],
    ["oras", (ref, folder) => ["pull", "--plain-http", ref, "--output", folder]],
    ["crane", (ref, folder) => ["export", ref, `${folder}.tar`]],
  ])("%s", async (tool, argsFor) => {
    const folder = bed.folder();
    await output(await program(tool), argsFor(ref, folder), { env: bed.env });
    if (tool === "crane") await output("tar", ["-xf", `${folder}.tar`, "-C", folder]);
    expect(readFiles(folder)).toEqual(files);
  });
});

it("writes a layout that oras reads", async () => {
  const layout = bed.folder();
  const folder = bed.folder();
  await bed.json(["push", bed.files(FILES), `oci-layout:${layout}:v1`]);
  await output(await program("oras"), ["pull", "--oci-layout", `${layout}:v1`, "--output", folder], {
    env: bed.env,
  });
  expect(readFiles(folder)).toEqual(FILES);
});

describe("bad input", () => {
  it("an unreachable registry is named", async () => {
    const host = `127.0.0.1:${await reservePort()}`;
    expect(await bed.bundle(["push", bed.files(FILES), `${host}/a:v1`])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`cannot reach the registry ${host}: connection refused`),
    });
  });

  it("a corrupt blob leaves the folder as it was", async () => {
    const layout = bed.folder();
    const folder = bed.folder();
    const ref = `oci-layout:${layout}:v1`;
    await push(bed.files(FILES), ref);
    await bed.json(["pull", ref, folder]);
    const path = join(layout, "blobs", (await readManifest(ref)).layers[0].digest.replace(":", "/"));
    writeFileSync(path, readFileSync(path).reverse());
    expect(await bed.bundle(["pull", ref, folder])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/blob sha256:\w+ of .* is corrupt/),
    });
    expect(readFiles(folder)).toEqual(FILES);
  });

  it("an entry that leaves the folder is named, and nothing is written", async () => {
    const ref = `${newRepository()}:v1`;
    const parent = bed.folder();
    await pushRaw(ref, [
      {
        bytes: await rawTarball([
          { name: "a.yaml", content: "a" },
          { name: "../escaped", content: "x" },
        ]),
      },
    ]);
    expect(await bed.bundle(["pull", ref, join(parent, "out")])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('"../escaped" leaves the folder'),
    });
    expect(readFiles(parent)).toEqual({});
  });

  it("misuse exits with 2", async () => {
    for (const args of [
      [],
      ["push"],
      ["nope"],
      ["pull", "no-registry", "."],
      ["pull", "a.example/b", ".", "--limit", "x=1"],
    ]) {
      expect(await bed.bundle(args)).toMatchObject({ code: 2, stdout: "" });
    }
  });
});

describe("pull into a folder that has files", () => {
  async function twoVersions() {
    const location = `oci-layout:${bed.folder()}`;
    await push(bed.files(FILES), `${location}:v1`);
    await push(bed.files({ "a.yaml": FILES["a.yaml"] }), `${location}:v2`);
    return [`${location}:v1`, `${location}:v2`, bed.folder()];
  }

  it("replaces an earlier pull and leaves nothing stale, also in the working folder", async () => {
    const [v1, v2, folder] = await twoVersions();
    const { ino } = statSync(folder);
    for (const ref of [v1, v2]) await bed.json(["pull", ref, "."], { cwd: folder });
    expect([readFiles(folder), existsSync(join(folder, "deep")), statSync(folder).ino]).toEqual([
      { "a.yaml": FILES["a.yaml"] },
      false,
      ino,
    ]);
  });

  it("skips what an interrupted pull left, and never replaces a file", async () => {
    const [v1, , folder] = await twoVersions();
    await bed.json(["pull", v1, "."], { cwd: writeFiles(folder, { ".kubebundle-1/new/a.yaml": "half" }) });
    expect(await bed.bundle(["pull", v1, join(folder, "a.yaml"), "--force"])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("is not a folder"),
    });
    expect(readFiles(folder)).toEqual(FILES);
  });

  it.each([
    ["notes.txt", /notes\.txt was not written by kubebundle/],
    ["a.yaml", /a\.yaml was changed since it was pulled/],
  ])("loses %s only with --force", async (name, message) => {
    const [v1, v2, folder] = await twoVersions();
    await bed.json(["pull", v1, folder]);
    writeFiles(folder, { [name]: "mine" });
    expect(await bed.bundle(["pull", v2, folder])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(message),
    });
    expect(readFiles(folder)).toEqual({ ...FILES, [name]: "mine" });
    await bed.json(["pull", v2, folder, "--force"]);
    expect(readFiles(folder)).toEqual({ "a.yaml": FILES["a.yaml"] });
  });
});
