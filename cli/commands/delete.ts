import type { Command } from "commander";
import { remainingInventoryWork } from "../../src/apply/health/remaining.ts";
import { uninstall } from "../../src/apply/prune/uninstall.ts";
import { Failure, listSome } from "../../src/base/failure.ts";
import { printResult } from "../output/print.ts";
import { addInstanceOptions, Instance, type InstanceFlags } from "../wait/apply-loop.ts";

export function define(command: Command): void {
  command
    .description(
      "Delete the objects that `bundle apply` installed. CRDs, Namespaces, PersistentVolumes and PersistentVolumeClaims are kept.",
    )
    .option("--orphan", "keep all objects, and remove only their owner annotations and the inventory");
  addInstanceOptions(command, { isNameRequired: true }).action(
    async (flags: InstanceFlags & { orphan?: boolean }) => {
      const instance = await Instance.open(flags);
      const { inventory, owner } = await instance.openContext();
      if (inventory.state.holder === undefined) {
        const { namespace, name } = owner.inventory;
        throw new Failure(
          "InvalidSpec",
          `nothing is installed as ${owner.name}: there is no Secret ${namespace}/${name}; check --name, -n and --inventory-namespace`,
        );
      }
      const { pending } = await instance.converge(async (context) => ({
        pending: await uninstall(context, { keepObjects: flags.orphan }),
        notes: [],
        remaining: remainingInventoryWork(context.inventory, context.inventory.entries),
      }));
      printResult(flags, instance.report(pending), () =>
        pending.length > 0
          ? `${owner.name}: not waiting for ${listSome(pending)}; run this again to finish`
          : `${owner.name}: uninstalled`,
      );
    },
  );
}
