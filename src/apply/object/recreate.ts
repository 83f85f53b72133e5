import type { KubeObject } from "../../../schemas/external/object.ts";
import { hasStatus } from "../../kube/api-error.ts";
import type { ApplyContext } from "../context.ts";
import { decidePrune } from "../prune/policy.ts";
import type { DesiredObject } from "../resolve.ts";
import type { WriteAction } from "./plan-object.ts";
import { write } from "./server-side-apply.ts";

/** Only if every fault that the server lists is an immutable field: with any other, the new object would be refused too. */
function isImmutableChange(error: unknown): boolean {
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
  desired: DesiredObject,
  live: KubeObject | undefined,
  action: WriteAction,
): Promise<KubeObject> {
  try {
    return await write(context, desired, live, action);
  } catch (error) {
    if (!live) throw error;
    await assertMayRecreate(context, desired, live, error);
    await context.api.delete(desired.type, live);
    return (await context.api.get(desired.type, desired.id)) ?? write(context, desired, undefined);
  }
}

/** Throws the error of a refused update again, unless deleting the object and creating it would get past that error. */
export async function assertMayRecreate(
  { api, inventory, owner }: ApplyContext,
  { id, type, object, mode }: DesiredObject,
  live: KubeObject,
  error: unknown,
): Promise<void> {
  const entry = inventory.get(id);
  // This is a deletion like any other, so it keeps what a prune would keep.
  const mayDelete = entry !== undefined && decidePrune(entry, live, owner, {}) === "delete";
  if (mode !== "Recreate" || !isImmutableChange(error) || !mayDelete) throw error;
  // Admission runs after the check for immutable fields, and before the check for a name that is taken.
  await api.create(type, object, { dryRun: true }).catch((refusal: unknown) => {
    if (!hasStatus(refusal, 409)) throw refusal;
  });
}
