import type { Command } from "commander";
import { addClusterOptions, type ClusterFlags, connectToCluster } from "../flags/cluster.ts";
import { findResource } from "../flags/resource.ts";
import { type OutputFlags, outputOption, printResult } from "../output/print.ts";
import { KINDS } from "../wait/watch-resources.ts";

function defineSetSuspend(command: Command, suspended: boolean): void {
  command
    .argument("<resource>", "the Bundle, BundleDeployment or BundleSet, as NAME or KIND/NAME")
    .addOption(outputOption());
  addClusterOptions(command, "the resource's namespace").action(
    async (text: string, flags: ClusterFlags & OutputFlags) => {
      const { api, namespace } = await connectToCluster(flags);
      const { type, resource } = await findResource(api, KINDS, namespace, text);
      const { kind } = type;
      const { metadata } = resource;
      await api.patch(type, metadata, { spec: { suspend: suspended || null } });
      printResult(
        flags,
        { kind, namespace, name: metadata.name, suspended },
        () => `the ${kind} ${namespace}/${metadata.name} is ${suspended ? "suspended" : "resumed"}`,
      );
    },
  );
}

export function define(command: Command): void {
  defineSetSuspend(command, true);
}

export const resume = { define: (command: Command): void => defineSetSuspend(command, false) };
