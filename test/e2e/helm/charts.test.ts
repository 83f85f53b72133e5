import { compareSync } from "bcryptjs";
import { describe, expect, it } from "vitest";
import { until } from "../../bed/until.ts";
import { chart, helm, helmPush, showing } from "../../support/charts.ts";
import { useBed } from "../../support/files.ts";
import { Fleet } from "../../support/fleet.ts";
import { configMap, inNamespace, job, secret, widgetCrd } from "../../support/objects.ts";
import { uniqueName, useTenant } from "../../support/tenant.ts";

const bed = useBed();

const tenant = useTenant(bed);
const inOwnNamespace = async (files, spec = {}) => {
  const name = await tenant.workloadNamespace();
  const deployment = await tenant.addOn(files, { defaultNamespace: name, ...spec });
  return Object.assign(deployment, {
    home: name,
    live: (object) => tenant.live(inNamespace(name, [object])[0]),
  });
};

it("brings one chart to two Kubernetes versions, each with its own name; upgrades, repairs, renders again for a new version, and uninstalls", async () => {
  const [fleet, old, recent] = await Promise.all([
    new Fleet(bed).start(),
    bed.startCluster({ nodes: true, binary: "kube-apiserver-1.33" }),
    bed.startCluster({ nodes: true }),
  ]);
  const facts = {
    cluster: ".Values.cluster.name",
    size: ".Values.cluster.size",
    minor: ".Capabilities.KubeVersion.Minor",
    chart: ".Chart.Version",
    devices: '.Capabilities.APIVersions.Has "resource.k8s.io/v1/DeviceClass"',
  };
  const release = (version) =>
    helmPush(
      bed,
      chart(
        { a: showing("facts", facts) },
        {
          version,
          more: 'kubeVersion: ">=1.33.0-0"',
          files: { "crds/w.yaml": [widgetCrd("chart.example")] },
        },
      ),
      fleet.url("charts"),
    );
  await release("1.0.0");
  const bundle = await fleet.bundle("agent", { url: fleet.url("charts/agent"), ref: { semver: "1.x" } });
  const set = await fleet.set(undefined, {
    bundles: [{ name: "agent" }],
    interval: "500ms",
    template: {
      defaultNamespace: undefined,
      inventoryNamespace: undefined,
      helm: { values: { cluster: { name: "${CLUSTER_NAME}", size: "small" } } },
    },
    overrides: [
      {
        clusterSelector: { matchLabels: { big: "yes" } },
        spec: { helm: { values: { cluster: { size: "large" } } } },
      },
    ],
  });
  await fleet.cluster(set.labels, { name: "old", server: old, version: null });
  await fleet.cluster({ ...set.labels, big: "yes" }, { name: "recent", server: recent, version: null });
  const ancient = await fleet.cluster(set.labels, { name: "ancient", version: "v1.32.0" });
  await set.reason("NoBundleFits", "ancient.*v1.32.0");
  await ancient.delete();
  await set.ready("2 clusters");
  const seen = async (server) =>
    Object.values((await server.get("v1", "ConfigMap", "facts", "default"))?.data ?? {}).join(" ");
  expect([await seen(old), await seen(recent)]).toEqual([
    "1.0.0 old false 33 small",
    "1.0.0 recent true 34 large",
  ]);
  await old.typeOf({ apiVersion: "chart.example/v1", kind: "Widget" });

  await release("1.1.0");
  await bundle.reconcile();
  await until(
    "the upgrade",
    async () => (await seen(old)).startsWith("1.1.0") && (await seen(recent)).startsWith("1.1.0"),
  );
  await recent.kubectl(["delete", "configmap", "facts", "--wait=false"]);
  await until("the repair", async () => (await seen(recent)) === "1.1.0 recent true 34 large");
  await old.server.stop();
  await old.server.start();
  await until("the new version", async () => (await seen(old)) === "1.1.0 old true 34 small");
  await set.delete();
  await set.gone();
  expect([await seen(old), await seen(recent)]).toEqual(["", ""]);
});

it("takes values from ConfigMaps and Secrets in order, and names the file of an error without a secret in it", async () => {
  await tenant.put(configMap("site", { "values.yaml": "a: site\nb: site\nc: site" }));
  await tenant.put(secret("private", { mine: "b: hunter2-${WHO}\nc: very-private" }));
  const helmSpec = {
    values: { c: "inline" },
    valuesFrom: [
      { configMapRef: { name: "site" } },
      { secretRef: { name: "private" }, key: "mine" },
      { secretRef: { name: "absent" }, optional: true },
    ],
  };
  const deployment = await inOwnNamespace(
    chart({ a: showing("a", { a: ".Values.a", b: ".Values.b", c: ".Values.c", release: ".Release.Name" }) }),
    { helm: helmSpec, variables: [{ name: "WHO", value: "me" }] },
  );
  expect((await deployment.ready()).status.appliedVersion).toBe("1.0.0");
  expect((await deployment.live(configMap("a"))).data).toEqual({
    a: "site",
    b: "hunter2-me",
    c: "inline",
    release: deployment.name,
  });
  await deployment.patch({ spec: { helm: { values: null } } });
  await deployment.ship(chart({ bad: "{{ fail .Values.c }}" }));
  expect((await deployment.reason("InvalidManifest", "templates/bad.yaml")).message).toMatch(/: \*\*\*$/);
});

it("runs each hook at its point, once, and keeps what the chart says to keep", async () => {
  const hook = (name, events, more = {}) =>
    job(name, {}, { annotations: { "helm.sh/hook": events, ...more } });
  const version = (value) =>
    chart({
      all: [
        configMap("settings", { value }),
        configMap("kept", {}, { annotations: { "helm.sh/resource-policy": "keep" } }),
        hook("first", "pre-install,pre-upgrade", {
          "helm.sh/hook-weight": "-1",
          "helm.sh/hook-delete-policy": "hook-succeeded",
        }),
        hook("a-second", "pre-install"),
        hook("installed", "post-install"),
        hook("upgraded", "post-upgrade"),
        hook("leaving", "pre-delete"),
        hook("left", "post-delete"),
        hook("tested", "test"),
      ],
    });
  const deployment = await inOwnNamespace(version("1"));
  const end = async (name, types, status = {}) => {
    const now = new Date().toISOString();
    await deployment.reason("Progressing", `hook Job \\S+/${name} `);
    const value = (await deployment.live(configMap("settings")))?.data.value;
    await tenant.setStatus(job(name, {}, { namespace: deployment.home }), {
      startTime: now,
      conditions: types.map((type) => ({ type, status: "True" })),
      ...(status.failed ? status : { completionTime: now }),
    });
    return value;
  };
  const complete = (name) => end(name, ["SuccessCriteriaMet", "Complete"]);

  expect([await complete("first"), await complete("a-second"), await complete("installed")]).toEqual([
    undefined,
    undefined,
    "1",
  ]);
  await deployment.ready();
  expect(await deployment.live(job("first"))).toBeUndefined();
  await tenant.remove(await deployment.live(job("installed")));
  await tenant.controller.daemon.stop();
  await tenant.startController();
  await deployment.reconcile();

  await deployment.ship(version("2"));
  await end("first", ["FailureTarget", "Failed"], { failed: 1 });
  await deployment.reason("HookFailed", "pre-upgrade hook .*first has failed");
  await tenant.remove(await deployment.live(job("first")));
  expect([await complete("first"), await complete("upgraded")]).toEqual(["1", "2"]);
  await deployment.ready();

  await deployment.bundle.delete();
  await deployment.delete();
  expect([await complete("leaving"), await complete("left")]).toEqual(["2", undefined]);
  await deployment.gone();
  const created = (await tenant.workload.writes()).filter(
    ({ requestURI, responseStatus }) =>
      requestURI.includes(`${deployment.home}/jobs/`) && responseStatus.code === 201,
  );
  expect(created.map(({ requestURI }) => /([\w-]+)\?/.exec(requestURI)[1])).toEqual([
    "first",
    "a-second",
    "installed",
    "first",
    "first",
    "upgraded",
    "leaving",
    "left",
  ]);
  expect(await tenant.workload.kubectl(["get", "jobs,configmaps", "-n", deployment.home, "-o", "name"])).toBe(
    "configmap/kept\n",
  );
});

it("keeps a Secret that becomes a hook, through the upgrade and the uninstall", async () => {
  const version = (annotations) =>
    chart({
      all: [
        configMap("a"),
        { ...secret("login", { password: "p" }), metadata: { name: "login", annotations } },
      ],
    });
  const deployment = await inOwnNamespace(version({}));
  await deployment.ready();
  const { uid } = (await deployment.live(secret("login", {}))).metadata;
  await deployment.ready(await deployment.ship(version({ "helm.sh/hook": "pre-install,pre-upgrade" })));
  await deployment.delete();
  await deployment.gone();
  expect((await deployment.live(secret("login", {}))).metadata.uid).toBe(uid);
});

it("upgrades an install whose last hook is still running, and owes it that hook", async () => {
  const on = (events) => ({ annotations: { "helm.sh/hook": events } });
  const version = (value) =>
    chart({
      all: [
        configMap("a", { value }),
        configMap("installing", { value }, on("pre-install")),
        configMap("upgrading", { value }, on("pre-upgrade")),
        job("last", {}, on("post-install")),
      ],
    });
  const deployment = await inOwnNamespace(version("1"));
  const valueOf = async (name) => (await deployment.live(configMap(name)))?.data.value;
  await deployment.reason("Progressing", "post-install hook");
  const { uid } = (await deployment.live(job("last"))).metadata;
  await deployment.ship(version("2"));
  await until("the upgrade", async () => (await valueOf("a")) === "2");
  await deployment.reason("Progressing", "post-install hook");
  expect([
    await valueOf("installing"),
    await valueOf("upgrading"),
    (await deployment.live(job("last"))).metadata.uid,
  ]).toEqual(["1", "2", uid]);
});

it("tells upgrade hooks that it is an upgrade, and prunes nothing that the chart makes only on install", async () => {
  const hook = (name, events) =>
    showing(name, { isUpgrade: ".Release.IsUpgrade" }).replace(
      "}\n",
      `, annotations: {helm.sh/hook: "${events}"}}\n`,
    );
  const version = (value) =>
    chart({
      all: [configMap("a", { value })],
      both: hook("both", "pre-install,pre-upgrade"),
      migrate: `{{ if .Release.IsUpgrade }}\n${hook("migrate", "post-install,post-upgrade")}{{ end }}`,
      seed: `{{ if .Release.IsInstall }}\n${showing("seed", { isUpgrade: ".Release.IsUpgrade" })}{{ end }}`,
    });
  const deployment = await inOwnNamespace(version("1"));
  const told = () =>
    Promise.all(
      ["both", "migrate", "seed"].map(
        async (name) => (await deployment.live(configMap(name)))?.data.isUpgrade,
      ),
    );
  await deployment.ready();
  await deployment.reconcile();
  expect(await told()).toEqual(["false", undefined, "false"]);
  await deployment.ready(await deployment.ship(version("2")));
  expect(await told()).toEqual(["true", "true", "false"]);
});

it("gives upgrade hooks the application's made-up values, and rotates none", async () => {
  const all = `{{- $password := randAlphaNum 20 }}
{{- range $name, $events := dict "app" "" "late" (ternary "pre-upgrade" "" .Release.IsUpgrade) "each" (ternary "pre-upgrade" "pre-install" .Release.IsUpgrade) "both" "pre-install,pre-upgrade" (ternary "migrate" "seed" .Release.IsUpgrade) "post-upgrade" }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  annotations: { {{ with $events }}helm.sh/hook: "{{ . }}"{{ end }} }
stringData: {password: "{{ $password }}", isUpgrade: "{{ $.Release.IsUpgrade }}"}
{{- end }}`;
  const version = (value) => chart({ all, settings: [configMap("a", { value })] });
  const deployment = await inOwnNamespace(version("1"));
  const read = (field, ...names) =>
    Promise.all(names.map(async (name) => atob((await deployment.live(secret(name, {}))).data[field])));
  await deployment.ready("Secret.*late is a hook only on an upgrade");
  const [password] = await read("password", "app");
  await deployment.reconcile();
  await deployment.ready(await deployment.ship(version("2")));
  const names = ["app", "late", "each", "both", "migrate"];
  expect(await read("password", ...names)).toEqual(names.map(() => password));
  expect(await read("isUpgrade", ...names)).toEqual(["false", "false", "true", "true", "true"]);
  expect(await deployment.live(secret("seed", {}))).toBeUndefined();
});

it("refuses a chart whose upgrade-only hook does not render, with Helm's words", async () => {
  const migrate = `{{ if .Release.IsUpgrade }}{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "{{ required "set db" .Values.db }}", "annotations": {"helm.sh/hook": "pre-upgrade"}}}{{ end }}`;
  const deployment = await inOwnNamespace(chart({ all: [configMap("a")], migrate }));
  await deployment.reason("InvalidManifest", /templates.migrate.yaml.*set db/);
});

it("makes a given password's hash again when that changes, and keeps a made-up one's, in a chart that refuses --is-upgrade", async () => {
  const all = `{{- $own := randAlphaNum 20 }}{{ if .Release.IsUpgrade }}{{ fail "give the password on pre-upgrade" }}{{ end }}
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {own: {{ $own }}, ownHash: {{ htpasswd "a" $own }}, givenHash: {{ htpasswd "b" .Values.password }}}`;
  const deployment = await inOwnNamespace(chart({ all }), { helm: { values: { password: "first" } } });
  await deployment.ready("does not render as an upgrade");
  const before = (await deployment.live(secret("login", {}))).data;
  await deployment.patch({ spec: { helm: { values: { password: "second" } } } });
  await deployment.ready();
  const { givenHash, ...kept } = (await deployment.live(secret("login", {}))).data;
  expect(before).toMatchObject(kept);
  expect(compareSync("second", atob(givenHash).slice(2))).toBe(true);
});

it("applies nothing while a pre-hook's kind is not served", async () => {
  const hook = {
    apiVersion: "absent.example/v1",
    kind: "Check",
    metadata: { name: "a", annotations: { "helm.sh/hook": "pre-install" } },
  };
  const deployment = await inOwnNamespace(chart({ all: [configMap("a"), hook] }));
  await deployment.reason("KindNotServed");
  expect(await deployment.live(configMap("a"))).toBeUndefined();
});

describe("a chart that makes up passwords and certificates", () => {
  const version = (level, extra = "") =>
    chart({
      all: `{{- $password := randAlphaNum 20 }}{{ $ca := genCA "ca" 30 }}
{{- $config := printf "%slevel: ${level}\\nurl: postgres://app:%s@db/${level}\\n" "${extra}" $password }}
apiVersion: v1
kind: Secret
metadata: {name: login}
data: {password: {{ $password | b64enc }}, ca: {{ $ca.Cert | b64enc }}, bytes: {{ randBytes 24 | quote }}, config: {{ $config | b64enc }}}
stringData: {odd: {{ randAscii 30 | quote }}${extra && ", again: {{ $password }}"}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {a: b}}
  template:
    metadata: {labels: {a: b}, annotations: {checksum/config: {{ $config | sha256sum | quote }}}}
    spec: {containers: [{name: app, image: "app:1"}]}`,
    });
  const stateOf = async (name) => ({
    ...Object.fromEntries(
      Object.entries((await tenant.workload.get("v1", "Secret", "login", name)).data).map(([key, value]) => [
        key,
        atob(value),
      ]),
    ),
    pods: (await tenant.workload.get("apps/v1", "DaemonSet", "agent", name)).spec.template,
  });

  it("gives each target its own, keeps them through a restart, a deletion by hand and an upgrade, and still ships what is around them", async () => {
    const homes = [await tenant.workloadNamespace(), await tenant.workloadNamespace()];
    const deployment = await tenant.addOn(version("info"), { defaultNamespace: homes[0] });
    await deployment.ready();
    await (
      await tenant.deployment(uniqueName("second"), {
        bundleRef: { name: deployment.name },
        defaultNamespace: homes[1],
      })
    ).ready();
    const [first, other] = await Promise.all(homes.map(stateOf));
    for (const key of ["password", "ca", "bytes", "odd"]) expect(first[key]).not.toBe(other[key]);
    expect(first.config).toBe(`level: info\nurl: postgres://app:${first.password}@db/info\n`);

    const before = await tenant.writesTo(homes[0], deployment.name);
    await tenant.controller.daemon.stop();
    await tenant.startController();
    await deployment.reconcile();
    expect(await tenant.writesTo(homes[0], deployment.name)).toEqual(before);
    await tenant.workload.kubectl(["delete", "secret", "login", "-n", homes[0], "--wait=false"]);
    await deployment.event("DriftRepaired");
    expect(await stateOf(homes[0])).toEqual(first);

    await deployment.ready(await deployment.ship(version("debug", "new: line\\n")));
    const { config, again, pods, ...kept } = await stateOf(homes[0]);
    expect([config, again]).toEqual([
      `new: line\nlevel: debug\nurl: postgres://app:${first.password}@db/debug\n`,
      first.password,
    ]);
    expect(first).toMatchObject(kept);
    expect(pods).not.toEqual(first.pods);
  });

  it("is adopted from helm install with the same values and pods, and without its install hooks", async () => {
    const name = await tenant.workloadNamespace();
    await helm(bed, [
      "install",
      "agent",
      bed.files(version("info")),
      "-n",
      name,
      "--kubeconfig",
      tenant.workload.kubeconfigPath,
    ]);
    const before = await stateOf(name);
    const files = {
      ...version("info"),
      "templates/hook.yaml": [job("never", {}, { annotations: { "helm.sh/hook": "pre-install" } })],
    };
    await (await tenant.addOn(files, { defaultNamespace: name, helm: { releaseName: "agent" } })).ready();
    expect(await stateOf(name)).toEqual(before);
  });

  it("keeps them under bundle apply too", async () => {
    const name = await tenant.workloadNamespace();
    const args = [
      "apply",
      bed.files(version("info")),
      "--name",
      "agent",
      "-n",
      name,
      "--kubeconfig",
      tenant.workload.kubeconfigPath,
    ];
    await bed.json(args);
    expect(await bed.bundle([...args, "--dry-run"])).toMatchObject({ code: 0, stdout: "" });
  });
});

it("applies an overlay of a kustomization", async () => {
  const files = {
    "base/kustomization.yaml": "configMapGenerator: [{name: a, files: [run.sh]}]",
    "base/run.sh": "true",
    "prod/kustomization.yaml": "resources: [../base]\nnamePrefix: prod-",
  };
  const deployment = await inOwnNamespace(files, { path: "prod" });
  await deployment.ready();
  expect(await tenant.workload.kubectl(["get", "configmaps", "-n", deployment.home, "-o", "name"])).toMatch(
    /^configmap.prod-a-\w+\n$/,
  );
});
