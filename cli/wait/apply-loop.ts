import { type Command, Option } from "commander";
import { durationMs } from "../../schemas/api/duration.ts";
import { NamespaceName } from "../../schemas/api/resource.ts";
import { describeId } from "../../schemas/external/object.ts";
import { type ApplyContext, type Change, openApplyContext } from "../../src/apply/context.ts";
import { ProgressDeadline } from "../../src/apply/health/progress-deadline.ts";
import { ownerOf } from "../../src/apply/ownership/owner.ts";
import { type ApplyResult, describeWait } from "../../src/apply/result.ts";
import { backoffMs, sleep } from "../../src/base/concurrency.ts";
import { Failure } from "../../src/base/failure.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import { Discovery } from "../../src/kube/discovery.ts";
import { durationArgument, nameArgument } from "../flags/arguments.ts";
import { addClusterOptions, type ClusterFlags, connectToCluster } from "../flags/cluster.ts";
import { type OutputFlags, outputOption, printNote } from "../output/print.ts";
import { Retries } from "./retries.ts";

export interface InstanceFlags extends ClusterFlags, OutputFlags {
  name?: string;
  inventoryNamespace?: string;
  force?: boolean;
  wait: boolean;
  timeout: string;
}

export function addInstanceOptions(
  command: Command,
  { isNameRequired }: { isNameRequired: boolean },
): Command {
  command
    .addOption(
      new Option("--name <name>", "the installation's name, as a deployment's instance")
        .argParser(nameArgument())
        .makeOptionMandatory(isNameRequired),
    )
    .option(
      "--inventory-namespace <name>",
      "where the inventory is kept (default: kube-system)",
      nameArgument(NamespaceName),
    )
    .option("--force", "go on although a BundleDeployment holds this name")
    .option("--no-wait", "do not wait for objects to become healthy or to go")
    .option("--timeout <duration>", "how long to wait without progress", durationArgument, "5m")
    .addOption(outputOption());
  return addClusterOptions(command, "with --name, the installation's identity");
}

/** One installation in the caller's cluster, with no controller. */
export class Instance {
  readonly namespace: string;
  readonly api: KubeApi;
  readonly #changes: Change[] = [];
  readonly #flags: InstanceFlags;

  private constructor(api: KubeApi, namespace: string, flags: InstanceFlags) {
    this.api = api;
    this.namespace = namespace;
    this.#flags = flags;
  }

  static async open(flags: InstanceFlags): Promise<Instance> {
    const { api, namespace } = await connectToCluster(flags);
    return new Instance(api, namespace, flags);
  }

  /** Reads the inventory. It fails if a BundleDeployment holds this name. */
  async openContext(): Promise<ApplyContext> {
    const { name = "", inventoryNamespace, force } = this.#flags;
    const target = { api: this.api, discovery: new Discovery(this.api, new Map()) };
    const context = await openApplyContext(target, ownerOf(this.namespace, name, inventoryNamespace));
    const { holder } = context.inventory.state;
    if (!holder || force) return context;
    throw new Failure(
      "InstanceConflict",
      `${context.owner.name} belongs to the BundleDeployment ${holder}; change that instead, or, if no controller runs it, add --force`,
    );
  }

  /** Reconciles until nothing is pending, and prints what it waits for. With --no-wait it reconciles once. */
  async converge(reconcile: (context: ApplyContext) => Promise<ApplyResult>): Promise<ApplyResult> {
    const { wait, timeout } = this.#flags;
    const deadline = new ProgressDeadline();
    const retries = new Retries(wait ? durationMs(timeout) : -1);
    let printed = "";
    for (let round = 1; ; round++) {
      let message: string;
      try {
        const context = await this.openContext();
        const result = await reconcile(context).finally(() => this.#printChanges(context.changes));
        if (!wait || result.pending.length === 0) return result;
        retries.reset();
        message = `waiting for ${describeWait(result)}`;
        const reading = { ...result, input: "", wasReady: false };
        if (deadline.onWaiting(reading, durationMs(timeout), Date.now()).hasTimedOut)
          throw new Failure("TimedOut", `no progress for ${timeout} (--timeout), ${message}`);
      } catch (error) {
        if (!(error instanceof Failure)) throw error;
        retries.tolerate(error);
        message = `trying again: ${error.message}`;
      }
      if (message !== printed) printNote(message);
      printed = message;
      await sleep(backoffMs(round, 100, 2000), undefined);
    }
  }

  report(pending: string[]): object {
    const changes = this.#changes.map(({ id, action }) => ({ ...id, action }));
    return { namespace: this.namespace, name: this.#flags.name, changes, awaited: pending };
  }

  #printChanges(changes: Change[]): void {
    for (const change of changes) {
      this.#changes.push(change);
      printNote(`${change.action} ${describeId(change.id)}`);
    }
  }
}
