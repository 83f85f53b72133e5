import { listAll } from "../../src/kube/watch.ts";
import { type ClusterFlags, connectToCluster } from "../flags/cluster.ts";
import { namesOf } from "../flags/resource.ts";
import { KINDS } from "../wait/watch-resources.ts";

/** The timeout is short, because a user is waiting at the prompt. */
const TIMEOUT_MS = 3000;

/**
 * Lists resources as `KIND/NAME`. KIND is the kind's one-word name, or each of its aliases once the user has
 * typed a kind.
 */
export async function resourceNames(flags: ClusterFlags, isKindTyped: boolean): Promise<string[]> {
  const { api, namespace } = await connectToCluster(flags);
  const apiWithTimeout = api.with({ signal: AbortSignal.timeout(TIMEOUT_MS) });
  const lists = KINDS.map(async (type) => {
    const { objects } = await listAll(apiWithTimeout, { type, namespace, metadataOnly: true });
    const words = [...new Set(namesOf(type).slice(isKindTyped ? 0 : -1))];
    return words.flatMap((word) => objects.map(({ metadata }) => `${word}/${metadata.name}`));
  });
  return (await Promise.all(lists)).flat();
}
