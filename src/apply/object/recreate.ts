import type { KubeObject } from "../../../schemas/external/object.ts";
import { hasStatus } from "../../kube/api-error.ts";
import type { ApplyContext } from "../context.ts";
import { decidePrune } from "../prune/policy.ts";
import type { DesiredObject } from "../resolve.ts";
import { write } from "./server-side-apply.ts";

/** Only if every fault that the server lists is an immutable field: with any other, the new object would be refused too. */
export function isImmutableChange(error: unknown): boolean {
  return (
    hasStatus(error, 422) &&
    error.causes.length > 0 &&
    error.causes.every(({ message }) =>
      /immutable|cannot change roleRef|updates to .* are forbidden|may not change once set/.test(message),
    )
  );
}

export async function writeOrRecreate(
  context: ApplyContext,
  wanted: DesiredObject,
  live: KubeObject | undefined,
): Promise<KubeObject> {
  try {
    return await write(context, wanted, live);
  } catch (error) {
    if (!live || wanted.mode !== "Recreate" || !isImmutableChange(error)) throw error;
    // It is a deletion like any other, so what a prune would keep is kept.
    const entry = context.inventory.get(wanted.id);
    if (
      !entry ||
      decidePrune(entry, live, context.owner, { uids: new Set(), requiredParents: new Set() }) !== "delete"
    )
      throw error;
    // Admission comes after the check for immutable fields, and before the one for a name that is taken.
    await context.api.create(wanted.type, wanted.object, { dryRun: true }).catch((refusal: unknown) => {
      if (!hasStatus(refusal, 409)) throw refusal;
    });
    await context.api.delete(wanted.type, live);
    return (await context.api.get(wanted.type, wanted.id)) ?? write(context, wanted, undefined);
  }
}
