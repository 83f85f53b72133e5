import { expect, it } from "vitest";
import { until } from "../../bed/until.ts";
import { chart, helmPush, showing } from "../../support/charts.ts";
import { useBed } from "../../support/files.ts";
import { Fleet } from "../../support/fleet.ts";
import { configMap, secret, widgetCrd } from "../../support/objects.ts";
import { useTenant } from "../../support/tenant.ts";

const bed = useBed();
const tenant = useTenant(bed);

it("brings one chart to two Kubernetes versions, each with its own name; upgrades, repairs, renders again for a new version, and uninstalls", async () => {
  const [fleet, old] = await Promise.all([
    new Fleet(bed).startShared(),
    bed.startCluster({ nodes: true, binary: "kube-apiserver-1.33" }),
  ]);
  const recent = fleet.workload;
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
  const deployment = await tenant.addOnInOwnNamespace(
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

it("applies an overlay of a kustomization", async () => {
  const files = {
    "base/kustomization.yaml": "configMapGenerator: [{name: a, files: [run.sh]}]",
    "base/run.sh": "true",
    "prod/kustomization.yaml": "resources: [../base]\nnamePrefix: prod-",
  };
  const deployment = await tenant.addOnInOwnNamespace(files, { path: "prod" });
  await deployment.ready();
  expect(await tenant.workload.kubectl(["get", "configmaps", "-n", deployment.home, "-o", "name"])).toMatch(
    /^configmap.prod-a-\w+\n$/,
  );
});
