import { expect, it } from "vitest";
import { until } from "../../bed/until.ts";
import { chart, showing } from "../../support/charts.ts";
import { useBed } from "../../support/files.ts";
import { configMap, job, secret } from "../../support/objects.ts";
import { useTenant } from "../../support/tenant.ts";

const bed = useBed();
const tenant = useTenant(bed);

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
  const deployment = await tenant.addOnInOwnNamespace(version("1"));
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
  const deployment = await tenant.addOnInOwnNamespace(version({}));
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
  const deployment = await tenant.addOnInOwnNamespace(version("1"));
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
  const deployment = await tenant.addOnInOwnNamespace(version("1"));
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

it("refuses a chart whose upgrade-only hook does not render, with Helm's words", async () => {
  const migrate = `{{ if .Release.IsUpgrade }}{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "{{ required "set db" .Values.db }}", "annotations": {"helm.sh/hook": "pre-upgrade"}}}{{ end }}`;
  const deployment = await tenant.addOnInOwnNamespace(chart({ all: [configMap("a")], migrate }));
  await deployment.reason("InvalidManifest", /templates.migrate.yaml.*set db/);
});

it("applies nothing while a pre-hook's kind is not served", async () => {
  const hook = {
    apiVersion: "absent.example/v1",
    kind: "Check",
    metadata: { name: "a", annotations: { "helm.sh/hook": "pre-install" } },
  };
  const deployment = await tenant.addOnInOwnNamespace(chart({ all: [configMap("a"), hook] }));
  await deployment.reason("KindNotServed");
  expect(await deployment.live(configMap("a"))).toBeUndefined();
});
