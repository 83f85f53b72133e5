import type { HandOver } from "../../../schemas/api/bundle-deployment.ts";
import type { ApplyContext } from "../context.ts";
import { beginDeletion, runHooks } from "../helm-hooks.ts";
import { type FindClaimant, prune } from "./prune.ts";

export interface UninstallOptions {
  keepObjects?: boolean | undefined;
  handOver?: HandOver | undefined;
  findClaimant?: FindClaimant | undefined;
}

const NOTHING = { uids: new Set<string>(), requiredParents: new Set<string>() };

/** Takes our marks off all that the inventory lists. */
export async function orphanAll(context: ApplyContext): Promise<void> {
  await prune(context, context.inventory.entries, { ...NOTHING, everything: true });
}

/** Removes, or lets go of, all that the inventory lists, and then the inventory. Gives what is awaited. */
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
      const scope = { ...NOTHING, managers: handOver?.managers, findClaimant };
      const { awaited, claimed } = await prune(context, entries, scope);
      return [...awaited, ...claimed.map((note) => `another deployment to take an object over (${note})`)];
    };
    for (const step of [
      () => runHooks(context, hooks, "pre"),
      () => remove(false),
      () => runHooks(context, hooks, "post"),
      // As with Helm: it may hold the password to the data that stays.
      async () => {
        const secrets = inventory.entries.filter(({ hook, kind }) => hook && kind === "Secret");
        return (await prune(context, secrets, { ...NOTHING, everything: true })).awaited;
      },
      () => remove(true),
    ]) {
      const awaited = await step();
      if (awaited.length > 0) return awaited;
    }
  }
  await inventory.remove();
  return [];
}
