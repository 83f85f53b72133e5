import type { Command } from "commander";
import { KubeApi } from "../../src/kube/client.ts";
import { type KubeconfigChoice, loadKubeconfig } from "../../src/kube/config/load.ts";
import { Connection } from "../../src/kube/transport/connection.ts";

export interface ClusterFlags extends KubeconfigChoice {
  namespace?: string | undefined;
}

export function addClusterOptions(command: Command, namespaceHelp?: string): Command {
  command
    .option(
      "--kubeconfig <file>",
      "the kubeconfig file (default: $KUBECONFIG, then ~/.kube/config, then the pod's ServiceAccount)",
    )
    .option("--context <name>", "the kubeconfig context to use (default: the current context)");
  return namespaceHelp ? command.option("-n, --namespace <name>", namespaceHelp) : command;
}

export async function connectToCluster(flags: ClusterFlags): Promise<{ api: KubeApi; namespace: string }> {
  const config = await loadKubeconfig(flags);
  return { api: new KubeApi(new Connection(config)), namespace: flags.namespace ?? config.namespace };
}
