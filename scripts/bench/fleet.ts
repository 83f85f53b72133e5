import { setTimeout as sleep } from "node:timers/promises";
import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import { BUNDLE_SET } from "../../schemas/api/bundle-set.ts";
import { BUNDLE } from "../../schemas/api/bundle.ts";
import { mapConcurrently } from "../../src/base/concurrency.ts";
import { numberAt, textAt } from "../../src/base/json.ts";
import { CONFIG_MAP } from "../../src/kube/resource-types.ts";
import { listAll } from "../../src/kube/watch.ts";
import { writeYaml } from "../../src/manifest/yaml/write.ts";
import { addCluster, serveClusters } from "../../test/bed/cluster-api.ts";
import { daemonSet } from "../../test/bed/nodes.ts";
import { isReady, putResource, untilCount } from "../../test/bed/resources.ts";
import { until } from "../../test/bed/until.ts";
import { usageOf } from "../../test/bed/usage.ts";
import { publish } from "./content.ts";
import { amount, type Figure, interleave, type Sample, secondsFor, timeRatio, withBed } from "./measure.ts";

const FEW = 100;
const MANY = 1000;
/** The default interval, so that every deployment is checked once. */
const IDLE_SECONDS = 600;
const labels = { addon: "on" };

export async function benchFleet(runs: number): Promise<Figure[]> {
  let remainingRuns = runs;
  const median = await interleave(runs, [
    () => rollOut(FEW, false),
    () => rollOut(MANY, --remainingRuns === 0),
  ]);
  return [
    timeRatio("install, 1,000 clusters / 100", median(`install ${MANY}`), median(`install ${FEW}`), 12),
    timeRatio("upgrade, 1,000 clusters / 100", median(`upgrade ${MANY}`), median(`upgrade ${FEW}`), 12),
    amount("peak memory", median("memory"), "MiB", 512),
    amount("peak memory, after idling", median("idle memory"), "MiB", 512),
    amount("sockets", median("sockets"), "open"),
    amount("idle", median("idle"), "% of a core", 5),
    amount("idle", median("writes"), "writes", 0),
  ];
}

function addOn(version: string): Buffer {
  return Buffer.from(
    writeYaml([
      { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "settings" }, data: { version } },
      daemonSet("agent", `agent:${version}`),
    ]),
  );
}

function rollOut(count: number, idles: boolean): Promise<Sample> {
  return withBed(async (bed) => {
    const [{ host }, management, ...servers] = await Promise.all([
      bed.startRegistry(),
      bed.startManagement(),
      bed.startCluster({ nodes: true }),
      bed.startCluster({ nodes: true }),
      bed.startCluster({ nodes: true }),
    ]);
    await serveClusters(management);
    await mapConcurrently(
      Array.from({ length: count }, (_, index) => index),
      16,
      async (index) => {
        const name = `c-${index}`;
        const server = servers[index % servers.length] ?? servers[0];
        await server.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name } });
        await addCluster(management, {
          name,
          labels,
          kubeconfig: server.kubeconfig.replaceAll('"bed"', `"${name}"`),
        });
      },
    );
    const bundle = await putResource(management, BUNDLE, "addon", await publish(addOn("1"), host, "addon"));
    const { daemon } = await bed.serve(["controller", "--kubeconfig", management.kubeconfigPath]);

    let release: string | undefined;
    const untilRolledOut = async (): Promise<void> => {
      const previous = release;
      await untilCount(management, BUNDLE_SET, 1, (set) => {
        release = textAt(set, "status", "release");
        return (
          isReady(set) && release !== previous && numberAt(set, "status", "clusters", "updated") === count
        );
      });
    };
    const template = { spec: { defaultNamespace: "${CLUSTER_NAME}", inventoryNamespace: "${CLUSTER_NAME}" } };
    await putResource(management, BUNDLE_SET, "addon", {
      clusterSelector: { matchLabels: labels },
      bundles: [{ name: "addon" }],
      template,
    });
    const install = await secondsFor(untilRolledOut);
    await publish(addOn("2"), host, "addon");
    await management.api.patch(BUNDLE, bundle.metadata, {
      metadata: { annotations: { [ANNOTATIONS.requestedAt.key]: "now" } },
    });
    const upgrade = await secondsFor(async () => {
      await untilRolledOut();
      // The old release is deleted once no deployment has it as its rollback target. That ends the rollout.
      await until("the old release to go", async () => {
        const { objects } = await listAll(management.api, { type: CONFIG_MAP, namespace: "default" });
        return objects.length === 1;
      });
    });
    const times = { [`install ${count}`]: install, [`upgrade ${count}`]: upgrade };
    if (count < MANY) return times;
    const memory = usageOf(daemon).peakMiB;
    if (!idles) return { ...times, memory };

    const countWrites = async (): Promise<number> =>
      (await Promise.all([management, ...servers].map((cluster) => cluster.writes()))).flat().length;

    const writes = await countWrites();
    const before = usageOf(daemon);
    await sleep(IDLE_SECONDS * 1000);
    const { peakMiB, cpuSeconds, sockets } = usageOf(daemon);
    return {
      ...times,
      memory,
      "idle memory": peakMiB,
      sockets,
      idle: (100 * (cpuSeconds - before.cpuSeconds)) / IDLE_SECONDS,
      writes: (await countWrites()) - writes,
    };
  });
}
