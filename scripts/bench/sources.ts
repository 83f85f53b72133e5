import { request } from "undici";
import { BUNDLE } from "../../schemas/api/bundle.ts";
import { MEDIA_TYPES } from "../../schemas/external/oci.ts";
import { mapConcurrently } from "../../src/base/concurrency.ts";
import { digestOf } from "../../src/base/digest.ts";
import { objectsAt, textAt } from "../../src/base/json.ts";
import { timestamp } from "../../src/base/time.ts";
import { listAll } from "../../src/kube/watch.ts";
import type { TestBed } from "../../test/bed/bed.ts";
import type { ApiServer, Cluster } from "../../test/bed/cluster.ts";
import { putResource, untilCount } from "../../test/bed/resources.ts";
import { usageOf } from "../../test/bed/usage.ts";
import { publish } from "./content.ts";
import {
  amount,
  cpuFigure,
  type Figure,
  interleave,
  profile,
  type Sample,
  timeRatio,
  withBed,
} from "./measure.ts";

const NAMES = Array.from({ length: 1000 }, (_, index) => `addon-${index}`);

export function benchBundles(runs: number): Promise<Figure[]> {
  return withBed(async (shared) => {
    const { host } = await shared.startRegistry();
    const bundles = await mapConcurrently(NAMES, 8, async (name) => ({
      name,
      spec: await publish(
        Buffer.from(JSON.stringify({ apiVersion: "v1", kind: "ConfigMap", metadata: { name } })),
        host,
        name,
      ),
    }));
    const side =
      (work: (bed: TestBed, management: Cluster & { server: ApiServer }) => Promise<Sample>) => () =>
        withBed(async (bed) => {
          const management = await bed.startManagement();
          await mapConcurrently(bundles, 16, ({ name, spec }) => putResource(management, BUNDLE, name, spec));
          return work(bed, management);
        });
    const median = await interleave(runs, [
      side(async (bed, management) => {
        const started = bed.serve(["controller", "--kubeconfig", management.kubeconfigPath]);
        const ours = await profile("ours", { management: management.server }, () =>
          untilCount(management, BUNDLE, NAMES.length),
        );
        const { peakMiB, cpuSeconds } = usageOf((await started).daemon);
        return { ...ours, "ours/controller": cpuSeconds, memory: peakMiB };
      }),
      side((_bed, management) =>
        profile("bare", { script: process, management: management.server }, () =>
          Promise.all([
            pullWithoutController(management, host),
            untilCount(management, BUNDLE, NAMES.length),
          ]),
        ),
      ),
    ]);
    return [
      timeRatio("1,000 Bundles / bare script", median("ours"), median("bare"), 1.5),
      amount("peak memory", median("memory"), "MiB", 200),
      cpuFigure("CPU", median, "ours", ["controller", "management"]),
      cpuFigure("CPU of the baseline", median, "bare", ["script", "management"]),
    ];
  });
}

/** The baseline. For each Bundle, it downloads the manifest and the layer, and writes the status once. */
async function pullWithoutController({ api }: Cluster, host: string): Promise<void> {
  await mapConcurrently((await listAll(api, { type: BUNDLE })).objects, 16, async ({ metadata }) => {
    const repository = `http://${host}/v2/${metadata.name}`;
    const manifest = await (
      await request(`${repository}/manifests/stable`, { headers: { accept: MEDIA_TYPES.ociManifest } })
    ).body.json();
    const url = `${repository}/blobs/${textAt(objectsAt(manifest, "layers")[0], "digest") ?? ""}`;
    const layer = await (await request(url)).body.bytes();
    const digest = digestOf(layer);
    const now = timestamp();
    const status = {
      artifact: {
        url,
        path: metadata.name,
        digest,
        revision: `stable@${digest}`,
        size: layer.length,
        lastUpdateTime: now,
      },
      conditions: [
        {
          type: "Ready",
          status: "True",
          reason: "Succeeded",
          message: "stored",
          observedGeneration: 1,
          lastTransitionTime: now,
        },
      ],
    };
    await api.patch(BUNDLE, metadata, { status }, { subresource: "status" });
  });
}
