import { expect, it } from "vitest";
import { idKey, idOf } from "../../../schemas/external/object.ts";
import { DEFAULT_LIMITS } from "../../../schemas/limits.ts";
import { render } from "../../../src/render/render.ts";
import { output } from "../../bed/processes.ts";
import { program } from "../../bed/programs.ts";
import { toTree, useBed } from "../../support/files.ts";
import { configMap, widget, workload } from "../../support/objects.ts";

const bed = useBed();
const container = {
  args: ["--a"],
  env: [
    { name: "A", value: "1" },
    { name: "B", value: "2" },
  ],
  ports: [
    { containerPort: 53, protocol: "UDP" },
    { containerPort: 53, protocol: "TCP" },
  ],
  volumeMounts: [{ name: "v", mountPath: "/v" }],
};
const FILES = {
  "a.yaml": [
    workload("DaemonSet", "agent", { container, labels: { tier: "node" } }),
    workload("Deployment", "agent-ui", { labels: { tier: "ui" } }),
    configMap("settings", { a: "1", b: "2" }),
    widget("x.example", "w", {}, { spec: { env: [{ name: "A" }] } }),
  ],
};
const AGENT = "apiVersion: apps/v1\nkind: DaemonSet\nmetadata: {name: agent}\n";
const inContainer = (fields) => `${AGENT}spec: {template: {spec: {containers: [{name: app, ${fields}}]}}}`;
const rendered = (inputs, files = FILES) => render(toTree(files), inputs, DEFAULT_LIMITS);
const byId = ({ objects }) => Object.fromEntries(objects.map((object) => [idKey(idOf(object)), object]));

it.each([
  [
    "merges, adds and deletes named items",
    inContainer("env: [{name: B, value: x}, {name: C, value: z}, {name: A, $patch: delete}]"),
  ],
  ["adds an item", inContainer("env: [{name: C, value: z}], volumeMounts: [{name: w, mountPath: /w}]")],
  ["tells ports by protocol", inContainer("ports: [{containerPort: 53, protocol: UDP, hostPort: 53}]")],
  [
    "replaces a plain list, and a marked one",
    inContainer("args: [--b], env: [{name: C}, {$patch: replace}]"),
  ],
  [
    "removes a field with null",
    "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {a: null, c: '3'}",
  ],
  [
    "replaces a custom resource's list",
    "apiVersion: x.example/v1\nkind: Widget\nmetadata: {name: w}\nspec: {env: [{name: B}]}",
  ],
  ["removes an object", `${AGENT}$patch: delete`],
  [
    "selects by pattern",
    "kind: Any\nmetadata: {name: any, annotations: {a: b}}",
    { group: "apps", name: "agent.*" },
  ],
  [
    "selects by label",
    "- {op: add, path: /spec/template/spec/containers/0/args/-, value: --b}",
    { labelSelector: "tier in (node, x),!other" },
  ],
  [
    "moves and removes by JSON Patch",
    '[{"op": "move", "from": "/data/a", "path": "/data/c"}, {"op": "remove", "path": "/data/b"}]',
    { kind: "ConfigMap" },
  ],
])("a patch %s as the real kustomize does", async (_name, patch, target) => {
  const patches = [{ patch, ...(target && { target }) }];
  const folder = bed.files({ ...FILES, "kustomization.yaml": [{ resources: ["a.yaml"], patches }] });
  const theirs = byId(
    await rendered({}, { "built.yaml": await output(await program("kustomize"), ["build", folder]) }),
  );
  expect(theirs).not.toEqual(byId(await rendered({})));
  expect(byId(await rendered({ patches }))).toEqual(theirs);
});

it("names a patch that does not apply, and warns of one that selects nothing", async () => {
  await expect(rendered({ patches: [{ patch: AGENT.replace("agent", "typo") }] })).rejects.toThrow(
    /^spec\.patches\[0\]:1: the bundle has no object/,
  );
  await expect(
    rendered({ patches: [{ patch: "- {op: remove, path: /a/b}", target: { kind: "ConfigMap" } }] }),
  ).rejects.toThrow(/remove \/a\/b\) does not apply to ConfigMap settings/);
  expect((await rendered({ patches: [{ patch: AGENT, target: { name: "gent" } }] })).warnings).toEqual([
    expect.stringContaining("selects no object"),
  ]);
});
