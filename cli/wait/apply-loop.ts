// This folder holds the loops of the commands that wait. This file reconciles one instance for `bundle apply` and
// `bundle delete` until nothing is pending. `apply-file.ts` waits for `apply -f`, and `watch-resources.ts` watches the
// resources of a running controller.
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
      new Option(
        "--name <name>",
        "the instance name of the installation, like spec.instance of a BundleDeployment",
      )
        .argParser(nameArgument())
        .makeOptionMandatory(isNameRequired),
    )
    .option(
      "--inventory-namespace <name>",
      "the namespace of the inventory Secret (default: kube-system)",
      nameArgument(NamespaceName),
    )
    .option("--force", "continue even if a BundleDeployment manages this instance")
    .option("--no-wait", "do not wait for objects to become healthy or to be deleted")
    .option("--timeout <duration>", "how long to wait without progress", durationArgument, "5m")
    .addOption(outputOption());
  return addClusterOptions(command, "the namespace that identifies the installation, together with --name");
}

/** One installation in the user's cluster, applied by a command and not by a controller. */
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

  /** Reads the inventory. Fails if a BundleDeployment manages this instance, unless --force is set. */
  async openContext(): Promise<ApplyContext> {
    const { name = "", inventoryNamespace, force } = this.#flags;
    const target = { api: this.api, discovery: new Discovery(this.api, new Map()) };
    const context = await openApplyContext(target, ownerOf(this.namespace, name, inventoryNamespace));
    const { holder } = context.inventory.state;
    if (!holder || force) return context;
    throw new Failure(
      "InstanceConflict",
      `${context.owner.name} belongs to the BundleDeployment ${holder}; change that BundleDeployment instead, or add --force if no controller manages it`,
    );
  }

  /** Reconciles until nothing is pending, and prints the pending objects. With --no-wait, reconciles only once. */
  async converge(reconcile: (context: ApplyContext) => Promise<ApplyResult>): Promise<ApplyResult> {
    const { wait, timeout } = this.#flags;
    const deadline = new ProgressDeadline();
    const retries = new Retries(wait ? durationMs(timeout) : -1);
    let printed = "";
    for (let round = 1; ; round++) {
      let message: string;
      try {
        const context = await this.openContext();
        const result = await reconcile({ ...context, onChange: (change) => this.#printChange(change) });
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

  #printChange(change: Change): void {
    this.#changes.push(change);
    printNote(`${change.action} ${describeId(change.id)}`);
  }
}
