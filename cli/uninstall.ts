import type { Command } from "commander";
import { DEFAULT_NAMESPACE } from "../controller/installation/objects.ts";
import { ownResources, removeInstallation } from "../controller/installation/removal.ts";
import { Failure, plural } from "../src/failure.ts";
import { addClusterOptions, type ClusterFlags, connectToCluster } from "./shared/cluster.ts";
import { type OutputFlags, outputOption, printResult } from "./shared/output.ts";

export function define(command: Command): void {
  command
    .description(
      "Remove the controller, the CRDs and all their resources. The add-ons stay in their clusters.",
    )
    .option("--yes", "go ahead although there are resources")
    .addOption(outputOption());
  addClusterOptions(command, `where the controller is installed (default: ${DEFAULT_NAMESPACE})`).action(
    async (flags: ClusterFlags & OutputFlags & { yes?: boolean }) => {
      const { api } = await connectToCluster(flags);
      const count = flags.yes ? 0 : (await ownResources(api)).length;
      if (count > 0)
        throw new Failure(
          "ApprovalRequired",
          `this deletes ${plural(count, "resource")} from the cluster at ${api.server.host}, though not their add-ons; save them with kubectl get kubebundle -A -o yaml, and add --yes`,
        );
      const removed = await removeInstallation(api, flags.namespace ?? DEFAULT_NAMESPACE);
      printResult(
        flags,
        { removed },
        () =>
          removed.map(({ kind, name }) => `${kind} ${name} is removed`).join("\n") || "nothing is installed",
      );
    },
  );
}
