import type { Command } from "commander";
import { describeId, idOf } from "../../schemas/external/object.ts";
import { Failure, listSome, plural } from "../../src/base/failure.ts";
import { textAt } from "../../src/base/json.ts";
import { ownResources, removeInstallation } from "../../src/install/uninstall.ts";
import { addClusterOptions, type ClusterFlags, connectToCluster } from "../flags/cluster.ts";
import { type OutputFlags, outputOption, printResult, printWarning } from "../output/print.ts";

export function define(command: Command): void {
  command
    .description(
      "Remove the controller, the CRDs, and all kubebundle resources in every namespace. The add-ons keep running in their clusters.",
    )
    .option("--yes", "confirm the deletion of existing Bundles, BundleDeployments and BundleSets")
    .addOption(outputOption());
  addClusterOptions(command).action(async (flags: ClusterFlags & OutputFlags & { yes?: boolean }) => {
    const { api } = await connectToCluster(flags);
    const resources = (await ownResources(api)).map(({ object }) => object);
    const rolling = resources.filter(
      (object) => textAt(object, "status", "release") !== textAt(object, "status", "stableRelease"),
    );
    if (rolling.length > 0)
      printWarning(
        `${listSome(rolling.map((object) => describeId(idOf(object))))}: its rollout has not finished. If you create the set again, it installs its newest release in every cluster at once, so pin its Bundles first`,
      );
    if (resources.length > 0 && !flags.yes)
      throw new Failure(
        "ApprovalRequired",
        `this deletes ${plural(resources.length, "resource")} from every namespace of the cluster at ${api.server.host}, but not their add-ons; save the resources with kubectl get kubebundle -A -o yaml, and add --yes`,
      );
    const removed = await removeInstallation(api);
    printResult(
      flags,
      { removed },
      () =>
        removed.map(({ kind, name }) => `${kind} ${name} is removed`).join("\n") || "nothing is installed",
    );
  });
}
