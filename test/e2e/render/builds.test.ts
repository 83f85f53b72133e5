import { chmodSync, existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { DEFAULT_LIMITS } from "../../../schemas/limits.ts";
import { render as renderTree } from "../../../src/render/render.ts";
import { output } from "../../bed/processes.ts";
import { program } from "../../bed/programs.ts";
import { chart, helm, showing } from "../../support/charts.ts";
import { toTree, useBed, writeFiles } from "../../support/files.ts";
import { configMap, job, widgetCrd, workload } from "../../support/objects.ts";
import { mockServer } from "../../support/servers.ts";

const bed = useBed();

const render = async (files, ...args) => (await bed.json(["render", bed.files(files), ...args])).items;
const failure = async (files, args = [], env = {}) => {
  const { code, stderr } = await bed.bundle(["render", bed.files(files), ...args], { env });
  return code === 1 && stderr;
};

describe("a chart", () => {
  it("reads the Kubernetes version in every way that Helm allows", async () => {
    const files = chart({
      a: `${showing("a", { git: ".Capabilities.KubeVersion.GitVersion" })}  bare: "{{ .Capabilities.KubeVersion }}"`,
    });
    const [{ data }] = await render(files, "--kube-version", "v1.33.1", "--api-versions", "v1");
    expect(data).toEqual({ git: "v1.33.1", bare: "v1.33.1" });
  });

  it("may hold only a hook, even one that leaves its name open, and is told what it cannot know", async () => {
    const hook = (name, event) =>
      `apiVersion: v1\nkind: Pod\nmetadata:\n  ${name}\n  annotations: {helm.sh/hook: ${event}}\n`;
    const files = chart({
      a: hook("generateName: run-", "pre-install"),
      b: hook("name: b{{ .Release.Revision }}", "crd-install"),
    });
    const { stdout, stderr } = await bed.bundle(["render", bed.files(files)]);
    expect(stdout.match(/name: .*/g)).toEqual(["name: run-hook"]);
    expect(stderr).toMatch(/b.yaml uses .Release.Revision[^]*crd-install hook, which/);
  });

  it("renders as helm template does, with subcharts, CRDs, hooks and layered values", async () => {
    const folder = bed.folder();
    await helm(bed, ["create", "app"], folder);
    await helm(bed, ["create", "sub"], folder);
    await helm(bed, ["package", "sub", "-d", "app/charts"], folder);
    const extras = {
      "app/crds/w.yaml": [widgetCrd("a.example")],
      "app/templates/hook.yaml": [job("hook", {}, { annotations: { "helm.sh/hook": "pre-install" } })],
    };
    const values = {
      "one.yaml": "replicaCount: 3\npodLabels: {a: b, c: d}\nsub: {replicaCount: 5}",
      "two.yaml": "podLabels: {c: e}\nlivenessProbe: null",
    };
    writeFiles(folder, { ...extras, ...values });
    const common = [
      "--values",
      join(folder, "one.yaml"),
      "--values",
      join(folder, "two.yaml"),
      "--kube-version",
      "1.33.1",
    ];
    const theirs = await helm(
      bed,
      ["template", "x", "app", "-n", "y", "--include-crds", "--skip-tests", ...common],
      folder,
    );
    const ours = (
      await bed.json([
        "render",
        join(folder, "app"),
        "--release-name",
        "x",
        "--default-namespace",
        "y",
        ...common,
      ])
    ).items;
    expect(ours).toHaveLength(8);
    expect(ours).toEqual(await render({ "a.yaml": theirs }));
  });

  it("sees exactly the APIs that it is given and its own CRDs, in a subchart too, and nothing of our environment", async () => {
    const sees = (name) =>
      showing(
        name,
        Object.fromEntries(
          ["apps/v1", "policy/v1beta1", "a.example/v1/Widget"].map((api, index) => [
            `k${index}`,
            `.Capabilities.APIVersions.Has "${api}"`,
          ]),
        ),
      );
    const files = {
      ...chart({ "z/deep/a": sees("own") }, { files: { "crds/w.yaml": [widgetCrd("a.example")] } }),
      ...chart({ a: sees("sub") }, { folder: "charts/sub/" }),
    };
    files["charts/sub/Chart.yaml"] = files["charts/sub/Chart.yaml"].replace("agent", "sub");
    const seen = (await render(files, "--api-versions", "v1,apps/v1")).flatMap(({ data }) => data ?? []);
    expect(seen).toEqual(Array(2).fill({ k0: "true", k1: "false", k2: "true" }));
  });

  it("takes variables in its values, and never in its templates", async () => {
    const files = chart(
      { a: showing("a", { size: "kindOf .Values.size", name: ".Values.name", text: '"${NAME}"' }) },
      { folder: "c/", files: { "values.yaml": "name: ${NAME}" } },
    );
    const values = `${bed.files({ "v.yaml": "size: ${SIZE}" })}/v.yaml`;
    const [{ data }] = await render(
      { ...files, Bundlefile: "variables: {SIZE: {type: integer, default: 2}}" },
      "--set",
      "NAME=a: b",
      "--values",
      values,
    );
    expect(data).toEqual({ size: "float64", name: "a: b", text: "${NAME}" });
  });

  it("does not fetch what its schema refers to", async () => {
    let requests = 0;
    const host = await mockServer(bed, (_request, response) => {
      requests++;
      response.end("{}");
    });
    const files = chart(
      { a: [configMap("a")] },
      { files: { "values.schema.json": JSON.stringify({ $ref: `http://${host}/schema.json` }) } },
    );
    expect([await bed.bundle(["render", bed.files(files)]), requests]).toMatchObject([
      { code: 0, stderr: expect.stringContaining("values are not checked") },
      0,
    ]);
  });

  it.each([
    [
      "a broken template",
      chart({ bad: "{{ .Values.a.b }}" }, { folder: "c/" }),
      [],
      /the Helm chart in c: agent.templates.bad.yaml:1/,
    ],
    [
      "an object without a name",
      chart({ bad: "apiVersion: v1\nkind: ConfigMap" }),
      [],
      /templates.bad.yaml .as rendered.*no metadata.name/,
    ],
    [
      "values against its schema",
      chart({}, { files: { "values.schema.json": '{"required": ["a"]}' } }),
      [],
      /missing property 'a'/,
    ],
    [
      "too old a cluster",
      chart({}, { more: 'kubeVersion: ">=1.34"' }),
      ["--kube-version", "1.33"],
      /requires kubeVersion/,
    ],
    [
      "too much output",
      chart({ a: '# {{ repeat 100000 "x" }}' }),
      ["--limit", "buildOutput=10Ki"],
      /"buildOutput" limit/,
    ],
    [
      "an endless loop",
      chart({ a: "{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}" }),
      ["--limit", "buildTime=1"],
      /"buildTime" limit/,
    ],
    [
      "two charts",
      { ...chart({}, { folder: "a/" }), ...chart({}, { folder: "b/" }) },
      [],
      /several charts .a, b./,
    ],
    ["values and no chart", { "a.yaml": [configMap("a")] }, ["--release-name", "x"], /no chart is selected/],
  ])("is refused for %s", async (_what, files, args, words) => {
    expect(await failure(files, args)).toMatch(words);
  });
});

describe("a kustomization", () => {
  const FILES = {
    "base/kustomization.yaml":
      "resources: [agent.yaml]\nconfigMapGenerator: [{name: settings, files: [run.sh, other=data.yaml]}]",
    "base/agent.yaml": [workload("DaemonSet", "agent", { image: "app:1" })],
    "base/run.sh": "echo ${HOME}",
    "base/data.yaml": "a: b # kept",
    "labels/kustomization.yaml":
      "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\ntransformers: [labels.yaml]",
    "labels/labels.yaml":
      "apiVersion: builtin\nkind: LabelTransformer\nmetadata: {name: l}\nlabels: {a: b}\nfieldSpecs: [{path: metadata/labels, create: true}]",
    "prod/kustomization.yaml":
      "resources: [../base/]\ncomponents: [../labels]\nnamespace: prod\npatches: [{path: patch.yaml}]\nimages: [{name: app, newTag: '2'}]",
    "prod/patch.yaml":
      "apiVersion: apps/v1\nkind: DaemonSet\nmetadata: {name: agent, annotations: {mode: '0644'}}",
    "dev/kustomization.yaml": "resources: [../base]\nnamespace: ${TEAM}",
  };

  it("builds as kustomize build does, with its base and component", async () => {
    const theirs = await output(await program("kustomize"), ["build", join(bed.files(FILES), "prod")]);
    const ours = await render({ ...FILES, Bundlefile: "variables: {TEAM: {}}" }, "--path", "prod");
    expect([ours.length, ours]).toEqual([2, await render({ "a.yaml": theirs })]);
  });

  it("takes variables before it is built, and is never guessed among overlays", async () => {
    expect(
      (await render(FILES, "--path", "dev", "--set", "TEAM=blue")).map(({ metadata }) => metadata.namespace),
    ).toEqual(["blue", "blue"]);
    expect(await failure(FILES)).toMatch(/several kustomizations .dev, prod.; choose one/);
    expect(await render(FILES, "--path", "base/agent.yaml")).toEqual(FILES["base/agent.yaml"]);
    expect((await bed.json(["images", bed.files(FILES), "--path", "prod"])).images).toEqual(["app:2"]);
  });

  it("may have empty plugin lists, a colon in a file's name and a built-in patch transformer", async () => {
    const patch = {
      apiVersion: "builtin",
      kind: "PatchTransformer",
      metadata: { name: "p" },
      patch: JSON.stringify(configMap("a", { b: "c" })),
    };
    const files = {
      "kustomization.yaml": 'resources: ["system:a.yaml"]\ngenerators: []\ntransformers: [p.yaml]',
      "system:a.yaml": [configMap("a")],
      "p.yaml": [patch],
    };
    expect(await render(files)).toMatchObject([{ data: { b: "c" } }]);
    expect(await failure({ ...files, "p.yaml": [{ ...patch, Path: "x.yaml" }] })).toMatch(
      "reads other files",
    );
  });

  it.each([
    ["resources: [https://git.example/base]", /is remote/],
    ["Resources: [github.com/a/b]", /is remote/],
    ["patches: [{Path: 'http://git.example/p.yaml'}]", /is remote/],
    ["secretGenerator: [{name: a, files: [key=/etc/hostname]}]", /outside the bundle/],
    ["resources: [../../other]", /outside the bundle/],
    ["resources: [absent.yaml]", /neither a file of the bundle/],
    ["generators: [plugin.yaml]", /plugins, which are never run/],
    ["transformers: [plugin.yaml]", /is a plugin/],
    ["helmCharts: [{name: a}]", /would fetch and run a chart/],
  ])("with %s is refused before the program runs, in a base too", async (line, words) => {
    const folder = bed.files({ program: '#!/bin/sh\n: > "$0.ran"' });
    chmodSync(join(folder, "program"), 0o755);
    const files = {
      "kustomization.yaml": "resources: [base]",
      "base/kustomization.yaml": line,
      "base/plugin.yaml": "apiVersion: x.example/v1\nkind: Exec\nmetadata: {name: a}",
    };
    const stderr = await failure(files, [], { KUBEBUNDLE_KUSTOMIZE: join(folder, "program") });
    expect([stderr, existsSync(join(folder, "program.ran"))]).toEqual([
      expect.stringMatching(new RegExp(`base/kustomization.yaml: .*${words.source}`)),
      false,
    ]);
  });
});

it("gives the programs a clean environment", async () => {
  const folder = bed.files({
    program: `#!/bin/sh\necho "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {seen: '$TOKEN$KUBECONFIG'}}"`,
  });
  chmodSync(join(folder, "program"), 0o755);
  const env = { KUBEBUNDLE_KUSTOMIZE: join(folder, "program"), TOKEN: "secret" };
  expect(
    (await bed.json(["render", bed.files({ "kustomization.yaml": "namespace: a" })], { env })).items[0].data,
  ).toEqual({ seen: "" });
});

it("leaves no files behind when one build fails while another runs", async () => {
  const folder = bed.files({
    // The chart's build goes on until the kustomization's folder has gone.
    helm: `#!/bin/sh
ours="$(dirname "$0")"; : > "$ours/began"
until [ -s "$ours/failed" ] && [ ! -d "$(cat "$ours/failed")" ]; do sleep 0.05; done`,
    kustomize: `#!/bin/sh
ours="$(dirname "$0")"
until [ -f "$ours/began" ]; do sleep 0.05; done; echo "$HOME" > "$ours/failed"; exit 1`,
  });
  for (const name of ["helm", "kustomize"]) chmodSync(join(folder, name), 0o755);
  const tree = toTree({
    ...chart({ a: [configMap("a")] }, { folder: "chart/" }),
    "k/kustomization.yaml": "namespace: a",
  });
  const scratch = bed.folder();
  vi.stubEnv("TMPDIR", scratch)
    .stubEnv("KUBEBUNDLE_HELM", join(folder, "helm"))
    .stubEnv("KUBEBUNDLE_KUSTOMIZE", join(folder, "kustomize"));
  onTestFinished(() => vi.unstubAllEnvs());
  const left = await renderTree(tree, {}, DEFAULT_LIMITS).catch(({ message }) => [
    message,
    readdirSync(scratch),
  ]);
  expect(left).toEqual([expect.stringContaining("kustomize cannot build"), []]);
});

it("names a missing program, while plain manifests and push keep working", async () => {
  const env = { KUBEBUNDLE_HELM: undefined, KUBEBUNDLE_KUSTOMIZE: undefined, PATH: bed.folder() };
  const files = chart({ a: [configMap("a")] });
  expect(await failure(files, [], env)).toMatch(/needs the program helm, which is not on PATH/);
  expect(await failure({ "a.yaml": [configMap("a")] }, [], env)).toBe(false);
  const digests = await Promise.all(
    [env, {}].map(
      async (each) =>
        (await bed.json(["push", bed.files(files), `oci-layout:${bed.folder()}:v1`], { env: each })).digest,
    ),
  );
  expect(digests[0]).toBe(digests[1]);
});

it.each([
  ["a template that does not parse", chart({ a: "{{ if }}" }), 1, /error: helm cannot build.*a.yaml/],
  ["a required value", chart({ a: '{{ required "give a" .Values.a }}' }), 0, /warning: .*give a/],
  [
    "a patch for nothing",
    { "k/kustomization.yaml": "patches: [{path: p.yaml}]", "k/p.yaml": [configMap("absent")] },
    1,
    /error: kustomize cannot build the kustomization in k/,
  ],
])("lint builds, and finds %s", async (_what, files, code, words) => {
  expect(await bed.bundle(["lint", bed.files(files)])).toMatchObject({
    code,
    stdout: expect.stringMatching(words),
  });
});
