import { type Command, Option } from "commander";
import { durationMs } from "../../schemas/api/duration.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import { Failure } from "../../src/base/failure.ts";
import { isSameJson } from "../../src/base/json.ts";
import {
  type AnyResource,
  isRevisionRolledOut,
  relatedResources,
  type Report,
  reportOf,
  reportsOf,
} from "../../src/status/reports.ts";
import { durationArgument } from "../flags/arguments.ts";
import { addClusterOptions, type ClusterFlags, connectToCluster } from "../flags/cluster.ts";
import { deletedFailure, findResource } from "../flags/resource.ts";
import { UsageError } from "../flags/usage-error.ts";
import { type OutputFlags, outputOption, printResult, printWarning } from "../output/print.ts";
import { formatFleet, formatRelatedResources } from "../output/status.ts";
import { KINDS, watchResources } from "../wait/watch-resources.ts";

interface Flags extends ClusterFlags, OutputFlags {
  allNamespaces?: boolean;
  watch?: boolean;
  wait?: boolean;
  timeout?: string;
  revision?: string;
}

interface View {
  /** Whether the named resource is Ready. If none is named: whether there are resources and all are Ready. */
  ready: boolean;
  resources: Report[];
  missingBundles?: string[];
}

export function define(command: Command): void {
  command
    .description(
      "Show the status of every add-on in every cluster. For one resource, show its status and that of the related resources, from the registry to the clusters.",
    )
    .argument("[resource]", "a Bundle, BundleDeployment or BundleSet, as NAME or KIND/NAME")
    .addOption(new Option("-A, --all-namespaces", "show every namespace").conflicts("namespace"))
    .addOption(new Option("-w, --watch", "print the status again whenever it changes").conflicts("wait"))
    .option("--wait", "wait until the resource, or every resource, is Ready; exit with 1 on timeout")
    .option(
      "--revision <tag or digest>",
      "count the resource as Ready only when all its deployments run this revision",
    )
    .option(
      "--timeout <duration>",
      "how long to wait or watch (default: 10m with --wait, no limit with --watch)",
      durationArgument,
    )
    .addOption(outputOption());
  addClusterOptions(command, "the namespace to show").action(
    async (text: string | undefined, flags: Flags) => {
      if (text !== undefined && flags.allNamespaces)
        throw new UsageError("--all-namespaces cannot be used with a resource; pass its namespace with -n");
      if (flags.revision !== undefined && text === undefined)
        throw new UsageError("--revision needs a resource");
      if (flags.timeout && !flags.wait && !flags.watch)
        throw new UsageError("--timeout needs --wait or --watch");
      const { api, namespace } = await connectToCluster(flags);
      const subject =
        text === undefined ? undefined : (await findResource(api, KINDS, namespace, text)).resource;
      const print = (view: View): void =>
        printResult(flags, view, () =>
          view.missingBundles
            ? formatRelatedResources(view.resources, view.missingBundles)
            : formatFleet(view.resources, flags.allNamespaces === true),
        );

      const timeout = flags.timeout ?? (flags.wait ? "10m" : undefined);
      let view: View | undefined;
      let warned: string | undefined;
      for await (const { resources, watchError } of watchResources(
        api,
        flags.allNamespaces ? undefined : namespace,
        timeout ? durationMs(timeout) : undefined,
      )) {
        if (watchError && watchError !== warned) printWarning(`the status may be out of date: ${watchError}`);
        warned = watchError;
        const before = view;
        view = viewOf(resources, subject, flags.revision);
        if (!flags.watch && (view.ready || !flags.wait)) break;
        if (!flags.watch || isSameJson(before, view)) continue;
        if (flags.output === "text")
          process.stdout.write(process.stdout.isTTY ? "\x1b[H\x1b[2J" : before ? "---\n" : "");
        print(view);
      }
      if (view && !flags.watch) print(view);
      if (flags.wait && !view?.ready)
        throw new Failure(
          "TimedOut",
          `not Ready${flags.revision ? ` at ${flags.revision}` : ""} after ${timeout ?? ""}; the output says why`,
        );
    },
  );
}

function viewOf(all: AnyResource[], subject: KubeObject | undefined, revision: string | undefined): View {
  if (!subject) {
    const resources = reportsOf(all);
    return { ready: resources.length > 0 && resources.every(({ ready }) => ready), resources };
  }
  const current = all.find(({ metadata }) => metadata.uid === subject.metadata.uid);
  if (!current) throw deletedFailure(subject);
  const { resources, missing } = relatedResources(current, all);
  const reports = reportsOf(resources);
  const ready = reportOf(current).ready && (revision === undefined || isRevisionRolledOut(revision, reports));
  return { ready, resources: reports, missingBundles: missing };
}
