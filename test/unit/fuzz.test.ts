import { resolve } from "node:path";
import { Readable } from "node:stream";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, it } from "vitest";
import { DEFAULT_LIMITS as limits } from "../../schemas/limits.ts";
import { extractLayers } from "../../src/archive/extract.ts";
import { Failure } from "../../src/base/failure.ts";
import { CONFIG_MAP } from "../../src/kube/resource-types.ts";
import { listAndWatch } from "../../src/kube/watch.ts";
import { analyze } from "../../src/lint/analyze.ts";
import { newParseContext, readDocuments } from "../../src/manifest/yaml/documents.ts";
import { writeYaml } from "../../src/manifest/yaml/write.ts";
import { parseChallenges } from "../../src/oci/auth/challenge.ts";
import { formatReference, parseReference } from "../../src/oci/reference.ts";
import { render } from "../../src/render/render.ts";
import { rawTar, toTree } from "../support/files.ts";
import { configMap, workload } from "../support/objects.ts";

// A larger KUBEBUNDLE_FUZZ_RUNS goes further along the same seed.
const holds = (...args) =>
  fc.assert(fc.asyncProperty(...args), { seed: 7, numRuns: Number(process.env.KUBEBUNDLE_FUZZ_RUNS ?? 300) });

/** Mostly a grammar's own tokens, with any text between, and now and then a very long run of one. */
function soup(...tokens) {
  const token = fc.constantFrom(...tokens);
  const piece = fc.oneof(
    { weight: 60, arbitrary: token },
    { weight: 6, arbitrary: fc.string({ unit: "binary", maxLength: 3 }) },
    { weight: 1, arbitrary: token.map((text) => text.repeat(2000)) },
  );
  return fc.array(piece, { maxLength: 12, size: "max" }).map((pieces) => pieces.join(""));
}

/** Undefined if it is refused in words. Any other error is a crash. */
async function unlessRefused(work) {
  try {
    return await work();
  } catch (error) {
    if (error instanceof Failure) return undefined;
    throw error;
  }
}

it("gives references that name one host and stay under their repository's path", () =>
  holds(
    fc.constantFrom("", "oci://", "oci://a.example/", "a.example/b"),
    soup(
      "a",
      "B",
      "0",
      ".",
      "..",
      "/",
      ":",
      "@",
      "-",
      "_",
      "%2f",
      "?",
      "#",
      "[::1]",
      ":5000",
      " ",
      `sha256:${"0".repeat(64)}`,
    ),
    async (start, rest) => {
      const reference = await unlessRefused(() => parseReference(start + rest));
      if (reference?.kind !== "registry") return;
      const path = `/v2/${reference.repository}/manifests/${reference.digest ?? reference.tag ?? "latest"}`;
      expect(new URL(`https://${reference.host}${path}`)).toMatchObject({
        pathname: path,
        username: "",
        search: "",
        hash: "",
      });
      expect(parseReference(formatReference(reference))).toEqual(reference);
    },
  ));

it("reads any header as challenges, and a quoted value as itself", () =>
  holds(soup("Bearer", "Basic", " ", ",", "=", '"', "\\", "realm", "a", "\t"), (text) => {
    expect(parseChallenges(text).every(({ scheme }) => /^[^\s,="]+$/.test(scheme))).toBe(true);
    const [{ parameters }, ...others] = parseChallenges(
      `Bearer realm="${text.replaceAll(/["\\]/g, "\\$&")}",service=s`,
    );
    expect([Object.fromEntries(parameters), others]).toEqual([{ realm: text, service: "s" }, []]);
    return Promise.resolve();
  }));

it("lets no placeholder or value change a document's structure", () => {
  const text = soup(
    "${A",
    "${B",
    "${A}",
    "$",
    "$$",
    "}",
    "{",
    ":=",
    ":-",
    ":",
    "/",
    "//",
    "#",
    "%",
    "^^",
    ",",
    "*",
    "?",
    "[",
    "\\",
    "-1",
    "2",
    "\n",
    '"',
    ": ",
    "- ",
  );
  return holds(text, text, fc.constantFrom("declared", "all"), async (template, value, substitution) => {
    const tree = toTree({ "a.yaml": [configMap("a", { key: `=${template}`, other: "kept" })] });
    const rendering = await unlessRefused(() => render(tree, { values: { A: value }, substitution }, limits));
    if (rendering)
      expect(rendering.objects).toEqual([configMap("a", { key: expect.any(String), other: "kept" })]);
  });
});

it("keeps a value that fills a whole scalar, or a key, to that one place", () =>
  holds(
    soup("[", "]", "{", "}", ": ", "- ", "\n", "---", "#", "&a ", "*a", "!!map ", "1", "null", '"', "a"),
    fc.constantFrom("declared", "all"),
    async (value, substitution) => {
      const text =
        "apiVersion: x.example/v1\nkind: X\nmetadata: {name: a}\nwhole: ${A}\nkeyed:\n  ${A}: kept\n";
      const rendering = await unlessRefused(() =>
        render(toTree({ "a.yaml": text }), { values: { A: value }, substitution }, limits),
      );
      if (!rendering) return;
      const [{ whole, keyed, ...rest }, ...others] = rendering.objects;
      // Under `all` it is read as YAML, and so may be a list.
      if (substitution === "declared") expect(whole).toBe(value);
      expect([Object.values(keyed), Object.keys(rest), others]).toEqual([
        ["kept"],
        ["apiVersion", "kind", "metadata"],
        [],
      ]);
    },
  ));

it("reads any text as YAML or names a problem, and writes back what it read", () =>
  holds(
    soup(
      "0",
      "1",
      "9",
      "0x",
      "0o",
      "0b",
      "_",
      ".",
      "e",
      "-",
      "+",
      "yes",
      "~",
      ".inf",
      "<<",
      ": ",
      "- ",
      "\n",
      "  ",
      "[",
      "]",
      "{",
      "}",
      ",",
      '"',
      "'",
      "&a ",
      "*a",
      "!!int ",
      "!!binary ",
      "|",
      "? ",
      "#",
      "---\n",
      "__proto__",
      "${A}",
    ),
    async (text) => {
      const read = (source) =>
        readDocuments("a.yaml", Buffer.from(source), newParseContext(limits)).map(({ value }) => value);
      for (const source of [text, `a: ${text}`]) {
        const values = await unlessRefused(() => read(source));
        if (values) expect(read(writeYaml([{ values }]))).toEqual([{ values }]);
      }
    },
  ));

it("reads a scalar on the line below its tag", () => {
  const [{ value }] = readDocuments(
    "a.yaml",
    Buffer.from("a: !!str\n  010\nb: !!int # why\n  010\n"),
    newParseContext(limits),
  );
  expect(value).toEqual({ a: "010", b: 8 });
});

it("finds the same images with and without lint, however the documents are laid out", () => {
  const pod = writeYaml([workload("Deployment", "a", { image: "app:1" })]);
  const settings = writeYaml([configMap("a")]);
  const layouts = (text) =>
    fc.constantFrom(
      text,
      `# kind: Secret\n${text}`,
      text.replaceAll("\n", "\r\n"),
      text.replaceAll(/^(?=.)/gm, "  "),
      `\uFEFF${text}`,
    );
  return holds(
    layouts(pod),
    layouts(settings),
    fc.constantFrom("---\n", "--- # next\n", "...\n---\n", "---\r\n", "---\r"),
    fc.boolean(),
    async (one, other, mark, isFirst) => {
      const tree = toTree({ "a.yaml": isFirst ? one + mark + other : other + mark + one });
      expect([
        (await analyze(tree, limits, false)).images,
        (await analyze(tree, limits, true)).images,
      ]).toEqual([["app:1"], ["app:1"]]);
    },
  );
});

it("unpacks only paths inside the folder, from any entries and any damage to them", () => {
  const path = soup("a", "b", "/", "/", "..", ".", "\\", "C:", ".wh.", ".wh..wh..opq", "é").filter(Boolean);
  const entry = fc.record({
    name: path,
    linkname: path,
    type: fc.constantFrom("file", "file", "directory", "symlink", "link", "fifo"),
  });
  const damage = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 2 });
  return holds(
    fc.array(entry, { maxLength: 4 }),
    damage,
    fc.constantFrom("strict", "tar", "image"),
    fc.boolean(),
    async (entries, flips, as, isGzipped) => {
      const tar = await rawTar(
        entries.map((each) => (each.type === "file" ? { name: each.name, content: "x" } : each)),
      );
      const bytes = isGzipped ? gzipSync(tar) : tar;
      for (const [at, value] of flips) bytes[at % bytes.length] = value;
      const extracted = await unlessRefused(() => extractLayers([{ as, bytes }], { limits }));
      for (const name of extracted?.tree.keys() ?? [])
        expect(resolve("/folder", name)).toBe(`/folder/${name}`);
    },
  );
});

it("hands on only whole objects from a watch stream, wherever it is cut and whatever it holds", () => {
  const good = (type) => JSON.stringify({ type, object: { metadata: { name: "é", resourceVersion: "2" } } });
  const odd = fc
    .record({
      type: fc.constantFrom("ADDED", "ERROR", "OTHER", 1),
      object: fc.oneof(fc.jsonValue(), fc.constant({ metadata: { resourceVersion: "3" } })),
    })
    .map((event) => JSON.stringify(event));
  const line = fc.oneof(
    fc.constantFrom("", ...["ADDED", "DELETED", "BOOKMARK", "OTHER"].map(good)),
    odd,
    soup("{", "}", '"', "[", "null").filter((text) => !text.includes("\n")),
  );
  return holds(fc.array(line, { maxLength: 6 }), fc.integer({ min: 1, max: 200 }), async (lines, size) => {
    const bytes = Buffer.from(lines.map((text) => `${text}\n`).join(""));
    const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, index) =>
      bytes.subarray(index * size, (index + 1) * size),
    );
    const end = new AbortController();
    const api = {
      signal: end.signal,
      server: new URL("https://127.0.0.1"),
      send: () => Promise.resolve({ items: [], metadata: { resourceVersion: "1" } }),
      open: () => Promise.resolve({ body: Readable.from(chunks).once("close", () => end.abort()) }),
    };
    const heard = [];
    const errors = [];
    await listAndWatch(
      api,
      { type: CONFIG_MAP },
      {
        onList: () => undefined,
        onChange: (object, isDeleted) => heard.push([object.metadata.name, isDeleted]),
        onError: (error) => errors.push(error),
      },
    );
    // A crash of the parser would pass for a fault of the network.
    expect(errors.filter(({ reason }) => reason === "ClusterUnreachable")).toEqual([]);
    const wellFormed = ["", ...["ADDED", "DELETED", "BOOKMARK"].map(good)];
    const firstOdd = lines.findIndex((text) => !wellFormed.includes(text));
    const events = lines
      .slice(0, firstOdd < 0 ? undefined : firstOdd)
      .filter((text) => /ADDED|DELETED/.test(text));
    expect(heard).toEqual(events.map((text) => ["é", text.includes("DELETED")]));
  });
});
