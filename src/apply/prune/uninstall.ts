import type { HandOver } from "../../../schemas/api/bundle-deployment.ts";
import type { ApplyContext } from "../context.ts";
import { beginDeletion, runHooks } from "../hooks/run.ts";
import type { InventoryWriter } from "../inventory.ts";
import { type FindClaimant, prune } from "./prune.ts";

export interface UninstallOptions {
  keepObjects?: boolean | undefined;
  handOver?: HandOver | undefined;
  findClaimant?: FindClaimant | undefined;
}

/** Removes our owner annotations from every object in the inventory. */
export async function orphanAll(context: ApplyContext): Promise<void> {
  await prune(context, context.inventory.entries, { everything: true });
}

/** Records that InstallOnce or HandOver has ended with this revision. From then on, an uninstall deletes nothing. */
export async function recordFinished(
  context: ApplyContext,
  revision: string,
  writer: InventoryWriter,
): Promise<void> {
  context.watch?.([]);
  context.inventory.update({ ...writer, finished: revision });
  await context.inventory.save();
}

/** Deletes or orphans every object in the inventory, and then deletes the inventory. Returns what is still pending. */
export async function uninstall(
  context: ApplyContext,
  { keepObjects, handOver, findClaimant }: UninstallOptions = {},
): Promise<string[]> {
  const { inventory } = context;
  if (keepObjects) {
    await orphanAll(context);
  } else {
    const hooks = await beginDeletion(context);
    const remove = async (areHooks: boolean): Promise<string[]> => {
      const entries = inventory.entries.filter(({ hook = false }) => hook === areHooks);
      const scope = { managers: handOver?.managers, findClaimant };
      const { pending, claimed } = await prune(context, entries, scope);
      return [...pending, ...claimed.map((note) => `another deployment to take an object over (${note})`)];
    };
    for (const step of [
      () => runHooks(context, hooks, "pre"),
      () => remove(false),
      () => runHooks(context, hooks, "post"),
      // A hook's Secret is kept, as with Helm, because it may contain the password for data that is kept.
      async () => {
        const secrets = inventory.entries.filter(({ hook, kind }) => hook && kind === "Secret");
        return (await prune(context, secrets, { everything: true })).pending;
      },
      () => remove(true),
    ]) {
      const pending = await step();
      if (pending.length > 0) return pending;
    }
  }
  await inventory.remove();
  return [];
}
