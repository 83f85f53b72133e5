import { type Command, Option } from "commander";
import { durationMs } from "../../schemas/api/duration.ts";
import { NamespaceName } from "../../schemas/api/resource.ts";
import { describeId } from "../../schemas/external/object.ts";
import { type ApplyResult, describeWait } from "../../src/apply/apply.ts";
import type { ApplyContext, Change } from "../../src/apply/context.ts";
import { ProgressDeadline } from "../../src/apply/health/progress-deadline.ts";
import { Inventory } from "../../src/apply/inventory.ts";
import { ownerOf } from "../../src/apply/ownership/owner.ts";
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
  readonly changes: Change[] = [];
  readonly namespace: string;
  readonly api: KubeApi;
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

  async session(): Promise<ApplyContext> {
    const { name = "", inventoryNamespace, force } = this.#flags;
    const [api, owner] = [this.api, ownerOf(this.namespace, name, inventoryNamespace)];
    const inventory = await Inventory.load(api, owner);
    if (inventory.holder && !force) {
      throw new Failure(
        "InstanceConflict",
        `${owner.name} belongs to the BundleDeployment ${inventory.holder}; change that instead, or, if no controller runs it, add --force`,
      );
    }
    const onChange = (change: Change): void => {
      this.changes.push(change);
      printNote(`${change.action} ${describeId(change.id)}`);
    };
    return { api, discovery: new Discovery(api, new Map()), owner, inventory, live: new Map(), onChange };
  }

  /** Runs passes until nothing is awaited, saying what is. Without waiting, it gives what the first one left. */
  async converge(ctx: (context: ApplyContext) => Promise<ApplyResult>): Promise<ApplyResult> {
    const { wait, timeout } = this.#flags;
    const deadline = new ProgressDeadline();
    const retries = new Retries(wait ? durationMs(timeout) : -1);
    for (let round = 1, said = ""; ; round++) {
      let news: string;
      try {
        const synced = await ctx(await this.session());
        if (!wait || synced.awaited.length === 0) return synced;
        retries.reset();
        news = `waiting for ${describeWait(synced)}`;
        const state = { ...synced, input: "", wasReady: false };
        if (deadline.onWaiting(state, durationMs(timeout), Date.now()).hasTimedOut)
          throw new Failure("TimedOut", `no progress for ${timeout} (--timeout), ${news}`);
      } catch (error) {
        if (!(error instanceof Failure)) throw error;
        retries.tolerate(error);
        news = `trying again: ${error.message}`;
      }
      if (news !== said) printNote((said = news));
      await sleep(backoffMs(round, 100, 2000), undefined);
    }
  }

  report(awaited: string[]): object {
    const changes = this.changes.map(({ id, action }) => ({ ...id, action }));
    return { namespace: this.namespace, name: this.#flags.name, changes, awaited };
  }
}
