import type { HandOver } from "../../../schemas/api/bundle-deployment.ts";
import type { Session } from "../context.ts";
import { beginDeletion, runHooks } from "../helm-hooks.ts";
import { type FindClaimant, prune } from "./prune.ts";

export interface UninstallOptions {
  keepObjects?: boolean | undefined;
  handOver?: HandOver | undefined;
  findClaimant?: FindClaimant | undefined;
}

const NOTHING = { uids: new Set<string>(), containers: new Set<string>() };

/** Takes our marks off all that the inventory lists. */
export async function releaseAll(session: Session): Promise<void> {
  await prune(session, session.inventory.entries, { ...NOTHING, everything: true });
}

/** Removes, or lets go of, all that the inventory lists, and then the inventory. Gives what is awaited. */
export async function uninstall(
  session: Session,
  { keepObjects, handOver, findClaimant }: UninstallOptions = {},
): Promise<string[]> {
  const { inventory } = session;
  if (keepObjects) {
    await releaseAll(session);
  } else {
    const hooks = await beginDeletion(session);
    const remove = async (areHooks: boolean): Promise<string[]> => {
      const entries = inventory.entries.filter(({ hook = false }) => hook === areHooks);
      const scope = { ...NOTHING, managers: handOver?.managers, findClaimant };
      const { awaited, claimed } = await prune(session, entries, scope);
      return [...awaited, ...claimed.map((note) => `another deployment to take an object over (${note})`)];
    };
    for (const step of [
      () => runHooks(session, hooks, "pre"),
      () => remove(false),
      () => runHooks(session, hooks, "post"),
      // As with Helm: it may hold the password to the data that stays.
      async () => {
        const secrets = inventory.entries.filter(({ hook, kind }) => hook && kind === "Secret");
        return (await prune(session, secrets, { ...NOTHING, everything: true })).awaited;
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
