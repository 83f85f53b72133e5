import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { resultFromFlux } from "../../../controller/deployment/provisioners/flux/status.ts";
import { output } from "../../bed/processes.ts";
import { program, ROOT } from "../../bed/programs.ts";
import { until } from "../../bed/until.ts";
import { chart, helmPush } from "../../support/charts.ts";
import { useBed } from "../../support/files.ts";
import { addOn, Fleet } from "../../support/fleet.ts";
import { configMap, inNamespace, secret } from "../../support/objects.ts";
import { Handle } from "../../support/tenant.ts";

const bed = useBed();

const fleet = new Fleet(bed);
const [KUSTOMIZATION, HELM_RELEASE, EXTERNAL_ARTIFACT] = [
  ["kustomize.toolkit.fluxcd.io/v1", "Kustomization"],
  ["helm.toolkit.fluxcd.io/v2", "HelmRelease"],
  ["source.toolkit.fluxcd.io/v1", "ExternalArtifact"],
].map(([apiVersion, kind]) => ({ apiVersion, kind, plural: `${kind.toLowerCase()}s`, namespaced: true }));
const PLAIN = { defaultNamespace: undefined, inventoryNamespace: undefined };

beforeAll(async () => {
  await fleet.start();
  const exported = await output(await program("flux"), ["install", "--export"], { env: bed.env });
  const definitions = exported
    .split("\n---\n")
    .filter((text) => /^kind: CustomResourceDefinition/m.test(text));
  await fleet.management.kubectl(["apply", "--server-side", "-f", "-"], definitions.join("\n---\n"));
  await fleet.management.kubectl(["wait", "--for=condition=Established", "crd", "--all"]);
});

/** Plays Flux's controller for the object of a deployment. */
function fluxObject(type, { name }) {
  const handle = new Handle(fleet, type, name);
  const present = () => until(`the ${type.kind}`, () => handle.get());
  const report = async (status, reason, message = reason) => {
    const observedGeneration = (await present()).metadata.generation;
    const attempt =
      type === HELM_RELEASE
        ? { lastAttemptedGeneration: observedGeneration }
        : { lastAttemptedRevision: (await source()).status.artifact.revision };
    await handle.setStatus({
      observedGeneration,
      ...attempt,
      conditions: [
        {
          type: "Ready",
          status,
          reason,
          message,
          observedGeneration,
          lastTransitionTime: new Date().toISOString(),
        },
      ],
    });
  };
  const source = async () => {
    const { spec } = await present();
    return new Handle(fleet, EXTERNAL_ARTIFACT, (spec.sourceRef ?? spec.chartRef).name).get();
  };
  return Object.assign(handle, { present, report, source });
}

describe("provisioner: flux", () => {
  it("believes a verdict only for what Flux has worked on", () => {
    const stamped = (status, reason, more) => ({
      kind: "Kustomization",
      metadata: { name: "a", generation: 2 },
      status: { ...more, conditions: [{ type: "Ready", status, reason, observedGeneration: 2 }] },
    });
    expect([
      resultFromFlux(stamped("True", "ReconciliationSucceeded", { observedGeneration: 1 }), "new").kind,
      resultFromFlux(stamped("True", "ReconciliationSucceeded", { observedGeneration: 2 }), "new").kind,
      resultFromFlux(stamped("False", "HealthCheckFailed", { lastAttemptedRevision: "old" }), "new").reason,
      resultFromFlux(stamped("False", "HealthCheckFailed", { lastAttemptedRevision: "new" }), "new").reason,
    ]).toEqual(["waiting", "ready", "Progressing", "HealthCheckFailed"]);
  });

  it("refuses what Flux would skip or garble", async () => {
    const files = { "a.json": JSON.stringify(configMap("a", { pem: "${PEM}" })) };
    const set = await fleet.set(files, {
      template: { ...PLAIN, provisioner: "flux", variables: [{ name: "PEM", value: "a\nb" }] },
    });
    await set
      .of(await fleet.cluster(set.labels))
      .reason("InvalidSpec", "a.json, because.*line breaks in the variable PEM");
  });

  it("keeps a Kustomization on the pinned revision for each cluster, and rolls out by what Flux reports", async () => {
    await fleet.put(secret("cloud", { TOKEN: "very-private" }));
    const content = (image) => ({
      Bundlefile: "variables: {POD_CIDR: {}}",
      "a.yaml": addOn(image, { pods: "${POD_CIDR}", token: "${TOKEN}" }),
    });
    const set = await fleet.set(content("app:1"), {
      template: { ...PLAIN, provisioner: "flux", variablesFrom: [{ secretRef: { name: "cloud" } }] },
      rollout: { rollback: true },
    });
    const clusters = [
      await fleet.cluster(set.labels, { name: "flux-a" }),
      await fleet.cluster(set.labels, { name: "flux-b" }),
    ];
    const objects = clusters.map((cluster) => fluxObject(KUSTOMIZATION, set.of(cluster)));
    expect((await objects[0].present()).spec).toMatchObject({
      kubeConfig: { secretRef: { name: "flux-a-kubeconfig" } },
      path: "./",
      prune: true,
      wait: true,
      deletionPolicy: "Orphan",
      postBuild: {
        substitute: { POD_CIDR: "10.1.0.0/16" },
        substituteFrom: [{ kind: "Secret", name: "cloud" }],
      },
    });
    expect(JSON.stringify(await objects[0].get())).not.toContain("very-private");
    for (const object of objects) await object.report("True", "ReconciliationSucceeded");
    await set.ready("2 clusters");
    const revisions = () =>
      Promise.all(objects.map(async (object) => (await object.source()).status.artifact.revision));
    const [first] = await revisions();
    expect(await fleet.writesTo("flux-a", set.name)).toEqual([]);

    await set.ship(content("app:2"));
    await set.of(clusters[0]).reason("Progressing", "waiting for Flux");
    const [second, held] = await revisions();
    expect([second === first, held]).toEqual([false, first]);
    expect((await fetch((await objects[1].source()).status.artifact.url)).status).toBe(200);
    await objects[0].report("False", "HealthCheckFailed", "timeout waiting for the DaemonSet");
    await set.reason("RolloutFailed", "timeout waiting for the DaemonSet");
    await until("the rollback", async () => (await revisions())[0] === first);

    await clusters[1].pause(true);
    await objects[1].until("the pause", ({ spec }) => spec.suspend);
    await clusters[1].pause(false);
    await objects[1].until("the pause to end", ({ spec }) => !spec.suspend);

    for (const object of objects)
      await object.patch({ metadata: { finalizers: ["finalizers.fluxcd.io/test"] } });
    await clusters[1].delete();
    await set.delete();
    const going = await Promise.all(
      objects.map((object) => object.until("its deletion", ({ metadata }) => metadata.deletionTimestamp)),
    );
    expect(going.map(({ spec }) => [spec.deletionPolicy, spec.suspend ?? false])).toEqual([
      ["WaitForTermination", false],
      ["Orphan", true],
    ]);
    await set.of(clusters[0]).reason("Progressing", "waiting for Flux to uninstall");
    for (const object of objects) await object.patch({ metadata: { finalizers: null } });
    await set.gone();
    expect(
      await fleet.management.kubectl([
        "get",
        "externalartifacts",
        "-n",
        fleet.namespace,
        "-l",
        "kubebundle.dev/deployment",
        "-o",
        "name",
      ]),
    ).toBe("");
  });

  it("fails a rollout for a refused object, although Flux reports Unknown before each retry", async () => {
    const set = await fleet.set(addOn("app:1"), {
      template: { ...PLAIN, provisioner: "flux", timeout: "1s" },
    });
    const deployment = set.of(await fleet.cluster(set.labels));
    const object = fluxObject(KUSTOMIZATION, deployment);
    await object.report("True", "ReconciliationSucceeded");
    await set.ready("1 cluster");
    await set.ship(addOn("app:2"));
    await deployment.reason("Progressing", "waiting for Flux");
    await object.report("False", "ReconciliationFailed", "dry-run failed (Invalid)");
    await deployment.reason("ProvisionerFailed");
    await object.report("Unknown", "Progressing", "Reconciliation in progress");
    await deployment.reconcile();
    await set.reason("RolloutFailed", "dry-run failed");
  });

  it("ends a soak by the workloads in Flux's inventory, and not by Flux's last Ready", async () => {
    const stages = [{ name: "all", clusterSelector: {}, soak: "1h" }];
    const set = await fleet.set(addOn("app:1"), {
      template: { ...PLAIN, provisioner: "flux" },
      rollout: { stages },
    });
    const cluster = await fleet.cluster(set.labels);
    const object = fluxObject(KUSTOMIZATION, set.of(cluster));
    await object.report("True", "ReconciliationSucceeded");
    await set.ready("1 cluster");
    await set.ship(addOn("app:2"));
    await set.of(cluster).reason("Progressing", "waiting for Flux");
    await object.report("True", "ReconciliationSucceeded");
    await set.reason("Progressing", "restarts could not be checked");

    await object.setStatus({
      inventory: { entries: [{ id: `${cluster.name}_agent_apps_DaemonSet`, v: "v1" }] },
    });
    await set.patch({ spec: { rollout: { stages: [{ ...stages[0], soak: "100ms" }] } } });
    await set.reason("Progressing", "waiting for a last health check");
    await set.of(cluster).reconcile();
    expect((await set.of(cluster).get()).status.soak.checkedUntil).toBeUndefined();
    const agent = await fleet.workload.apply(inNamespace(cluster.name, addOn("app:2"))[1]);
    await set.ready("1 cluster");

    await fleet.setStatus(agent, { numberReady: 1 });
    await object.report("False", "HealthCheckFailed", "timeout");
    await set.of(cluster).reason("HealthCheckFailed", "timeout; DaemonSet .* .1 of 2 pods are ready");
  });

  it("keeps a HelmRelease for a chart, with a Secret's values in a Secret, and never lends Flux's own rights", async () => {
    await helmPush(bed, chart({ a: [configMap("a")] }), fleet.url("charts"));
    await fleet.bundle("agent", { url: fleet.url("charts/agent"), ref: { tag: "1.0.0" } });
    const deployment = await fleet.deployment("agent", {
      provisioner: "flux",
      target: { local: {} },
      defaultNamespace: "apps",
      helm: { values: { a: { b: "${B}" } } },
      variables: [{ name: "B", value: 3 }],
    });
    const release = fluxObject(HELM_RELEASE, deployment);
    expect((await release.present()).spec).toMatchObject({
      releaseName: "agent",
      targetNamespace: "apps",
      serviceAccountName: "default",
      values: { a: { b: 3 } },
    });
    await release.report("True", "InstallSucceeded");
    expect((await deployment.ready()).status.appliedVersion).toBe("1.0.0");
    const { generation } = (await release.get()).metadata;
    await deployment.reconcile();
    expect((await release.get()).metadata.generation).toBe(generation);

    await fleet.put(secret("values", { "values.yaml": "a: {c: very-private}" }));
    await deployment.patch({ spec: { helm: { valuesFrom: [{ secretRef: { name: "values" } }] } } });
    const { spec } = await release.until("the Secret", (object) => object.spec.valuesFrom);
    expect([
      spec.values,
      atob(
        (await fleet.management.get("v1", "Secret", spec.valuesFrom[0].name, fleet.namespace)).data[
          "values.yaml"
        ],
      ),
    ]).toEqual([undefined, "a:\n  c: very-private\n  b: 3\n"]);
  });

  it.each([
    [
      { imageMirrors: [{ from: "a.example", to: "b.example" }], mode: "InstallOnce" },
      "spec.imageMirrors; spec.mode InstallOnce",
    ],
    [{ defaultNamespace: "apps" }, "spec.defaultNamespace"],
    [{ driftDetection: "Watch" }, "spec.driftDetection Watch"],
    [{ variables: [{ name: "A", value: "1" }] }, "the placeholder at objects.yaml"],
  ])("refuses %j", async (spec, words) => {
    const deployment = await fleet.addOn([configMap("a", { a: "${A}", script: "echo ${HOME}" })], {
      provisioner: "flux",
      ...spec,
    });
    await deployment.reason("InvalidSpec", `Flux cannot honour ${words}`);
    expect(await fluxObject(KUSTOMIZATION, deployment).get()).toBeUndefined();
  });
});

it("leaves any other provisioner to its controller, such as the example that runs kubectl", async () => {
  const cluster = await fleet.cluster({});
  const content = (image) => inNamespace(cluster.name, addOn(image));
  const set = await fleet.set(content("app:1"), {
    template: { ...PLAIN, provisioner: "kubectl", prune: "Never", deletionPolicy: "Orphan" },
  });
  await cluster.label(set.labels);
  const { metadata, status } = await set
    .of(cluster)
    .until("an artifact", (resource) => resource.status.artifact);
  expect([metadata.finalizers, status.conditions, await cluster.image()]).toEqual([
    undefined,
    undefined,
    undefined,
  ]);

  const config = JSON.parse(fleet.management.kubeconfig);
  config.contexts[0].context.namespace = fleet.namespace;
  const env = {
    KUBECONFIG: join(bed.files({ config: JSON.stringify(config) }), "config"),
    KUBECACHEDIR: bed.folder(),
    PATH: join(await program("kubectl"), ".."),
  };
  bed.daemon(process.execPath, ["--import", "tsx", "examples/kubectl-provisioner.ts"], { cwd: ROOT, env });
  await set.ready("1 cluster");
  await set.ship(content("app:2"));
  await set.ready("1 cluster");
  expect(await cluster.image()).toBe("app:2");
  await set.patch({ spec: { template: { spec: { prune: "AfterHealthy" } } } });
  await set.reason("RolloutFailed", "kubectl cannot honour spec.prune; set it to Never");
});

describe("migrate", () => {
  const migrate = async (kind, resources, ...args) => {
    const { code, stdout, stderr } = await bed.bundle([
      "migrate",
      kind,
      "-f",
      `${bed.files({ "a.yaml": resources })}/a.yaml`,
      "-o",
      "json",
      ...args,
    ]);
    await fleet.management.kubectl(["apply", "--dry-run=server", "-n", fleet.namespace, "-f", "-"], stdout);
    return { code, stderr, items: JSON.parse(stdout).items };
  };
  const proxy = (name, spec) => ({
    apiVersion: "addons.cluster.x-k8s.io/v1alpha1",
    kind: "HelmChartProxy",
    metadata: { name },
    spec: {
      clusterSelector: { matchLabels: { a: "b" } },
      repoURL: "oci://registry.example/charts",
      chartName: "agent",
      releaseName: "agent",
      ...spec,
    },
  });

  it("helmchartproxy translates fields and simple templates, and suspends what it cannot", async () => {
    const valuesTemplate =
      "name: {{ .Cluster.metadata.name }}\npool: {{ index .Cluster.spec.clusterNetwork.pods.cidrBlocks 0 }}\nsize: {{ .ControlPlane.spec.replicas }}\nid: {{ .InfraCluster.spec.id | quote }}";
    const { code, stderr, items } = await migrate("helmchartproxy", [
      proxy("simple", {
        version: "1.2.3",
        namespace: "apps",
        valuesTemplate,
        options: { atomic: true, wait: true },
      }),
      proxy("looping", {
        valuesTemplate: "pools:{{ range .Cluster.spec.clusterNetwork.pods.cidrBlocks }}\n- {{ . }}{{ end }}",
      }),
      proxy("classic", { repoURL: "https://charts.example" }),
    ]);
    expect(items.map(({ spec }) => spec)).toMatchObject([
      { url: "oci://registry.example/charts/agent", ref: { semver: "1.2.3" } },
      {
        onUnselect: "Delete",
        template: {
          spec: {
            defaultNamespace: "apps",
            helm: {
              releaseName: "agent",
              values: { name: "${CLUSTER_NAME}", pool: "${POD_CIDR}", size: "${CONTROLPLANE_SPEC_REPLICAS}" },
            },
            variables: [
              { expression: "controlPlane.spec.replicas" },
              { expression: "string(infrastructure.spec.id)" },
            ],
          },
        },
      },
      {},
      { suspend: true },
    ]);
    expect([code, stderr]).toEqual([
      1,
      expect.stringMatching(
        /simple: options.atomic is not.*looping: valuesTemplate is not translated .{{ range.*classic: the HelmChartProxy is not converted/s,
      ),
    ]);
  });

  it("ocirepository reads Flux's own resources, and leaves out one whose verification would be lost", async () => {
    const repository = (name, more) => ({
      apiVersion: "source.toolkit.fluxcd.io/v1",
      kind: "OCIRepository",
      metadata: { name },
      spec: { url: fleet.url("x"), interval: "1m", ref: { semver: "1.x" }, ...more },
    });
    await fleet.put(repository("signed", { verify: { provider: "cosign", secretRef: { name: "keys" } } }));
    await fleet.put(repository("notary", { verify: { provider: "notation", secretRef: { name: "keys" } } }));
    const { code, stdout, stderr } = await bed.bundle(["migrate", "ocirepository", ...fleet.clusterFlags]);
    expect([code, stderr]).toEqual([
      1,
      expect.stringContaining("notary: the OCIRepository is not converted"),
    ]);
    expect(await fleet.management.kubectl(["apply", "--dry-run=server", "-f", "-"], stdout)).toBe(
      "bundle.kubebundle.dev/signed created (server dry run)\n",
    );
    expect(stdout).toContain("name: keys");
  });
});
