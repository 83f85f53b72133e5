import { BUNDLE_DEPLOYMENT } from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE } from "../../schemas/api/bundle.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import type { JsonObject } from "../../schemas/json.ts";
import { mapConcurrently } from "../../src/base/concurrency.ts";
import { textAt } from "../../src/base/json.ts";
import { writeYaml } from "../../src/manifest/yaml/write.ts";
import type { TestBed } from "../../test/bed/bed.ts";
import { putKubeconfig } from "../../test/bed/cluster-api.ts";
import type { Cluster } from "../../test/bed/cluster.ts";
import { putResource, untilCount } from "../../test/bed/resources.ts";
import { usageOf } from "../../test/bed/usage.ts";
import { fluxManifests, publish } from "./content.ts";
import {
  amount,
  cpuFigure,
  type Figure,
  interleave,
  profile,
  secondsFor,
  timeRatio,
  withBed,
} from "./measure.ts";

const NAMES = Array.from({ length: 1000 }, (_, index) => `app-${index}`);
const SERVERS = 10;

function fourObjects(name: string): KubeObject[] {
  const metadata = { namespace: "default", name };
  return [
    { apiVersion: "v1", kind: "ServiceAccount", metadata },
    { apiVersion: "v1", kind: "ConfigMap", metadata, data: { name } },
    {
      apiVersion: "v1",
      kind: "Service",
      metadata,
      spec: { clusterIP: "None", selector: { name }, ports: [{ port: 80 }] },
    },
    {
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "Role",
      metadata,
      rules: [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }],
    },
  ];
}

function deploymentSpec(cluster: string): JsonObject {
  return {
    bundleRef: { name: "addon" },
    target: { kubeConfig: { secretRef: { name: `${cluster}-kubeconfig` } } },
  };
}

async function managementWith(bed: TestBed, manifests: string): ReturnType<TestBed["startManagement"]> {
  const [registry, management] = await Promise.all([bed.startRegistry(), bed.startManagement()]);
  await putResource(
    management,
    BUNDLE,
    "addon",
    await publish(Buffer.from(manifests), registry.host, "addon"),
  );
  return management;
}

export async function benchDeployments(runs: number): Promise<Figure[]> {
  const median = await interleave(runs, [
    () =>
      withBed(async (bed) => {
        const [management, workload] = await Promise.all([
          managementWith(bed, writeYaml(fourObjects("${NAME}"))),
          bed.startCluster(),
        ]);
        await putKubeconfig(management, "one", workload.kubeconfig);
        await mapConcurrently(NAMES, 16, (name) =>
          putResource(management, BUNDLE_DEPLOYMENT, name, {
            ...deploymentSpec("one"),
            variables: [{ name: "NAME", value: name }],
          }),
        );
        const started = bed.serve(["controller", "--kubeconfig", management.kubeconfigPath]);
        const ours = await profile("ours", { management: management.server, target: workload.server }, () =>
          untilCount(management, BUNDLE_DEPLOYMENT, NAMES.length),
        );
        const { peakMiB, cpuSeconds } = usageOf((await started).daemon);
        return { ...ours, "ours/controller": cpuSeconds, memory: peakMiB };
      }),
    () =>
      withBed(async (bed) => {
        const workload = await bed.startCluster();
        return profile("bare", { script: process, target: workload.server }, () =>
          mapConcurrently(NAMES.flatMap(fourObjects), 16, (object) => workload.apply(object)),
        );
      }),
  ]);
  return [
    timeRatio("1,000 deployments of 4 objects / bare script", median("ours"), median("bare"), 3),
    amount("peak memory", median("memory"), "MiB", 300),
    cpuFigure("CPU", median, "ours", ["controller", "management", "target"]),
    cpuFigure("CPU of the baseline", median, "bare", ["script", "target"]),
  ];
}

export async function benchServers(runs: number): Promise<Figure[]> {
  const manifests = await fluxManifests();
  const startAll = (bed: TestBed): Promise<Cluster[]> =>
    mapConcurrently(Array.from({ length: SERVERS }), 2, () => bed.startCluster({ nodes: true }));
  const median = await interleave(runs, [
    () =>
      withBed(async (bed) => {
        const management = await managementWith(bed, manifests);
        await bed.serve(["controller", "--kubeconfig", management.kubeconfigPath]);
        const names = NAMES.slice(0, SERVERS);
        for (const [index, { kubeconfig }] of (await startAll(bed)).entries())
          await putKubeconfig(management, names[index] ?? "", kubeconfig);
        await untilCount(management, BUNDLE, 1);
        const [applied, ready] = await Promise.all([
          secondsFor(() =>
            untilCount(
              management,
              BUNDLE_DEPLOYMENT,
              SERVERS,
              (object) => textAt(object, "status", "appliedRevision") !== undefined,
            ),
          ),
          secondsFor(() => untilCount(management, BUNDLE_DEPLOYMENT, SERVERS)),
          ...names.map((name) => putResource(management, BUNDLE_DEPLOYMENT, name, deploymentSpec(name))),
        ]);
        return { applied, ready };
      }),
    () =>
      withBed(async (bed) => {
        const clusters = await startAll(bed);
        return {
          kubectl: await secondsFor(() =>
            Promise.all(
              clusters.map((cluster) => cluster.kubectl(["apply", "--server-side", "-f", "-"], manifests)),
            ),
          ),
        };
      }),
  ]);
  return [
    timeRatio("32 objects applied to 10 API servers / kubectl", median("applied"), median("kubectl"), 0.75),
    timeRatio("the same until Ready / kubectl, which does not wait", median("ready"), median("kubectl")),
  ];
}
