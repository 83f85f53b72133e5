import type { KubeObject } from "../../../schemas/external/object.ts";
import { hasStatus } from "../../kube/api-error.ts";
import type { ApplyContext } from "../context.ts";
import { decidePrune } from "../prune/policy.ts";
import type { DesiredObject } from "../resolve.ts";
import type { WriteAction } from "./plan-object.ts";
import { write } from "./server-side-apply.ts";

/**
 * Whether every cause in the error is an immutable field. With any other cause, a recreated object would be rejected
 * too.
 */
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

/** Rethrows the error of a rejected update, unless the object may be recreated and that would avoid the error. */
export async function assertMayRecreate(
  { api, inventory, owner }: ApplyContext,
  { id, type, object, mode }: DesiredObject,
  live: KubeObject,
  error: unknown,
): Promise<void> {
  const entry = inventory.get(id);
  // Recreating deletes the object, so it is allowed only if a prune would delete it too.
  const mayDelete = entry !== undefined && decidePrune(entry, live, owner, {}) === "delete";
  if (mode !== "Recreate" || !isImmutableChange(error) || !mayDelete) throw error;
  // Check that admission accepts the new object. It runs after the check for immutable fields and before the check for
  // an existing name, so a 409 means success.
  await api.create(type, object, { dryRun: true }).catch((rejection: unknown) => {
    if (!hasStatus(rejection, 409)) throw rejection;
  });
}
