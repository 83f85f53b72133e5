import type { Command } from "commander";
import { startController } from "../controller/in-cluster.ts";
import { createLog } from "../controller/runtime/log.ts";
import { loadOwnAccess } from "../src/kube/own-access.ts";
import { addClusterOptions, type ClusterFlags } from "./shared/cluster.ts";
import { addServingOptions, runUntilSignal, type ServingFlags, sourceSettings } from "./shared/serving.ts";

export function define(command: Command): void {
  command.description("Reconcile Bundles, BundleDeployments and BundleSets, and serve artifacts.");
  addClusterOptions(command, "watch only this namespace (default: all)");
  addServingOptions(command).action(async (flags: ClusterFlags & ServingFlags) => {
    const settings = { ...sourceSettings(flags), namespace: flags.namespace };
    await runUntilSignal(
      await startController(await loadOwnAccess(flags), settings, createLog(flags.logLevel)),
    );
  });
}
