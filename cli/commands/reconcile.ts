import type { Command } from "commander";
import { isFailing } from "../../controller/runtime/conditions.ts";
import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import { durationMs } from "../../schemas/api/duration.ts";
import { Failure } from "../../src/base/failure.ts";
import { valueAt } from "../../src/base/json.ts";
import { reportOf } from "../../src/status/reports.ts";
import { durationArgument } from "../flags/arguments.ts";
import { addClusterOptions, type ClusterFlags, connectToCluster } from "../flags/cluster.ts";
import { deletedFailure, findResource } from "../flags/resource.ts";
import { type OutputFlags, outputOption, printResult } from "../output/print.ts";
import { formatRelatedResources } from "../output/status.ts";
import { KINDS, watchResources } from "../wait/watch-resources.ts";

export function define(command: Command): void {
  command
    .description(
      "Reconcile a resource immediately, and show the result. Exits with 1 if the reconcile failed.",
    )
    .argument("<resource>", "the Bundle, BundleDeployment or BundleSet, as NAME or KIND/NAME")
    .option("--timeout <duration>", "how long to wait for the reconcile", durationArgument, "5m")
    .addOption(outputOption());
  addClusterOptions(command, "the resource's namespace").action(
    async (text: string, flags: ClusterFlags & OutputFlags & { timeout: string }) => {
      const { api, namespace } = await connectToCluster(flags);
      const { type, resource } = await findResource(api, KINDS, namespace, text);
      const what = `the ${type.kind} ${namespace}/${resource.metadata.name}`;
      if (valueAt(resource, "spec", "suspend") === true)
        throw new Failure("Suspended", `${what} is suspended; run bundle resume first`);
      const { key } = ANNOTATIONS.requestedAt;
      await api.patch(type, resource.metadata, {
        metadata: { annotations: { [key]: new Date().toISOString() } },
      });

      for await (const { resources } of watchResources(api, namespace, durationMs(flags.timeout))) {
        const current = resources.find(({ metadata }) => metadata.uid === resource.metadata.uid);
        if (!current) throw deletedFailure(resource);
        // If someone has requested another reconcile in the meantime, its result is as good as ours.
        if (current.status?.lastHandledReconcileAt !== current.metadata.annotations?.[key]) continue;
        const report = reportOf(current);
        printResult(flags, report, () => formatRelatedResources([report], []));
        if (isFailing(current.status)) process.exitCode = 1;
        return;
      }
      throw new Failure(
        "TimedOut",
        `${what} was not reconciled within ${flags.timeout}; check that a controller is running, and that neither the resource nor its Cluster is paused`,
      );
    },
  );
}
