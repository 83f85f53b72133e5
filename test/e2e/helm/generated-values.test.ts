import { compareSync } from "bcryptjs";
import { describe, expect, it } from "vitest";
import { chart, helm } from "../../support/charts.ts";
import { useBed } from "../../support/files.ts";
import { configMap, job, secret } from "../../support/objects.ts";
import { uniqueName, useTenant } from "../../support/tenant.ts";

const bed = useBed();
const tenant = useTenant(bed);

it("gives upgrade hooks the application's generated values, and rotates none", async () => {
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
  const deployment = await tenant.addOnInOwnNamespace(version("1"));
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

it("makes a given password's hash again when that changes, and keeps a generated one's, in a chart that refuses --is-upgrade", async () => {
  const all = `{{- $own := randAlphaNum 20 }}{{ if .Release.IsUpgrade }}{{ fail "give the password on pre-upgrade" }}{{ end }}
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {own: {{ $own }}, ownHash: {{ htpasswd "a" $own }}, givenHash: {{ htpasswd "b" .Values.password }}}`;
  const deployment = await tenant.addOnInOwnNamespace(chart({ all }), {
    helm: { values: { password: "first" } },
  });
  await deployment.ready("does not render as an upgrade");
  const before = (await deployment.live(secret("login", {}))).data;
  await deployment.patch({ spec: { helm: { values: { password: "second" } } } });
  await deployment.ready();
  const { givenHash, ...kept } = (await deployment.live(secret("login", {}))).data;
  expect(before).toMatchObject(kept);
  expect(compareSync("second", atob(givenHash).slice(2))).toBe(true);
});

describe("a chart that generates passwords and certificates", () => {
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
