import { BUNDLE, type Bundle } from "../../schemas/api/bundle.ts";
import type { KubeApi, ObjectKey } from "../../src/kube/client.ts";
import { StaleRead } from "./resource-store.ts";

/**
 * Fails unless the API server has the Bundle as it was read from the cache. Each cache has a watch of its own. So one may
 * lag when a commit changes a Bundle together with its values, and one may be ahead after a restore from a backup.
 */
export async function assertBundleIsCurrent(
  api: KubeApi,
  named: ObjectKey,
  cached: Bundle | undefined,
): Promise<void> {
  const live = (await api.get(BUNDLE, named)) as Bundle | undefined;
  const isCurrent =
    live?.metadata.generation === cached?.metadata.generation &&
    live?.status?.artifact?.revision === cached?.status?.artifact?.revision;
  if (!isCurrent) throw new StaleRead(`the Bundle ${named.name} has just changed`);
}
