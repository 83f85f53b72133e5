import { chmodSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { BUNDLE_DEPLOYMENT } from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE } from "../../schemas/api/bundle.ts";
import { textAt, toJson } from "../../src/base/json.ts";
import { putKubeconfig } from "../../test/bed/cluster-api.ts";
import { reservePort } from "../../test/bed/ports.ts";
import { output } from "../../test/bed/processes.ts";
import { program } from "../../test/bed/programs.ts";
import { listenOn } from "../../test/bed/relay.ts";
import { isReady, putResource, untilCount } from "../../test/bed/resources.ts";
import { folderOfSize, publish } from "./content.ts";
import { amount, type Figure, interleave, percentile, rounded, type Sample, withBed } from "./measure.ts";

const PROBE_GAP_MS = 20;

export function benchDownloads(runs: number): Promise<Figure[]> {
  return withBed(async (bed) => {
    const [registry, management] = await Promise.all([bed.startRegistry(), bed.startManagement()]);
    await bed.serve(["controller", "--kubeconfig", management.kubeconfigPath]);
    const root = bed.folder("nginx");
    const address = `127.0.0.1:${await reservePort()}`;
    // When nginx is started as root, its workers run as another user, who must be able to enter the folder.
    chmodSync(bed.root, 0o711);
    const folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
      .map((name) => `${name}_temp_path ${name};`)
      .join(" ");
    writeFileSync(
      join(root, "nginx.conf"),
      `daemon off; pid pid; worker_processes auto; events {}
      http { sendfile on; tcp_nopush on; access_log off; ${folders} server { listen ${address}; root .; } }`,
    );
    const nginx = bed.daemon(await program("nginx"), ["-p", root, "-e", "stderr", "-c", "nginx.conf"]);
    bed.onStop(() => nginx.stop("SIGTERM"));

    const figures: Figure[] = [];
    // The last size is too large to be served from memory.
    for (const [index, megabytes] of [0.3, 26, 52].entries()) {
      const name = `file-${index}`;
      await putResource(
        management,
        BUNDLE,
        name,
        await publish(await folderOfSize(bed, megabytes), registry.host, name),
      );
      await untilCount(management, BUNDLE, index + 1);
      const url =
        textAt(
          await management.api.get(BUNDLE, { namespace: "default", name }),
          "status",
          "artifact",
          "url",
        ) ?? "";
      const file = Buffer.from(await (await fetch(url)).arrayBuffer());
      writeFileSync(join(root, name), file);
      const bare = await listenOn(
        bed,
        createServer((_request, response) => response.end(file)),
      );
      const median = await interleave(runs, [
        () => rateOf("ours", url),
        () => rateOf("nginx", `http://${address}/${name}`),
        () => rateOf("bare", `http://${bare}/`),
      ]);
      const ratio = median("ours") / median("nginx");
      figures.push(
        {
          what: `downloads of ${rounded(file.length / 1000)} kB / nginx`,
          measured: `${rounded(median("ours"))}/s / ${rounded(median("nginx"))}/s = ${rounded(ratio)}`,
          target: { text: "at least 0.5", isMet: ratio >= 0.5 },
        },
        amount("a bare Node server that sends it from memory", median("bare"), "/s"),
      );
    }
    return figures;
  });
}

async function rateOf(name: string, url: string): Promise<Sample> {
  const report = await output(await program("wrk"), ["-t1", "-c64", "-d3s", "--timeout=10s", url]);
  if (/Non-2xx|Socket errors/.test(report)) throw new Error(`${name} failed some downloads:\n${report}`);
  return { [name]: Number(/Requests\/sec:\s*(\S+)/.exec(report)?.[1]) };
}

/**
 * Probes are sent on schedule even if the previous probe has no answer yet, so a long stall counts for every
 * probe that it delays.
 */
export async function benchDelay(runs: number): Promise<Figure[]> {
  const median = await interleave(runs, [
    () =>
      withBed(async (bed) => {
        const [registry, management, workload] = await Promise.all([
          bed.startRegistry(),
          bed.startManagement(),
          bed.startCluster({ nodes: true }),
        ]);
        const spec = await publish(await folderOfSize(bed, 26), registry.host, "large");
        const address = `127.0.0.1:${await reservePort()}`;
        await bed.serve(["controller", "--kubeconfig", management.kubeconfigPath, "--metrics-addr", address]);
        await putKubeconfig(management, "one", workload.kubeconfig);
        const probe = async (): Promise<number> => {
          const startMs = performance.now();
          await (await fetch(`http://${address}/healthz`)).text();
          return performance.now() - startMs;
        };
        await probe();
        const probes: Promise<number>[] = [];
        const timer = setInterval(() => probes.push(probe()), PROBE_GAP_MS);
        await putResource(management, BUNDLE, "large", spec);
        // An API server needs minutes to accept this many CRDs. So one deployment renders them and then waits
        // for a dependency, and another applies the other objects.
        const common = {
          bundleRef: { name: "large" },
          target: { kubeConfig: { secretRef: { name: "one-kubeconfig" } } },
        };
        const patches = [{ target: { kind: "CustomResourceDefinition" }, patch: "$patch: delete" }];
        await putResource(management, BUNDLE_DEPLOYMENT, "whole", {
          ...common,
          dependsOn: [{ name: "absent" }],
        });
        await putResource(management, BUNDLE_DEPLOYMENT, "rest", { ...common, patches });
        await untilCount(
          management,
          BUNDLE_DEPLOYMENT,
          2,
          (object) => isReady(object) || toJson(object).includes("DependencyNotReady"),
        ).finally(() => clearInterval(timer));
        const delays = await Promise.all(probes);
        return { p99: percentile(delays, 0.99), longest: percentile(delays, 1) };
      }),
  ]);
  return [
    amount("probe delay while 26 MB is pulled and rendered, 99th percentile", median("p99"), "ms", 100),
    amount("the longest", median("longest"), "ms"),
  ];
}
