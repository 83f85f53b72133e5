import { idKey } from "../../schemas/external/object.ts";
import { type ApplyContext, PARALLEL_REQUESTS } from "../apply/context.ts";
import { type LiveObjects, readLive } from "../apply/object/live-objects.ts";
import { isOtherKind } from "../apply/order.ts";
import { kubernetesServiceExists } from "../apply/preconditions.ts";
import type { DesiredObject } from "../apply/resolve.ts";
import { mapConcurrently } from "../base/concurrency.ts";
import { Failure } from "../base/failure.ts";
import { abortsReconcile } from "../kube/api-error.ts";

/** The state of the target that the planner needs, besides the inventory. */
export interface LiveState {
  objects: LiveObjects;
  /** This is a first install, and the API server has not created the Service `default/kubernetes` yet. */
  lacksKubernetesService: boolean;
}

export async function observe(context: ApplyContext, objects: DesiredObject[]): Promise<LiveState> {
  // The watches start before the reads, so that no change is missed in between.
  context.watch?.(objects);
  const isFirstInstall = context.inventory.state.input === undefined;
  const lacksKubernetesService = isFirstInstall && !(await kubernetesServiceExists(context.api));
  return { lacksKubernetesService, objects: await observeObjects(context, objects) };
}

/** Reads the objects. A failed read does not stop the others, and is repeated just before that object is applied. */
export async function observeObjects(context: ApplyContext, objects: DesiredObject[]): Promise<LiveObjects> {
  const live: LiveObjects = new Map();
  // Reading a custom resource can hang on a conversion webhook that this same bundle is about to repair.
  let timeout: Failure | undefined;
  await mapConcurrently(objects, PARALLEL_REQUESTS, async (desired) => {
    const mayHang = isOtherKind(desired.id);
    try {
      live.set(idKey(desired.id), (mayHang && timeout) || (await readLive(context, desired)));
    } catch (error) {
      if (!(error instanceof Failure) || (abortsReconcile(error) && !mayHang)) throw error;
      if (abortsReconcile(error)) timeout = error;
      live.set(idKey(desired.id), error);
    }
  });
  return live;
}
