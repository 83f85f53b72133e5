import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { ROOT } from "../../bed/programs.ts";
import { corpusFile, readFiles, useBed } from "../../support/files.ts";
import { addOn, installCrd, useFleet } from "../../support/fleet.ts";
import { configMap, secret } from "../../support/objects.ts";

const bed = useBed();
const fleet = useFleet(bed);

const run = (...args) => bed.bundle([...args, ...fleet.clusterFlags]);

it("plans a candidate and a changed set, groups equal diffs, masks secrets, and writes nothing", async () => {
  const content = (image) => addOn(image, { token: "${TOKEN}" });
  await fleet.put(secret("cloud", { TOKEN: "first-token" }));
  const servers = await Promise.all([1, 2, 3].map(() => bed.startCluster({ nodes: true })));
  const template = {
    defaultNamespace: undefined,
    inventoryNamespace: undefined,
    variablesFrom: [{ secretRef: { name: "cloud" } }],
  };
  const set = await fleet.set(content("app:1"), { template, onUnselect: "Delete" });
  for (const [index, server] of servers.entries())
    await fleet.cluster(
      { ...set.labels, index: `${index}` },
      { name: `p${index}`, server, version: index ? undefined : null },
    );
  await set.ready("3 clusters");
  await set.until("a stable release", ({ status }) => status.stableRelease);
  // Other test files write to the same management cluster, but not as this user and not in this namespace.
  const kubeconfig = join(fleet.management.kubeconfigPath, "../rotated.kubeconfig");
  const run = (...args) => bed.bundle([...args, "--kubeconfig", kubeconfig, "-n", fleet.namespace]);
  const ownWrites = async () =>
    (await fleet.management.writes()).filter(
      ({ user, objectRef }) => user.username === "rotated" || objectRef?.namespace === fleet.namespace,
    );
  const writes = async () =>
    (await Promise.all([ownWrites(), ...servers.map((server) => server.writes())]))
      .flat()
      .filter(({ requestURI }) => !/dryRun=All|events/.test(requestURI));
  const before = await writes();

  expect(await run("plan", set.name)).toMatchObject({
    code: 0,
    stdout: `${set.name}: 3 clusters would not change (p0, p1, p2)\n`,
  });
  await fleet.push("candidate", content("app:2"));
  expect(await run("plan", set.name, `${fleet.url("candidate")}:stable`)).toMatchObject({
    code: 1,
    stdout: `${set.name}: 3 clusters would change (p0, p1, p2)\n  ~ DaemonSet default/agent\n      spec.template.spec.containers[name=app].image: "app:1" -> "app:2"\n`,
  });

  const { apiVersion, kind, spec } = await set.get();
  spec.clusterSelector.matchExpressions = [{ key: "index", operator: "NotIn", values: ["2"] }];
  const folder = bed.files({
    "set.yaml": [
      { apiVersion, kind, metadata: { name: set.name }, spec },
      secret("cloud", { TOKEN: "second-token" }),
    ],
  });
  const { code, stdout } = await run("plan", "-f", `${folder}/set.yaml`, "-o", "json");
  expect([code, stdout.includes("-token")]).toEqual([1, false]);
  expect(JSON.parse(stdout).sets[0].groups).toMatchObject([
    {
      clusters: ["p0", "p1"],
      objects: [{ name: "settings", fields: [{ path: "data.token", before: "***", after: "***" }] }],
    },
    {
      clusters: ["p2"],
      message: expect.stringContaining("uninstalled"),
      objects: [{ change: "removed" }, { change: "removed" }],
    },
  ]);
  const dropped = bed.files({
    "set.yaml": [
      {
        apiVersion,
        kind,
        metadata: { name: set.name },
        spec: { ...spec, template: { spec: { variables: [{ name: "TOKEN", value: "" }] } } },
      },
    ],
  });
  expect((await run("plan", "-f", `${dropped}/set.yaml`)).stdout).toContain('data.token: "***" -> "***"');
  expect(await writes()).toEqual(before);
});

it("has examples that the API server accepts, and that render for a cluster", async () => {
  const folder = join(ROOT, "examples/fleet");
  await fleet.management.kubectl(["apply", "-f", folder, "-n", fleet.namespace, "--dry-run=server"]);
  // The Bundles stay out, since their registry does not exist.
  for (const text of Object.values(readFiles(folder)))
    await fleet.management.kubectl(["apply", "-f", "-", "-n", fleet.namespace], text.split("\n---\n")[1]);
  const cluster = await fleet.cluster(
    { autoscaling: "large", ccm: "external", gitops: "flux" },
    { version: "v1.33.2" },
  );
  for (const name of [`${cluster.name}-autoscaler`, "git-credentials"])
    await fleet.put(secret(name, { key: "some-value" }));
  const render = async (name, text) => {
    const { items } = await bed.json([
      "render",
      bed.files({ "a.yaml": [configMap("a", { text })] }),
      "--cluster",
      cluster.name,
      "--bundleset",
      name,
      ...fleet.clusterFlags,
    ]);
    return items;
  };
  expect((await render("aws-ccm", "${KUBERNETES_AWS_CCM_VERSION}"))[0].data.text).toBe("v1.33.0");
  expect((await render("cluster-autoscaler", "${DISCOVERY} ${MAX_NODES}"))[0].data.text).toBe(
    `clusterapi:namespace=${fleet.namespace},clusterName=${cluster.name} 200`,
  );
  expect((await render("flux", ""))[2].spec.path).toBe(`clusters/${cluster.name}`);
});

describe("migrate crs", () => {
  const ADDONS = "addons.cluster.x-k8s.io";
  const migrate = (dir, ...args) =>
    bed.bundle([
      "migrate",
      "crs",
      dir,
      "--registry",
      `${fleet.registry}/${fleet.namespace}`,
      ...args,
      "-o",
      "json",
    ]);

  it("reads the management cluster, and leaves the content of Secrets out unless asked", async () => {
    await installCrd(fleet.management, "clusterresourcesets.yaml", ADDONS, "ClusterResourceSet", "v1beta2");
    await fleet.put(
      configMap("mixed", {
        list: JSON.stringify([
          configMap("script", { run: "echo ${HOME} $$" }),
          secret("inner", { key: "inner-value" }),
        ]),
      }),
    );
    await fleet.put({
      ...secret("private", { a: JSON.stringify(configMap("outer", { key: "outer-value" })) }),
      type: `${ADDONS}/resource-set`,
    });
    const resources = [
      { kind: "ConfigMap", name: "mixed" },
      { kind: "Secret", name: "private" },
      { kind: "ConfigMap", name: "absent" },
    ];
    await fleet.put({
      apiVersion: `${ADDONS}/v1beta2`,
      kind: "ClusterResourceSet",
      metadata: { name: "old" },
      spec: { clusterSelector: { matchLabels: { a: "b" } }, resources },
    });

    const dir = `${bed.folder()}/out`;
    const { stderr } = await migrate(dir, ...fleet.clusterFlags);
    expect(stderr).toMatch(
      /Secret inner is skipped.*Secret private is skipped.*absent is skipped: it was not found/s,
    );
    expect(JSON.stringify(readFiles(dir))).not.toContain("-value");
    expect((await bed.json(["render", `${dir}/bundles/old`])).items).toEqual([
      configMap("script", { run: "echo ${HOME} $$" }),
    ]);
    await migrate(dir, "--include-secrets", ...fleet.clusterFlags);
    expect(
      (await bed.json(["render", `${dir}/bundles/old`])).items.map(({ metadata }) => metadata.name),
    ).toEqual(["script", "inner", "outer"]);
  });

  it("turns the AWS template into sets that adopt what is installed, by the steps that it prints", async (context) => {
    const dir = `${bed.folder()}/out`;
    const { bundles, steps } = JSON.parse(
      (
        await migrate(
          dir,
          "-f",
          corpusFile(context, "addons/aws-cluster-template.yaml"),
          "-n",
          fleet.namespace,
        )
      ).stdout,
    );
    const server = await bed.startCluster({ nodes: true });
    // As a ClusterResourceSet installs, and as someone then fills in the credentials.
    for (const { path } of bundles)
      for (const object of (await bed.json(["render", path])).items)
        await server.api.create(await server.typeOf(object), object, { fieldManager: "manager" });
    await server.apply(secret("aws-secret", { key_id: "by-hand" }, { namespace: "kube-system" }));
    await fleet.cluster({ ccm: "external", csi: "external" }, { server });
    const pods = async () =>
      JSON.parse(await server.kubectl(["get", "daemonsets,deployments", "-A", "-o", "json"])).items.map(
        ({ metadata, spec }) => [metadata.uid, spec.template],
      );
    const before = await pods();

    const [pushes, [plan], adoption] = steps.map(({ commands }) =>
      commands.map((command) => command.split(" ").slice(1)),
    );
    for (const push of pushes) await bed.json(push);
    expect(await run(...plan)).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/crs-ccm: 1 cluster would change.*adopted/s),
    });
    for (const command of adoption) await fleet.management.kubectl(command);
    expect([await pods(), before.length]).toEqual([before, 3]);
    expect(await server.kubectl(["get", "daemonsets", "-A", "-o", "yaml"])).toContain(
      `${fleet.namespace}/crs-csi`,
    );
    expect(atob((await server.get("v1", "Secret", "aws-secret", "kube-system")).data.key_id)).toBe("by-hand");
  });
});
