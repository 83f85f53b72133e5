import { type Command, Option } from "commander";
import { durationMs } from "../../schemas/api/duration.ts";
import { NamespaceName } from "../../schemas/api/resource.ts";
import type { ApplyContext } from "../../src/apply/context.ts";
import { describeFullPrune } from "../../src/apply/preconditions.ts";
import { type ApplyResult, describeWait } from "../../src/apply/result.ts";
import { Failure, plural } from "../../src/base/failure.ts";
import { Redactor, secretValuesIn } from "../../src/base/redact.ts";
import { executePlan, planDeployment } from "../../src/deploy/deploy.ts";
import { loadDesiredState } from "../../src/deploy/desired-state.ts";
import { dryRunPlan } from "../../src/deploy/dry-run.ts";
import type { Plan, PlanOptions } from "../../src/deploy/plan.ts";
import { getServerVersion, listApis } from "../../src/kube/discovery.ts";
import { holdsChart } from "../../src/manifest/classify.ts";
import { render, renderAndSample, type Rendering } from "../../src/render/render.ts";
import { nameArgument } from "../flags/arguments.ts";
import { addSourceOptions, loadBundle, SOURCE_HELP, type SourceFlags } from "../flags/bundle-source.ts";
import { addChartOptions, addRenderOptions, readRenderInputs, type RenderFlags } from "../flags/render.ts";
import { UsageError } from "../flags/usage-error.ts";
import { formatObjectChange } from "../output/diff.ts";
import { printNote, printResult, printWarning } from "../output/print.ts";
import { addInstanceOptions, Instance, type InstanceFlags } from "../wait/apply-loop.ts";

interface Flags
  extends InstanceFlags, SourceFlags, RenderFlags, Pick<PlanOptions, "createNamespace" | "prune"> {
  defaultNamespace?: string;
  filename?: string;
  dryRun?: boolean;
  approve?: boolean;
}

/** The flags that are allowed with -f. The documents in the file provide every other setting. */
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
      "Apply a bundle once, wait until its objects are healthy, and prune the objects that were removed from it. No controller is needed.",
    )
    .argument("[source]", SOURCE_HELP)
    .option(
      "-f, --filename <file>",
      "apply the Bundles and BundleDeployments in this file instead of a source",
    )
    .option("--dry-run", "show what would change, and exit with 1 if there are changes")
    .option(
      "--default-namespace <name>",
      "the namespace for objects that do not set one (default: the value of -n)",
      nameArgument(NamespaceName),
    )
    .option("--create-namespace", "create the default namespace if it does not exist")
    .addOption(
      new Option(
        "--prune <when>",
        "when to delete objects that were removed from the bundle (default: AfterHealthy)",
      ).choices(["AfterHealthy", "BeforeApply", "Never"]),
    )
    .option("--approve", "continue even if every installed object would be pruned");
  addSourceOptions(
    addChartOptions(addRenderOptions(addInstanceOptions(command, { isNameRequired: false }))),
  ).action(async (source: string | undefined, flags: Flags) => {
    if (flags.filename === undefined) {
      if (!source || !flags.name)
        throw new UsageError(
          "specify a source and --name, or -f with a file of Bundle and BundleDeployment documents",
        );
      return applySource(source, flags);
    }
    const extra = command.options.find(
      (option) =>
        !FILE_FLAGS.includes(option.attributeName()) &&
        command.getOptionValueSource(option.attributeName()) === "cli",
    );
    if (source ?? extra) throw new UsageError(`${extra?.long ?? "a source"} cannot be used with -f`);
    const { applyFile } = await import("../wait/apply-file.ts");
    return applyFile(flags.filename, durationMs(flags.timeout), flags);
  });
}

async function applySource(source: string, flags: Flags): Promise<void> {
  const tree = await loadBundle(source, flags);
  const instance = await Instance.open(flags);
  const defaultNamespace = flags.defaultNamespace ?? instance.namespace;
  const inputs = {
    ...(await readRenderInputs(flags)),
    builtIns: { KUBERNETES_VERSION: await getServerVersion(instance.api) },
  };
  const apis = holdsChart(tree) ? await listApis(instance.api) : undefined;
  const renderOnce = (): Promise<Rendering> =>
    render(tree, inputs, flags.limit, { releaseName: flags.name, namespace: defaultNamespace, apis });
  const rendering = await renderAndSample(renderOnce);
  rendering.warnings.forEach(printWarning);

  const redactor = new Redactor();
  const planIn = async (context: ApplyContext): Promise<Plan> => {
    const desired = await loadDesiredState(context, rendering, {
      defaultNamespace,
      renderAgain: async () => (await renderOnce()).objects,
      addSecrets: (values) => redactor.addSecrets(values),
    });
    return planDeployment(context, desired, { prune: flags.prune, createNamespace: flags.createNamespace });
  };
  const redact = (error: unknown): never => {
    throw error instanceof Failure ? new Failure(error.reason, redactor.redact(error.message), error) : error;
  };
  redactor.addSecrets(secretValuesIn(rendering.objects));
  if (flags.dryRun) return dryRun(await instance.openContext(), planIn, flags).catch(redact);

  const result = await instance.converge((context) => execute(context, planIn, flags).catch(redact));
  const count = plural(rendering.roles.filter((role) => role !== "hook").length, "object");
  if (result.pending.length === 0) result.notes.forEach(printNote);
  printResult(flags, instance.report(result.pending), () =>
    result.pending.length > 0
      ? `${flags.name ?? ""}: not waiting for ${describeWait(result)}; run this again to finish and prune`
      : `${flags.name ?? ""}: ${count} applied and healthy`,
  );
}

type Planner = (context: ApplyContext) => Promise<Plan>;

async function execute(context: ApplyContext, planIn: Planner, flags: Flags): Promise<ApplyResult> {
  const plan = await planIn(context);
  const warning = fullPruneWarning(plan, flags);
  if (warning && !plan.blocker) throw new Failure("ApprovalRequired", warning);
  const { outcome } = await executePlan(context, plan, { writer: { holder: "" } });
  if (outcome instanceof Failure) throw outcome;
  return outcome;
}

async function dryRun(context: ApplyContext, planIn: Planner, flags: Flags): Promise<void> {
  const plan = await planIn(context);
  const { changes, failure } = await dryRunPlan(context, plan);
  const warning = fullPruneWarning(plan, flags);
  if (warning) printWarning(warning);
  printResult(flags, { differs: changes.length > 0, objects: changes }, () =>
    changes.map(formatObjectChange).join("\n"),
  );
  if (failure) throw failure;
  if (changes.length > 0) process.exitCode = 1;
  else printNote("no difference");
}

function fullPruneWarning({ fullPrune }: Plan, { approve }: Flags): string | undefined {
  if (approve || fullPrune.length === 0) return undefined;
  return `this bundle ${describeFullPrune(fullPrune)}; check --name, and if this is intended, add --approve`;
}
