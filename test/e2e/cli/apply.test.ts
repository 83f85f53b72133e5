import { describe, expect, it } from "vitest";
import { NEVER_READY } from "../../bed/nodes.ts";
import { until } from "../../bed/until.ts";
import { useBed } from "../../support/files.ts";
import {
  configMap,
  inNamespace,
  namespace,
  secret,
  widget,
  widgetCrd,
  workload,
} from "../../support/objects.ts";
import { uniqueName, useTenant } from "../../support/tenant.ts";

const bed = useBed();
const tenant = useTenant(bed);

const run = (...args) => bed.bundle([...args, "--kubeconfig", tenant.workload.kubeconfigPath]);
const folder = (objects) => bed.files({ "objects.yaml": objects });

it("applies, previews, upgrades and deletes with no controller", async () => {
  const name = uniqueName("apps");
  const group = `${name}.example`;
  const version = (image, password, extra) => [
    widgetCrd(group),
    widget(group, "w"),
    workload("DaemonSet", "agent", { image }),
    secret("login", { password }),
    configMap(extra),
  ];
  const own = ["--name", "agent", "-n", name];
  const first = folder(version("app:1", "first-secret", "old"));
  const second = folder(version("app:2", "second-secret", "new"));
  expect(await run("apply", first, ...own, "--dry-run")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining(`+ Widget ${name}/w`),
  });
  expect(await run("apply", first, ...own, "--create-namespace")).toMatchObject({
    code: 0,
    stdout: "agent: 5 objects applied and healthy\n",
    stderr: expect.stringContaining(`created DaemonSet ${name}/agent`),
  });
  expect(await run("apply", first, ...own, "--dry-run")).toMatchObject({ code: 0, stdout: "" });

  const [, , agent, , old] = inNamespace(name, version("", "", "old"));
  expect(await run("apply", second, ...own, "--dry-run")).toMatchObject({
    code: 1,
    stdout: [
      `~ DaemonSet ${name}/agent`,
      '    spec.template.spec.containers[name=app].image: "app:1" -> "app:2"',
      `~ Secret ${name}/login`,
      '    data.password: "***" -> "***"',
      `+ ConfigMap ${name}/new`,
      `- ConfigMap ${name}/old`,
      "",
    ].join("\n"),
  });
  expect([(await tenant.live(agent)).metadata.generation, await tenant.exist([old])]).toEqual([1, [true]]);
  const { changes } = JSON.parse((await run("apply", second, ...own, "-o", "json")).stdout);
  expect(changes.map((change) => `${change.action} ${change.name}`).sort()).toEqual([
    "created new",
    "deleted old",
    "updated agent",
    "updated login",
  ]);

  expect(await run("apply", folder([configMap("other")]), ...own)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("add --approve"),
  });
  expect((await run("delete", ...own)).code).toBe(0);
  expect(await tenant.exist([agent, widgetCrd(group)])).toEqual([false, true]);
  expect(await run("delete", ...own)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("nothing is installed"),
  });
});

it("previews an adoption, with the fields that it would remove", async () => {
  const name = await tenant.workloadNamespace();
  await tenant.workload.kubectl([
    "create",
    "configmap",
    "settings",
    "-n",
    name,
    "--from-literal=a=1",
    "--from-literal=b=2",
  ]);
  expect(
    await run("apply", folder([configMap("settings", { a: "1" })]), "--name", "x", "-n", name, "--dry-run"),
  ).toMatchObject({
    code: 1,
    stdout: `~ ConfigMap ${name}/settings\n    adopted\n    data.b: removed, or back to its default\n`,
  });
});

it("fails on a wait without progress, unless told not to wait", async () => {
  const own = [
    folder([workload("DaemonSet", "agent", { image: NEVER_READY })]),
    "--name",
    "stuck",
    "-n",
    await tenant.workloadNamespace(),
  ];
  expect(await run("apply", ...own, "--no-wait")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("not waiting for DaemonSet"),
  });
  expect(await run("apply", ...own, "--timeout", "300ms")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("no progress for 300ms"),
  });
});

describe("apply -f", () => {
  const resource = (kind, name, spec) => ({
    apiVersion: "kubebundle.dev/v1alpha1",
    kind,
    metadata: { name, namespace: tenant.namespace },
    spec,
  });
  const pair = (name, spec) => [
    resource("Bundle", name, { url: tenant.url(name), ref: { tag: "stable" } }),
    resource("BundleDeployment", name, {
      bundleRef: { name },
      target: { kubeConfig: { secretRef: { name: "workload" } } },
      ...spec,
    }),
  ];
  const file = (documents) => `${folder(documents)}/objects.yaml`;

  it("bootstraps in dependency order, and a controller takes over with no write", async () => {
    const name = uniqueName("apps");
    await tenant.push("cni", [namespace(name), workload("DaemonSet", "cni", { namespace: name })]);
    await tenant.push("csi", [configMap("csi", { site: "${SITE}" }, { namespace: name })]);
    const documents = [
      ...pair("csi", { dependsOn: [{ name: "cni" }], variablesFrom: [{ configMapRef: { name: "site" } }] }),
      ...pair("cni"),
      configMap("site", { SITE: "edge" }, { namespace: tenant.namespace }),
    ];
    const { code, stdout, stderr } = await run("apply", "-f", file(documents));
    expect([code, stdout], stderr).toEqual([
      0,
      expect.stringMatching(/^csi: stable@sha256:\w+\ncni: stable@/),
    ]);
    expect((await tenant.workload.get("v1", "ConfigMap", "csi", name)).data).toEqual({ site: "edge" });
    expect(await run("delete", "--name", "cni", "-n", tenant.namespace)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("belongs to the BundleDeployment cni"),
    });

    for (const document of documents) await tenant.put(document);
    await tenant.management.kubectl([
      "wait",
      "--for=condition=Ready",
      "bundledeployments",
      "--all",
      "--timeout=90s",
      "-n",
      tenant.namespace,
    ]);
    expect(await tenant.writesTo(name, tenant.namespace)).toEqual([]);

    await tenant.put(configMap("site", { SITE: "changed" }));
    await until("the controller's change", async () => (await tenant.inventory("csi")).controlled);
    expect(await run("apply", "-f", file(documents))).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("a controller has taken over"),
    });
  });

  it.each([
    ["a Bundle that the file lacks", () => pair("x").slice(1), "the file lacks the Bundle x"],
    ["a tag that does not exist", () => pair("never-pushed"), "Bundle .*never-pushed is not Ready"],
    [
      "two clusters and no kubeconfig",
      () => [...pair("x"), ...pair("y", { target: { kubeConfig: { secretRef: { name: "other" } } } })],
      "lacks the kubeconfig Secret workload, other",
    ],
  ])("ends at once on %s", async (_what, documents, words) => {
    expect(await run("apply", "-f", file(documents()))).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(words),
    });
  });

  it("refuses flags that it would ignore", async () => {
    expect(await run("apply", "-f", file(pair("x")), "--dry-run")).toMatchObject({
      code: 2,
      stderr: "error: --dry-run cannot be used with -f\n",
    });
  });
});
