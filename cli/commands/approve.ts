import type { Command } from "commander";
import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import { BUNDLE_DEPLOYMENT } from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE_SET } from "../../schemas/api/bundle-set.ts";
import { PendingApprovals } from "../../schemas/api/resource.ts";
import { Failure, listSome } from "../../src/base/failure.ts";
import { valueAt } from "../../src/base/json.ts";
import { approvalsOf } from "../../src/status/approvals.ts";
import { collect } from "../flags/arguments.ts";
import { addClusterOptions, type ClusterFlags, connectToCluster } from "../flags/cluster.ts";
import { findResource } from "../flags/resource.ts";
import { type OutputFlags, outputOption, printResult } from "../output/print.ts";

/**
 * How many previous approvals are kept. They are needed because a fleet reaches the same step one cluster at
 * a time.
 */
const MAX_KEPT = 20;

export function define(command: Command): void {
  command
    .description(
      "Approve the steps that a resource currently lists in status.pendingApprovals. Later steps need a new approval.",
    )
    .argument("<resource>", "the BundleSet or BundleDeployment, as NAME or KIND/NAME")
    .option("--id <id>", "approve only the step with this ID (repeatable)", collect)
    .addOption(outputOption());
  addClusterOptions(command, "the resource's namespace").action(
    async (text: string, flags: ClusterFlags & OutputFlags & { id?: string[] }) => {
      const { api, namespace } = await connectToCluster(flags);
      const { type, resource } = await findResource(api, [BUNDLE_SET, BUNDLE_DEPLOYMENT], namespace, text);
      const pending = PendingApprovals.parse(valueAt(resource, "status", "pendingApprovals")) ?? [];
      const unknown = flags.id?.filter((id) => !pending.some((approval) => approval.id === id)) ?? [];
      if (pending.length === 0 || unknown.length > 0) {
        const problem =
          pending.length === 0
            ? "is not waiting for an approval"
            : `is not waiting for the approval ${listSome(unknown)}; its pending approvals are ${listSome(pending.map(({ id }) => id))}`;
        throw new Failure(
          "InvalidSpec",
          `the ${type.kind} ${namespace}/${resource.metadata.name} ${problem}`,
        );
      }
      const approved = pending.filter(({ id }) => flags.id?.includes(id) ?? true);
      const ids = [...new Set([...approvalsOf(resource).slice(-MAX_KEPT), ...approved.map(({ id }) => id)])];
      await api.patch(type, resource.metadata, {
        metadata: { annotations: { [ANNOTATIONS.approved.key]: ids.join() } },
      });
      printResult(flags, { approved }, () =>
        approved.map(({ message }) => `approved: ${message}`).join("\n"),
      );
    },
  );
}
