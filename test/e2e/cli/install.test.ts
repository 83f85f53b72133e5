import { join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import { parse } from "yaml";
import { reservePort } from "../../bed/ports.ts";
import { addMachine } from "../../support/cluster-api-double.ts";
import { readFiles, useBed } from "../../support/files.ts";
import { addOn, Fleet } from "../../support/fleet.ts";
import { ownLeaseNamespace } from "../../support/machine-hooks.ts";
import { job } from "../../support/objects.ts";

const bed = useBed();
const fleet = new Fleet(bed);
beforeAll(() => fleet.start());

const HOME = "kubebundle-system";
const run = (...args) => bed.bundle([...args, "--kubeconfig", fleet.management.kubeconfigPath]);
const installed = (name = "kubebundle") => fleet.management.get("apps/v1", "Deployment", name, HOME);

/** What the kubelet would start, on loopback. */
async function podArgs(name) {
  const [{ args }] = (await installed(name)).spec.template.spec.containers;
  return [
    ...args.map((arg) => arg.replace("$(POD_NAMESPACE)", HOME)),
    "--kubeconfig",
    fleet.shippedKubeconfig,
    "--metrics-addr",
    `127.0.0.1:${await reservePort()}`,
  ];
}

it("installs pods that the restricted level admits, and wants an image", async () => {
  expect(await run("install")).toMatchObject({ code: 2, stderr: expect.stringContaining("--image") });
  const flags = [
    "--image",
    "a.example/kubebundle:1",
    "--extension-secret",
    "tls",
    "--shards",
    "2",
    "--mount-secret",
    "a.b",
  ];
  expect((await run("install", ...flags)).code).toBe(0);
  expect(await run("install", ...flags, "-n", "other")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`add -n ${HOME}`),
  });
  for (const wrong of ["--controller-arg=--bogus", "--shard-arg=--require-verification"])
    expect((await run("install", ...flags, wrong)).code).toBe(2);
  expect((await run("install", ...flags, "--export", "--controller-arg=--config=/secrets/a.b/c")).code).toBe(
    0,
  );
  const exported = (await run("install", "--export", ...flags)).stdout;
  expect(
    await fleet.management.kubectl(
      ["diff", "--server-side", "--field-manager=kubebundle", "-f", "-"],
      exported,
    ),
  ).toBe("");

  const { spec } = (await installed()).spec.template;
  const admit = (changes) =>
    fleet.management.kubectl(
      ["create", "--dry-run=server", "-n", HOME, "-f", "-"],
      JSON.stringify({
        apiVersion: "v1",
        kind: "Pod",
        metadata: { name: "a" },
        spec: { ...spec, ...changes },
      }),
    );
  await admit({});
  await expect(admit({ securityContext: {} })).rejects.toThrow("restricted");
});

it("keeps the installed settings for --image alone or with --reuse-flags, and prints what changes", async () => {
  const install = async (...flags) => {
    const { changes } = await bed.json([
      "install",
      ...flags,
      "--kubeconfig",
      fleet.management.kubeconfigPath,
    ]);
    return changes;
  };
  const specs = async () => [(await installed()).spec, (await installed("kubebundle-shard-1")).spec];
  await install(
    ...[
      "--image=a.example/k:1",
      "--replicas=3",
      "--shards=1",
      "--shard-arg=--allow-link-local",
      "--extension-secret=tls",
    ],
    ...[
      "--mount-secret=settings",
      "--consumer-namespace=flux-system",
      "--controller-arg=--require-verification",
    ],
    ...["--controller-arg=--limit", "--controller-arg=download=1Mi"],
  );
  const before = JSON.stringify(await specs());
  expect(await install("--image=a.example/k:2")).toEqual([
    { flag: "--image", before: "a.example/k:1", after: "a.example/k:2" },
  ]);
  expect(JSON.stringify(await specs())).toBe(before.replaceAll("k:1", "k:2"));
  expect(await install("--reuse-flags", "--controller-arg=--limit=download=2Mi")).toEqual([
    { flag: "--controller-arg", before: "--limit download=1Mi" },
    { flag: "--controller-arg", after: "--limit=download=2Mi" },
  ]);
  const { stderr } = await run("install", "--image=a.example/k:2", "--shards=2");
  for (const setting of [
    "--controller-arg --require-verification",
    "--extension-secret tls",
    "--consumer-namespace flux-system",
  ])
    expect(stderr).toContain(`${setting} is removed`);
});

it("refuses to replace CRDs of a newer schema without --force", async () => {
  const crd = ["crd", "bundlesets.kubebundle.dev"];
  const schema = () =>
    fleet.management.kubectl([
      "get",
      ...crd,
      "-o",
      "jsonpath={.metadata.annotations.kubebundle\\.dev/schema}",
    ]);
  const own = await schema();
  await fleet.management.kubectl(["annotate", "--overwrite", ...crd, "kubebundle.dev/schema=99"]);
  expect(await run("install", "--crds-only")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/schema 99.*--force/),
  });
  expect(await schema()).toBe("99");
  await run("install", "--crds-only", "--force");
  expect(await schema()).toBe(own);
});

it("runs with its pod's arguments and account, and uninstalls without touching an add-on even while a controller runs", async () => {
  await fleet.controller.daemon.stop();
  await run("install", "--image", "a.example/kubebundle:1", "--shards", "1");
  expect(await installed("kubebundle-shard-2")).toBeUndefined();
  const leaseFlags = await ownLeaseNamespace(fleet);
  const pod = await bed.serve([...(await podArgs()), ...leaseFlags]);
  const shard = await bed.startApplier([
    ...(await podArgs("kubebundle-shard-1")).slice(1),
    "--artifact-url",
    pod.url,
  ]);
  const hook = job("evacuate", {}, { annotations: { "kubebundle.dev/hook": "pre-drain" } });
  const set = await fleet.set([...addOn("app:1"), hook]);
  const cluster = await fleet.cluster(set.labels);
  const machine = await addMachine(fleet, cluster);
  await set.ready("1 cluster");
  await machine.heldAt("pre-drain");
  expect(
    (await fleet.management.get("coordination.k8s.io/v1", "Lease", "kubebundle", HOME)).spec.holderIdentity,
  ).not.toBe("");
  expect((await set.of(cluster).get()).metadata.annotations["kubebundle.dev/held-by"]).toBe("1");
  await Promise.all([pod.daemon.stop(), shard.stop("SIGTERM")]);

  // This one outlives the ServiceAccount.
  await fleet.startController(["--kubeconfig", fleet.management.kubeconfigPath, ...leaseFlags]);
  await set
    .of(cluster)
    .until("the default shard", ({ metadata }) => !("kubebundle.dev/held-by" in metadata.annotations));
  await set.of(cluster).reconcile();
  const before = await fleet.writesTo(cluster.name);
  await fleet.put({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "kubebundle" } });
  expect(await run("uninstall")).toMatchObject({ code: 1, stderr: expect.stringContaining("3 resources") });
  expect(await run("uninstall", "--yes")).toMatchObject({ code: 0 });
  await machine.heldAt();
  await fleet.controller.daemon.stop("SIGTERM");
  expect([
    await installed(),
    await installed("kubebundle-shard-1"),
    await cluster.image(),
    await fleet.writesTo(cluster.name),
  ]).toEqual([undefined, undefined, "app:1", before]);
  expect(await fleet.management.get("v1", "ServiceAccount", "kubebundle", fleet.namespace)).toBeDefined();
  expect((await run("uninstall")).stdout).toBe("nothing is installed\n");
});

it("leaves the add-ons when the CRDs are deleted by hand", async () => {
  await run("install", "--crds-only");
  await fleet.startController(["--kubeconfig", fleet.management.kubeconfigPath]);
  const set = await fleet.set(addOn("app:1"));
  const cluster = await fleet.cluster(set.labels);
  await set.ready("1 cluster");
  for (const plural of ["bundlesets", "bundledeployments"])
    await fleet.management.kubectl(["delete", "crd", `${plural}.kubebundle.dev`]);
  expect(await cluster.image()).toBe("app:1");
});

it("writes clusterctl's provider files from the same objects, with nothing that it would take for a variable", async () => {
  const flags = ["install", "--image", "a.example/kubebundle:1"];
  const { providers } = await bed.json([...flags, "--provider-dir", bed.folder()]);
  expect(providers).toEqual([
    {
      name: "kubebundle",
      type: "AddonProvider",
      url: expect.stringMatching(/\/addon-kubebundle\/v[\d.]+\/addon-components.yaml$/),
    },
  ]);
  const { "addon-components.yaml": components, "metadata.yaml": metadata } = readFiles(
    join(providers[0].url, ".."),
  );
  expect(components.replaceAll("$$", "")).not.toContain("${");
  expect(components.replaceAll("$$", "$")).toBe((await bed.bundle([...flags, "--export"])).stdout);
  // clusterctl can move only the namespaces of objects and of their subjects.
  expect(components).not.toMatch(new RegExp(`(?<!(namespace|name): )${HOME}`));
  const [major, minor] = (await bed.bundle(["--version"])).stdout.split(".").map(Number);
  expect(parse(metadata).releaseSeries).toContainEqual({ major, minor, contract: "v1beta2" });
});
