import { lstatSync, readdirSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, it } from "vitest";
import { DEFAULT_LIMITS as limits } from "../../../schemas/limits.ts";
import { extractLayers } from "../../../src/archive/extract.ts";
import { replaceFolder } from "../../../src/archive/folder.ts";
import { Failure } from "../../../src/base/failure.ts";
import { fromTree, rawTar, readFiles, useBed } from "../../support/files.ts";

const bed = useBed();
const file = (name, content = name) => ({ name, content });
const link = (name, linkname, type = "symlink") => ({ name, linkname, type });

async function extract(layers, as = "image", options = { limits }) {
  return extractLayers(
    await Promise.all(layers.map(async (entries) => ({ as, bytes: await rawTar(entries) }))),
    options,
  );
}

it("applies whiteouts to lower layers only, wherever they stand", async () => {
  const lower = [file("gone"), file("dir/old"), file("tree/a/b"), file("kept"), file("again", "1")];
  const upper = [
    file("dir/new"),
    file("dir/.wh..wh..opq", ""),
    file("again", "2"),
    ...["gone", "tree", "again"].map((name) => file(`.wh.${name}`, "")),
  ];
  expect(fromTree((await extract([lower, upper])).tree)).toEqual({
    kept: "kept",
    "dir/new": "dir/new",
    again: "2",
  });
});

it("lets a file and a folder replace each other", async () => {
  expect(
    fromTree(
      (
        await extract([
          [file("a/b"), file("c")],
          [file("/a", "a"), file("c/d")],
        ])
      ).tree,
    ),
  ).toEqual({ a: "a", "c/d": "c/d" });
});

it("turns links into copies, and reports those that lead nowhere", async () => {
  const lower = [file("base/a", "old"), link("hard", "base/a", "link")];
  const upper = [
    file("base/a", "new"),
    link("x/rel", "../base/a"),
    link("abs", "/base"),
    link("mtab", "/proc/mounts"),
    link("base/self", "."),
    link("loop", "loop"),
  ];
  const { tree, leftOut } = await extract([lower, upper]);
  expect(fromTree(tree)).toEqual({ "base/a": "new", hard: "old", "x/rel": "new", "abs/a": "new" });
  expect(leftOut.map(({ path }) => path).sort()).toEqual(["abs/self", "base/self", "loop", "mtab"]);
});

it("refuses links that leave the folder, or that multiply past a limit", async () => {
  await expect(extract([[link("a", "../b")]])).rejects.toThrow(/link that leaves the folder/);
  await expect(extract([[link("a", "../b", "link")]])).rejects.toThrow(/leaves the folder/);
  const doubling = Array.from({ length: 30 }, (_, level) => [
    link(`d${level + 1}/a`, `../d${level}`),
    link(`d${level + 1}/b`, `../d${level}`),
  ]);
  await expect(extract([[file("d0/f"), ...doubling.flat()]])).rejects.toThrow(/"files" limit/);
});

it("writes nothing outside its folder, and no link, whatever the archive holds", async () => {
  const parent = bed.files({ "outside/kept": "kept" });
  const segment = fc.constantFrom(
    "a",
    "a",
    "a",
    "b",
    "b",
    "c",
    "outside",
    "kept",
    "..",
    ".",
    "",
    ".wh.a",
    ".wh...",
    ".wh..wh..opq",
    "a\\..",
    parent,
  );
  const path = fc.array(segment, { minLength: 1, maxLength: 3 }).map((segments) => segments.join("/") || "a");
  const entry = fc.oneof(
    path.map((name) => file(name, "x")),
    fc
      .tuple(path, path, fc.constantFrom("symlink", "symlink", "link", "directory", "fifo"))
      .map((parts) => link(...parts)),
  );
  let written = 0;
  const layers = fc.array(
    fc.array(
      entry.filter(({ name }) => !name.endsWith("/")),
      { minLength: 1, maxLength: 3 },
    ),
    { minLength: 1, maxLength: 2 },
  );
  const property = fc.asyncProperty(
    layers,
    fc.constantFrom("image", "tar", "strict"),
    async (entries, as) => {
      try {
        await replaceFolder(join(parent, "out"), (await extract(entries, as)).tree);
        written++;
      } catch (error) {
        expect(error).toBeInstanceOf(Failure);
      }
      expect(readdirSync(parent).filter((name) => name !== "out")).toEqual(["outside"]);
      expect(readFiles(join(parent, "outside"))).toEqual({ kept: "kept" });
      expect(
        readdirSync(parent, { recursive: true }).filter((name) =>
          lstatSync(join(parent, name)).isSymbolicLink(),
        ),
      ).toEqual([]);
    },
  );
  await fc.assert(property, { seed: 4, numRuns: 600 });
  expect(written).toBeGreaterThan(100);
});
