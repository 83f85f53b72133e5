import { randomBytes } from "node:crypto";
import { gunzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { DEFAULT_LIMITS as limits } from "../../../schemas/limits.ts";
import { extractLayers, extractTarball } from "../../../src/archive/extract.ts";
import { readTarEntries } from "../../../src/archive/tar-entries.ts";
import { writeTarball } from "../../../src/archive/write.ts";
import { digestOf } from "../../../src/base/digest.ts";
import { fromTree, rawTarball, toTree } from "../../support/files.ts";

describe("writing", () => {
  it("sorts entries, gives folders their own, and fixes owner, time and mode", async () => {
    const tree = toTree({ "b/c/d.yaml": "d", "a.sh": "a", "B.yaml": "b" });
    tree.get("a.sh").executable = true;
    const headers = [];
    for await (const { header } of readTarEntries((await writeTarball(tree)).bytes, () => undefined)) {
      headers.push([header.name, header.mode, header.uid, header.gid, header.mtime.getTime()]);
    }
    expect(headers).toEqual([
      ["B.yaml", 0o644, 0, 0, 0],
      ["a.sh", 0o755, 0, 0, 0],
      ["b/", 0o755, 0, 0, 0],
      ["b/c/", 0o755, 0, 0, 0],
      ["b/c/d.yaml", 0o644, 0, 0, 0],
    ]);
  });

  it("round-trips long, non-ASCII and empty files", async () => {
    const files = { [`${"long/".repeat(60)}näme-日本.yaml`]: "x", empty: "" };
    expect(fromTree(await extractTarball((await writeTarball(toTree(files))).bytes, { limits }))).toEqual(
      files,
    );
  });

  it("round-trips a tree that spans several gzip members and needs a second pass", async () => {
    const files = { a: randomBytes(1000).toString("hex").repeat(5000), b: "b".repeat(9_000_000), c: "last" };
    const { bytes, tarDigest } = await writeTarball(toTree(files));
    expect(digestOf(gunzipSync(bytes))).toBe(tarDigest);
    expect(digestOf(JSON.stringify(fromTree(await extractTarball(bytes, { limits }))))).toBe(
      digestOf(JSON.stringify(files)),
    );
  });
});

describe("reading refuses", () => {
  it.each([
    [[{ name: "../out", content: "x" }], /"\.\.\/out" leaves the folder/],
    [[{ name: "a/../../out", content: "x" }], /leaves the folder/],
    [[{ name: "/etc/out", content: "x" }], /absolute path/],
    [[{ name: "C:/out", content: "x" }], /absolute path/],
    [[{ name: "a\\b", content: "x" }], /backslash/],
    [[{ name: "a\u001b[2J", content: "x" }], /control character/],
    [[{ name: "link", type: "symlink", linkname: "/etc" }], /is a link or a device/],
    [[{ name: "link", type: "link", linkname: "a" }], /is a link or a device/],
    [[{ name: "pipe", type: "fifo" }], /is a link or a device/],
    [
      [
        { name: "a", content: "1" },
        { name: "./a", content: "2" },
      ],
      /appears twice/,
    ],
    [
      [
        { name: "a", content: "1" },
        { name: "a/b", content: "2" },
      ],
      /both a file and a folder/,
    ],
  ])("%j", async (entries, message) => {
    await expect(
      extractLayers([{ as: "strict", bytes: await rawTarball(entries) }], { limits }),
    ).rejects.toThrow(message);
  });

  it("an archive that is cut off anywhere, or is no archive", async () => {
    const whole = await rawTarball([
      { name: "a", content: randomBytes(200_000) },
      { name: "b", content: "b" },
    ]);
    for (const bytes of [
      whole.subarray(0, 20),
      whole.subarray(0, 100_000),
      whole.subarray(0, -4),
      gunzipSync(whole).subarray(0, 9000),
      Buffer.from("text ".repeat(300)),
    ]) {
      await expect(extractTarball(bytes, { limits })).rejects.toThrow(/damaged/);
      await expect(extractTarball(bytes, { limits, wanted: () => false })).rejects.toThrow(/damaged/);
    }
  });

  it("an archive past a limit, and names the limit", async () => {
    const archive = await rawTarball(["a", "b", "c"].map((name) => ({ name, content: Buffer.alloc(4000) })));
    await expect(extractTarball(archive, { limits: { ...limits, files: 2 } })).rejects.toThrow(
      /"files" limit of 2 files/,
    );
    await expect(extractTarball(archive, { limits: { ...limits, unpacked: 10_240 } })).rejects.toThrow(
      /"unpacked" limit of 10 KiB/,
    );
  });
});
