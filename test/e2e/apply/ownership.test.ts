import { expect, it } from "vitest";
import { output } from "../../bed/processes.ts";
import { program } from "../../bed/programs.ts";
import { useBed } from "../../support/files.ts";
import { configMap, marked, workload } from "../../support/objects.ts";
import { useTenant } from "../../support/tenant.ts";

const bed = useBed();
const tenant = useTenant(bed);

it("moves an object to another deployment without deleting it, whichever ships first", async () => {
  const [a, b, moved] = await tenant.configMaps("a", "b", "moved");
  const from = await tenant.addOn([a, moved]);
  const to = await tenant.addOn([b]);
  await Promise.all([from.ready(), to.ready()]);
  const { uid } = (await tenant.live(moved)).metadata;
  await to.ship([b, { ...moved, data: { other: "content" } }]);
  await to.reason("OwnershipConflict");
  await from.ready(await from.ship([a]));
  await to.ready();
  expect(await tenant.live(moved)).toMatchObject({ metadata: { uid } });
  expect((await tenant.live(moved)).data).toEqual({ other: "content" });

  await to.ready(
    await to.ship([b, { ...moved, metadata: { ...moved.metadata, ...marked("prune", "Never") } }]),
  );
  await to.ready(await to.ship([b]));
  await from.ready(await from.ship([a, moved]));
  expect(await tenant.live(moved)).toMatchObject({ metadata: { uid }, data: moved.data });
});

it.each(["manager", "helm"])(
  "adopts what %s created, so that a dropped field goes and no pod restarts",
  async (installer) => {
    const name = await tenant.workloadNamespace();
    const agent = (labels) => workload("DaemonSet", "agent", { namespace: name, labels });
    const installed = agent({ kept: "a", dropped: "b" });
    if (installer === "helm") {
      const chart = bed.files({
        "Chart.yaml": "apiVersion: v2\nname: agent\nversion: 1.0.0",
        "templates/agent.yaml": [installed],
      });
      await output(
        await program("helm"),
        ["install", "agent", chart, "-n", name, "--kubeconfig", tenant.workload.kubeconfigPath],
        { env: bed.env },
      );
    } else {
      // As a ClusterResourceSet writes.
      await tenant.workload.api.create(await tenant.workload.typeOf(installed), installed, {
        fieldManager: installer,
      });
    }
    const before = await tenant.live(installed);
    await (await tenant.addOn([agent({ kept: "a" })])).ready();
    const { metadata, spec } = await tenant.live(installed);
    expect([metadata.uid, metadata.labels, spec]).toEqual([before.metadata.uid, { kept: "a" }, before.spec]);
  },
);

it("keeps an IfAbsent object that is marked Never later, or that another deployment wants", async () => {
  const [a, b, kept, moved] = await tenant.configMaps("a", "b", "kept", "moved");
  const seed = (object, more) => ({
    ...object,
    metadata: { ...object.metadata, annotations: { "kubebundle.dev/apply": "IfAbsent", ...more } },
  });
  const from = await tenant.addOn([a, seed(kept), seed(moved)]);
  await from.ready();
  const { uid } = (await tenant.live(moved)).metadata;
  await from.ready(await from.ship([a, seed(kept, { "kubebundle.dev/prune": "Never" }), seed(moved)]));
  await (await tenant.addOn([b, seed(moved)])).ready();
  await from.ready(await from.ship([a]));
  expect([await tenant.exist([kept]), (await tenant.live(moved)).metadata.uid]).toEqual([[true], uid]);
});

it("moves a shared object on although each owner has a label of its own", async () => {
  const name = await tenant.workloadNamespace();
  const version = (team, value) => [
    configMap("shared", { value }, { namespace: name, labels: { [team]: "", tier: value } }),
  ];
  const first = await tenant.addOn(version("a", "1"));
  await first.ready();
  const second = await tenant.addOn(version("b", "1"));
  await second.ready();
  await first.ship(version("a", "2"));
  await first.reason("OwnershipConflict");
  await second.ready(await second.ship(version("b", "2")));
  await first.ready();
  expect((await tenant.live(version("a")[0])).metadata.labels).toEqual({ a: "", b: "", tier: "2" });
});

it("adopts and repairs a Service whose port has another number under the same name", async () => {
  const name = await tenant.workloadNamespace();
  const service = (port) => ({
    apiVersion: "v1",
    kind: "Service",
    metadata: { name: "web", namespace: name },
    spec: { ports: [{ name: "http", port }] },
  });
  const ports = async () => (await tenant.live(service())).spec.ports.map(({ port }) => port);
  await tenant.workload.kubectl(["apply", "-f", "-"], JSON.stringify(service(79)));
  const addOn = await tenant.addOn([service(80)]);
  await addOn.ready();
  expect(await ports()).toEqual([80]);
  await tenant.workload.kubectl([
    "patch",
    "-n",
    name,
    "service/web",
    "--type=json",
    '-p=[{"op":"replace","path":"/spec/ports/0/port","value":81}]',
  ]);
  await addOn.event("DriftRepaired");
  expect(await ports()).toEqual([80]);
});
