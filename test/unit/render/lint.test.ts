import { generateKeyPairSync } from "node:crypto";
import { expect, it } from "vitest";
import { DEFAULT_LIMITS } from "../../../schemas/limits.ts";
import { lint } from "../../../src/lint/lint.ts";
import { readBundlefile } from "../../../src/manifest/bundlefile.ts";
import { formatProblem } from "../../../src/manifest/problem.ts";
import { parseBundle } from "../../../src/render/load.ts";
import { toTree } from "../../support/files.ts";
import { configMap, secret } from "../../support/objects.ts";

function findings(files) {
  const tree = toTree(files);
  return lint(tree, parseBundle(tree, {}, DEFAULT_LIMITS), DEFAULT_LIMITS).map(
    (problem) => `${problem.severity} ${problem.rule} ${formatProblem(problem)}`,
  );
}

const GOOD = { "a.yaml": [configMap("a")] };
const KEY = generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({
  type: "pkcs8",
  format: "pem",
});
const OLD = {
  "a.yaml": [{ apiVersion: "policy/v1beta1", kind: "PodDisruptionBudget", metadata: { name: "a" } }],
};

it.each([
  ["a syntax error", { ...GOOD, "b.yml": "a: b\n c: d" }, /^error syntax b\.yml:2:3:/],
  ["no kind", { "b.json": '{"apiVersion": "v1"}' }, /^error incomplete-object b\.json:1: .* no kind/],
  [
    "one object twice",
    { ...GOOD, "b.yaml": [configMap("a")] },
    /^error duplicate-object b\.yaml:1: ConfigMap a is also defined at a\.yaml:1/,
  ],
  [
    "one object in two parts",
    {
      "x/a.yaml": GOOD["a.yaml"],
      "y/a.yaml": GOOD["a.yaml"],
      Bundlefile: "parts: {x: {path: x}, y: {path: y}}",
    },
    /^warning duplicate-object/,
  ],
  [
    "a forgotten placeholder",
    { "a.yaml": [configMap("a", { image: "app:${TAG}" })] },
    /^warning forgotten-placeholder a\.yaml:6: \$\{TAG\}/,
  ],
  [
    "a misspelt one in a script",
    { "a.yaml": [configMap("a", { run: "ping ${REGOIN} ${REGION}" })], Bundlefile: "variables:\n  REGION:" },
    /did you mean REGION/,
  ],
  ["an unused variable", { ...GOOD, Bundlefile: "variables: {A: {}}" }, /^warning unused-variable/],
  [
    "a default of the wrong type",
    { ...GOOD, Bundlefile: "variables: {A: {type: integer, default: many}}" },
    /^error variable .*default of A is not an integer/,
  ],
  [
    "an API that is removed within the range",
    { ...OLD, Bundlefile: "kubernetes: '>=1.23, <1.26'" },
    /^error removed-api .*1\.25.*use policy\/v1/,
  ],
  ["a removed API, with no range", OLD, /^warning removed-api/],
  ["nothing", { "README.md": "soon", "a.yaml": "# later" }, /^error empty/],
  ["a .env file", { ...GOOD, "x/.env.local": "A=b" }, /^error secret-file x\/\.env\.local/],
  ["a named .env file", { ...GOOD, "prod.env": "A=b" }, /^warning secret-file prod\.env/],
  ["a private key", { ...GOOD, "deploy-key": `\n${KEY}` }, /^error secret-file deploy-key:2/],
  ["a key in a Secret", { "a.yaml": [{ ...secret("a"), data: { key: btoa(KEY) } }] }, /^warning secret-file/],
  [
    "a misspelt field",
    { ...GOOD, Bundlefile: "name: a\nvariable: {}" },
    /^error bundlefile Bundlefile:2:\d+: variable: there is no such field/,
  ],
  [
    "a bad range",
    { ...GOOD, Bundlefile: "kubernetes: recent" },
    /^error bundlefile Bundlefile:1:13: kubernetes/,
  ],
  ["a part with no files", { ...GOOD, Bundlefile: "parts: {a: {path: ../a}}" }, /the part "a" has no files/],
  [
    "a broken Bundlefile",
    { ...GOOD, Bundlefile: "name: a\nname: b" },
    /^error bundlefile Bundlefile:2:1: this is not valid YAML/,
  ],
  ["a misnamed Bundlefile", { ...GOOD, bundlefile: "name: a" }, /rename it to Bundlefile/],
  ["broken chart values", { "Chart.yaml": "name: a", "values.yaml": "a: [" }, /^error syntax values\.yaml/],
])("finds %s", (_name, files, pattern) => {
  expect(findings(files)).toEqual([expect.stringMatching(pattern)]);
});

it.each([
  [
    "a required variable, even in a name",
    { "a.yaml": [configMap("${NAME//a/b}")], Bundlefile: "variables: {NAME: {}}" },
  ],
  ["an old API for old clusters", { ...OLD, Bundlefile: "kubernetes: <1.25" }],
  [
    "an example .env and prose about keys",
    { ...GOOD, ".env.example": "A=", "README.md": "It starts with -----BEGIN PRIVATE KEY-----." },
  ],
  ["a rule that is ignored", { ...GOOD, ".env": "A=b", Bundlefile: "lint: {ignore: [secret-file]}" }],
  [
    "a chart",
    {
      "c/Chart.yaml": "name: a\nversion: 1.0.0",
      "c/values.yaml": "a: 1",
      "c/templates/a.yaml": "{{ if .Values.a }}\na: {{ . }}",
    },
  ],
  [
    "kustomizations",
    {
      "base/kustomization.yaml": "resources: [a.yaml]",
      "base/a.yaml": GOOD["a.yaml"],
      "prod/kustomization.yaml": "patches: [{path: ../p.yaml}]",
      "prod/a.yaml": GOOD["a.yaml"],
      "p.yaml": "- op: remove",
    },
  ],
])("accepts %s", (_name, files) => {
  expect(findings(files)).toEqual([]);
});

it.each([
  ["<1.25", false],
  ["<=1.25.0", true],
  [">1.24.9, <1.25", false],
  [">1.25.3 <1.26", true],
  ["1.23 - 1.24", false],
  ["1.23 || ~1.31.2", true],
  ["^1.20", true],
  [">1", true],
  [">=1.24.0-0 <1.25.0-0", false],
  [">=1.24 <1.26 !=1.25.x", false],
  ["=>1.31", true],
  ["1.23 ||", true],
  [",", true],
  ["+build", true],
  ["1.24.x-0.1", false],
  ["1.25.3*-0", false],
])("knows whether the range %j reaches 1.25, which removed an API", (range, isReported) => {
  const files = { ...OLD, Bundlefile: `kubernetes: "${range}"` };
  expect(findings(files)).toEqual(isReported ? [expect.stringMatching(/^error removed-api/)] : []);
});

it("keeps a Bundlefile's text as text, however the file was saved", () => {
  const text =
    "\uFEFF---\r\nversion: 1.10\r\nkubernetes: 1.30\r\nparts:\r\nvariables:\r\n  N: {default: no}\r\n";
  for (const content of [text, Buffer.from(text, "utf16le")]) {
    expect(readBundlefile(toTree({ Bundlefile: content }), [])).toEqual({
      version: "1.10",
      kubernetes: "1.30",
      variables: { N: { default: "no" } },
    });
  }
});
