import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import { digestOf } from "../../../src/base/digest.ts";
import { output } from "../../bed/processes.ts";
import { program } from "../../bed/programs.ts";
import { corpusFile, useBed } from "../../support/files.ts";
import { Tenant } from "../../support/tenant.ts";

const bed = useBed();
const tenant = new Tenant(bed);
let reference;
beforeAll(async () => {
  const [ours, theirs] = await Promise.all([bed.startCluster({ nodes: true }), bed.startCluster()]);
  reference = theirs;
  await tenant.start({ workload: ours });
});

/** Drops what differs between any two clusters, and our ownership marks. Nothing else. */
function comparable({ status, metadata, ...object }) {
  const { uid, resourceVersion, creationTimestamp, annotations = {}, ...rest } = metadata;
  if (object.kind === "Service")
    object.spec = { ...object.spec, clusterIP: "allocated", clusterIPs: ["allocated"] };
  const unmarked = Object.entries(annotations).filter(([key]) => !key.startsWith("kubebundle.dev/owner-"));
  return { ...object, metadata: { ...rest, annotations: Object.fromEntries(unmarked) } };
}

async function expectSameAsKubectl(name, content, count) {
  const folder = bed.files({ "addon.yaml": content });
  const file = join(folder, "addon.yaml");
  await bed.json(["push", folder, `${tenant.url(name)}:stable`]);
  const bundle = await tenant.bundle(name);
  const deployment = await tenant.deployment(name);
  await reference.kubectl(["apply", "--server-side", "-f", file]);
  await deployment.ready();
  const read = async (cluster) =>
    JSON.parse(await cluster.kubectl(["get", "-f", file, "-o", "json"])).items.map(comparable);
  const [ours, theirs] = await Promise.all([read(tenant.workload), read(reference)]);
  expect(ours).toHaveLength(count);
  expect(ours).toEqual(theirs);
  return { bundle, deployment };
}

it("applies Calico as kubectl apply --server-side does", async (context) => {
  const calico = readFileSync(corpusFile(context, "addons/calico.yaml"), "utf8");
  await expectSameAsKubectl("calico", calico, calico.match(/^kind: /gm).length);
});

it("applies Flux as kubectl does, and after SIGKILL and an empty store serves the same and writes nothing", async () => {
  const flux = await output(await program("flux"), ["install", "--export"], { env: bed.env });
  const { bundle, deployment } = await expectSameAsKubectl("flux", flux, 32);
  const { artifact } = (await bundle.get()).status;
  const ourWrites = async () =>
    (await tenant.workload.writes()).filter(({ user }) => user.username === "applier");
  await tenant.controller.daemon.stop("SIGKILL");
  const before = await ourWrites();
  expect(before.length).toBeGreaterThan(32);

  await tenant.startController([], { url: tenant.controller.url });
  expect(digestOf(Buffer.from(await (await fetch(artifact.url)).arrayBuffer()))).toBe(artifact.digest);
  expect((await bundle.reconcile()).status.artifact).toEqual(artifact);
  await deployment.reconcile();
  await deployment.ready();
  expect(await ourWrites()).toEqual(before);
});
