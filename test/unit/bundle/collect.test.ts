import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { DEFAULT_LIMITS as limits } from "../../../schemas/limits.ts";
import { collectFiles } from "../../../src/bundle/collect.ts";
import { fromTree, useBed } from "../../support/files.ts";

const bed = useBed();

it("adds ignore files to the defaults, and reports what each excluded", () => {
  const names = [
    ".git/HEAD",
    "node_modules/a/b.yaml",
    "._a.yaml",
    "a.yaml",
    "logo.png",
    "notes.md",
    "sub/notes.md",
    "sub/test.yaml",
    "test.yaml",
    ".github/x.yaml",
  ];
  const ignores = {
    ".sourceignore": "*.md\n",
    ".bundleignore": "\uFEFF!.github/\r\n",
    "sub/.bundleignore": "/test.yaml\n!notes.md",
  };
  const { tree, leftOut } = collectFiles(
    bed.files({ ...Object.fromEntries(names.map((name) => [name, ""])), ...ignores }),
    { limits },
  );
  expect([...tree.keys()].filter((path) => !(path in ignores))).toEqual([
    ".github/x.yaml",
    "a.yaml",
    "logo.png",
    "sub/notes.md",
    "test.yaml",
  ]);
  expect(leftOut.map(({ path, why }) => `${path} ${why}`)).toEqual([
    "._a.yaml matches the default rules",
    ".git/ matches the default rules",
    "node_modules/ matches the default rules",
    "notes.md matches .sourceignore",
    "sub/test.yaml matches sub/.bundleignore",
  ]);
});

it("follows links inside the folder, and those that leave it only when allowed", () => {
  const root = bed.files({ "bundle/base/a.yaml": "a", "x/ns.yaml": "ns" });
  const folder = join(root, "bundle");
  for (const name of ["one", "two"]) symlinkSync("base", join(folder, name));
  expect(Object.keys(fromTree(collectFiles(folder, { limits }).tree))).toEqual([
    "base/a.yaml",
    "one/a.yaml",
    "two/a.yaml",
  ]);
  symlinkSync("../x/ns.yaml", join(folder, "ns.yaml"));
  expect(() => collectFiles(folder, { limits })).toThrow(/outside .* pass --allow-outside-links/);
  expect(fromTree(collectFiles(folder, { limits, allowOutsideLinks: true }).tree)["ns.yaml"]).toBe("ns");
});

it.each([
  [".", /links to a folder above itself/],
  ["absent", /is a link to nothing/],
])("refuses a link to %s", (target, message) => {
  const folder = bed.files({ "a.yaml": "" });
  symlinkSync(target, join(folder, "link"));
  expect(() => collectFiles(folder, { limits })).toThrow(message);
});

it("normalizes the Unicode form of an accented name", () => {
  expect([...collectFiles(bed.files({ "e\u0301.yaml": "" }), { limits }).tree.keys()]).toEqual([
    "\u00e9.yaml",
  ]);
});

it("keeps the Bundlefile despite an allow-list, and skips an OCI layout", () => {
  const folder = bed.files({
    ".sourceignore": "/*\n!/sub\n",
    Bundlefile: "",
    "sub/a.yaml": "",
    "sub/out/oci-layout": "",
    "sub/out/index.json": "",
  });
  expect([...collectFiles(folder, { limits }).tree.keys()]).toEqual(["Bundlefile", "sub/a.yaml"]);
});
