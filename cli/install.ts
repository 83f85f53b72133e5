import type { Command } from "commander";
import { RESOURCES, toCrd } from "../schemas/crd.ts";
import type { KubeObject } from "../schemas/object.ts";
import { healthOf } from "../src/apply/health.ts";
import { Failure } from "../src/failure.ts";
import type { KubeApi } from "../src/kube/api.ts";
import { CRD } from "../src/kube/types.ts";
import { writeYaml } from "../src/manifest/write.ts";
import { pause } from "../src/waiting.ts";
import { addClusterOptions, type ClusterFlags, connectToCluster } from "./shared/cluster.ts";
import { type OutputFlags, outputOption, printResult } from "./shared/output.ts";

const ESTABLISH_TIMEOUT_MS = 60_000;

export function define(command: Command): void {
  command
    .requiredOption("--crds-only", "install the CRDs alone; run the controller with `bundle controller`")
    .option("--export", "print the manifests instead of applying them")
    .addOption(outputOption());
  addClusterOptions(command).action(
    async (flags: ClusterFlags & OutputFlags & { export?: boolean }): Promise<void> => {
      const items = RESOURCES.map(toCrd);
      if (flags.export) {
        printResult(flags, { apiVersion: "v1", kind: "List", items }, () => writeYaml(items));
        return;
      }

      const { api } = await connectToCluster(flags);
      await Promise.all(items.map((crd) => establish(api, crd)));
      const installed = items.map(({ kind, metadata: { name } }) => ({ kind, name }));
      printResult(flags, { installed }, () =>
        installed.map(({ kind, name }) => `${kind} ${name} is installed`).join("\n"),
      );
    },
  );
}

async function establish(api: KubeApi, crd: KubeObject): Promise<void> {
  const untilMs = Date.now() + ESTABLISH_TIMEOUT_MS;
  let live = await api.apply(CRD, crd, { fieldManager: "kubebundle", force: true });
  for (let health = healthOf(live); health.state !== "current"; health = healthOf(live)) {
    if (health.state === "failed" || Date.now() > untilMs) {
      throw new Failure("HealthCheckFailed", `the CRD ${crd.metadata.name} cannot be used: ${health.why}`);
    }
    await pause(50, undefined);
    live = (await api.get(CRD, crd.metadata)) ?? live;
  }
}
