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
      "the kubeconfig (default: $KUBECONFIG, then ~/.kube/config, then the pod's own)",
    )
    .option("--context <name>", "the kubeconfig's context");
  return namespaceHelp ? command.option("-n, --namespace <name>", namespaceHelp) : command;
}

export async function connectToCluster(flags: ClusterFlags): Promise<{ api: KubeApi; namespace: string }> {
  const access = await loadKubeconfig(flags);
  return { api: new KubeApi(new Connection(access)), namespace: flags.namespace ?? access.namespace };
}
