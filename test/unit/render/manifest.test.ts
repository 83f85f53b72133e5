import { describe, expect, it } from "vitest";
import { DEFAULT_LIMITS } from "../../../schemas/limits.ts";
import { readObjects } from "../../../src/manifest/objects.ts";
import { formatProblem } from "../../../src/manifest/problem.ts";
import { newParseContext, readDocuments } from "../../../src/manifest/yaml/documents.ts";
import { configMap } from "../../support/objects.ts";

function read(content, reader = readObjects) {
  const reading = newParseContext(DEFAULT_LIMITS);
  const found = reader("a.yaml", Buffer.from(content), reading);
  return {
    values: found.map((item) => item.object ?? item.value),
    problems: reading.problems.map(formatProblem),
  };
}

const CLEAN = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  key: |\n    grüß\n    二\n";
const OBJECT = configMap("a", { key: "grüß\n二\n" });
const JSON_TEXT = JSON.stringify(OBJECT, undefined, "\t");

describe("a file as people save it", () => {
  it.each([
    ["a byte order mark", `\uFEFF${CLEAN}`],
    ["CRLF", CLEAN.replaceAll("\n", "\r\n")],
    ["CR", CLEAN.replaceAll("\n", "\r")],
    ["UTF-16LE", Buffer.from(`\uFEFF${CLEAN}`, "utf16le")],
    ["UTF-16BE", Buffer.from(`\uFEFF${CLEAN}`, "utf16le").swap16()],
    ["UTF-16 without a mark", Buffer.from(CLEAN, "utf16le")],
    ["no last newline", CLEAN.trimEnd()],
    ["empty documents", `---\n# none\n---\n${CLEAN}---\n\n--- # none\n`],
    ["a mark after a separator", `---\n\uFEFF${CLEAN}`],
    ["JSON", JSON_TEXT],
    [
      "a List",
      JSON.stringify({ apiVersion: "v1", kind: "List", items: [{ kind: "List", items: [OBJECT] }] }),
    ],
    [
      "a typed list",
      JSON.stringify({
        apiVersion: "v1",
        kind: "ConfigMapList",
        items: [{ metadata: OBJECT.metadata, data: OBJECT.data }],
      }),
    ],
    [
      "a List with a merge",
      `kind: List\nbase: &b {apiVersion: v1, kind: ConfigMap}\nitems:\n- <<: *b\n  metadata: {name: a}\n  data: {key: "grüß\\n二\\n"}`,
    ],
  ])("with %s gives the same object", (_name, content) => {
    expect(read(content)).toEqual({ values: [OBJECT], problems: [] });
  });

  it("may hold JSON objects one after another", () => {
    expect(read(`${JSON_TEXT}\n${JSON.stringify(configMap("b", { key: '"}{' }))}`).values).toEqual([
      OBJECT,
      configMap("b", { key: '"}{' }),
    ]);
  });
});

it("lets the last of two keys win, and warns with the line", () => {
  expect(read("a: 1\nb: 2\n'a': 3\n", readDocuments)).toEqual({
    values: [{ a: 3, b: 2 }],
    problems: [expect.stringMatching(/^a\.yaml:3: the key "a" is also on line 1/)],
  });
});

it("keeps __proto__ as a plain key", () => {
  expect(JSON.stringify(read("__proto__: {a: 1}", readDocuments).values)).toBe('[{"__proto__":{"a":1}}]');
});

it.each([
  [`${CLEAN}---\na: b\n c: d\n`, /^a\.yaml:11:3: this is not valid YAML/],
  [Buffer.from("a: 1\nb: grüß\n", "latin1"), /^a\.yaml:2: this is not valid UTF-8/],
  [`${CLEAN}---\nreplicas: 1\n`, /^a\.yaml:10: this is not a Kubernetes object/],
  ["kind: Pod\nmetadata: {name: a}", /this Pod has no apiVersion/],
  ["apiVersion: v1\nkind: Pod\nmetadata: {generateName: a}", /no metadata\.name.*generateName/],
  ["apiVersion: v1\nkind: Pod\nmetadata: {name: 007}", /metadata\.name of this Pod is not a string/],
  ["apiVersion: v1\nkind: Pod\nmetadata: {name: ../a}", /metadata\.name may not/],
  ["apiVersion: ../v1\nkind: Pod\nmetadata: {name: a}", /must be a version/],
  [
    "apiVersion: v1\nkind: Pod\nmetadata: {name: a, labels: {ready: yes}}",
    /labels\["ready"\] is not a string/,
  ],
  ["a: {{ .Values.a }}", /quote any \{\{ template/],
  ["a: 1\n\u00A0\u00A0b\nc: 2", /no-break spaces/],
  ["```yaml\na: 1\n```", /Markdown fence/],
  ["a: .inf", /JSON cannot hold/],
])("explains what is wrong with %j", (content, message) => {
  expect(read(content).problems).toEqual([expect.stringMatching(message)]);
});

describe("limits", () => {
  it("allow 200 levels and refuse more", () => {
    const nested = (levels) => `${"{a: ".repeat(levels)}1${"}".repeat(levels)}`;
    expect(read(nested(200), readDocuments).problems).toEqual([]);
    for (const text of [nested(201), "[".repeat(100_000), "a: &a [*a]"])
      expect(() => read(text)).toThrow(/"depth" limit/);
  });

  it("refuse aliases that multiply", () => {
    const levels = Array.from(
      { length: 12 },
      (_, level) => `a${level + 1}: &a${level + 1} [${`*a${level},`.repeat(9)}]`,
    );
    expect(() => read(`a0: &a0 x\n${levels.join("\n")}`)).toThrow(/"aliases" limit/);
    expect(() => read(`a: &a "${"x".repeat(1_000_000)}"\nb: [${"*a,".repeat(1000)}]`)).toThrow(
      /"aliases" limit/,
    );
  });
});
