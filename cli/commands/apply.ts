import { type Command, Option } from "commander";
import { durationMs } from "../../schemas/api/duration.ts";
import { NamespaceName } from "../../schemas/api/resource.ts";
import { applyAll, type ApplyOptions, describeWait } from "../../src/apply/apply.ts";
import { type ApplyContext, combineFailures } from "../../src/apply/context.ts";
import { dryRunApply } from "../../src/apply/dry-run.ts";
import { assertNoDroppedVersions, describeFullPrune, findFullPrune } from "../../src/apply/preconditions.ts";
import { type DesiredState, resolveObjects } from "../../src/apply/resolve.ts";
import { Failure, plural } from "../../src/base/failure.ts";
import { Redactor, secretValuesIn } from "../../src/base/redact.ts";
import { restoreGeneratedValues } from "../../src/deploy/generated-values.ts";
import { getServerVersion, listApis } from "../../src/kube/discovery.ts";
import { holdsChart } from "../../src/manifest/classify.ts";
import { render, renderAndSample, type Rendering } from "../../src/render/render.ts";
import { nameArgument } from "../flags/arguments.ts";
import { addSourceOptions, loadBundle, SOURCE_HELP, type SourceFlags } from "../flags/bundle-source.ts";
import { addChartOptions, addRenderOptions, type RenderFlags, renderInputs } from "../flags/render.ts";
import { UsageError } from "../flags/usage-error.ts";
import { formatObjectChange } from "../output/diff.ts";
import { printNote, printResult, printWarning } from "../output/print.ts";
import { addInstanceOptions, Instance, type InstanceFlags } from "../wait/apply-loop.ts";

interface Flags
  extends
    InstanceFlags,
    SourceFlags,
    RenderFlags,
    Pick<ApplyOptions, "defaultNamespace" | "createNamespace" | "prune"> {
  filename?: string;
  dryRun?: boolean;
  approve?: boolean;
}

/** With a file, its documents say all the rest. */
const FILE_FLAGS = [
  "filename",
  "force",
  "approve",
  "timeout",
  "output",
  "kubeconfig",
  "context",
  "namespace",
  "limit",
  "allowLinkLocal",
];

export function define(command: Command): void {
  command
    .description(
      "Apply a bundle once, wait for its health, and prune what it no longer has. It needs no controller.",
    )
    .argument("[source]", SOURCE_HELP)
    .option("-f, --filename <file>", "run the Bundle and BundleDeployment documents of this file instead")
    .option("--dry-run", "show what would change, and exit with 1 if anything would")
    .option(
      "--default-namespace <name>",
      "for objects that name none (default: -n)",
      nameArgument(NamespaceName),
    )
    .option("--create-namespace", "create that namespace if it is missing")
    .addOption(
      new Option("--prune <when>", "when old objects are deleted (default: AfterHealthy)").choices([
        "AfterHealthy",
        "BeforeApply",
        "Never",
      ]),
    )
    .option("--approve", "go on although everything that is installed would be pruned");
  addSourceOptions(
    addChartOptions(addRenderOptions(addInstanceOptions(command, { isNameRequired: false }))),
  ).action(async (source: string | undefined, flags: Flags) => {
    if (flags.filename === undefined) {
      if (!source || !flags.name)
        throw new UsageError(
          "give a source and --name, or -f with a file of Bundle and BundleDeployment documents",
        );
      return applySource(source, flags);
    }
    const extra = command.options.find(
      (option) =>
        !FILE_FLAGS.includes(option.attributeName()) &&
        command.getOptionValueSource(option.attributeName()) === "cli",
    );
    if (source ?? extra) throw new UsageError(`${extra?.long ?? "a source"} does not go with -f`);
    const { applyFile } = await import("../wait/apply-file.ts");
    return applyFile(flags.filename, durationMs(flags.timeout), flags);
  });
}

async function applySource(source: string, flags: Flags): Promise<void> {
  const tree = await loadBundle(source, flags);
  const instance = await Instance.open(flags);
  const defaultNamespace = flags.defaultNamespace ?? instance.namespace;
  const inputs = {
    ...(await renderInputs(flags)),
    builtIns: { KUBERNETES_VERSION: await getServerVersion(instance.api) },
  };
  const apis = holdsChart(tree) ? await listApis(instance.api) : undefined;
  const renderOnce = (): Promise<Rendering> =>
    render(tree, inputs, flags.limit, { releaseName: flags.name, namespace: defaultNamespace, apis });
  const rendering = await renderAndSample(renderOnce);
  rendering.warnings.forEach(printWarning);
  const options = { ...flags, defaultNamespace, releaseName: rendering.releaseName, roles: rendering.roles };

  const redactor = new Redactor();
  const withPlaced = async <T>(
    context: ApplyContext,
    work: (placed: DesiredState) => Promise<T>,
  ): Promise<T> => {
    try {
      const { objects, secrets } = await restoreGeneratedValues(context, {
        ...rendering,
        defaultNamespace,
        renderAgain: async () => (await renderOnce()).objects,
      });
      redactor.addSecrets([...secrets, ...secretValuesIn(objects)]);
      const placed = await resolveObjects(objects, context.discovery, options);
      await assertNoDroppedVersions(context, placed);
      return await work(placed);
    } catch (error) {
      throw error instanceof Failure
        ? new Failure(error.reason, redactor.redact(error.message), error)
        : error;
    }
  };
  if (flags.dryRun) {
    const context = await instance.session();
    return withPlaced(context, (placed) => dryRun(context, placed, options));
  }

  const synced = await instance.converge((context) =>
    withPlaced(context, (placed) => {
      const wipeOut = unapprovedFullPrune(context, placed, flags);
      if (wipeOut) throw new Failure("ApprovalRequired", wipeOut);
      Object.assign(context.inventory, { holder: "", finished: undefined });
      return applyAll(context, placed, options);
    }),
  );
  const count = plural(rendering.roles.filter((role) => role !== "hook").length, "object");
  if (synced.awaited.length === 0) synced.notes.forEach(printNote);
  printResult(flags, instance.report(synced.awaited), () =>
    synced.awaited.length > 0
      ? `${flags.name ?? ""}: not waiting for ${describeWait(synced)}; run this again to finish and prune`
      : `${flags.name ?? ""}: ${count} applied and healthy`,
  );
}

async function dryRun(
  context: ApplyContext,
  placed: DesiredState,
  flags: Omit<Flags, "releaseName">,
): Promise<void> {
  const { changes, failures } = await dryRunApply(context, placed, flags);
  const wipeOut = unapprovedFullPrune(context, placed, flags);
  if (wipeOut) printWarning(wipeOut);
  printResult(flags, { differs: changes.length > 0, objects: changes }, () =>
    changes.map(formatObjectChange).join("\n"),
  );
  if (failures.length > 0) throw combineFailures(failures, "ApplyFailed");
  if (changes.length > 0) process.exitCode = 1;
  else printNote("no difference");
}

function unapprovedFullPrune(
  { inventory }: ApplyContext,
  placed: DesiredState,
  { approve, prune }: Pick<Flags, "approve" | "prune">,
): string | undefined {
  const doomed = approve || prune === "Never" ? [] : findFullPrune(inventory.entries, placed);
  return doomed.length > 0
    ? `this bundle ${describeFullPrune(doomed)}; check --name, and if that is meant, add --approve`
    : undefined;
}
