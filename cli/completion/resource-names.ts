import { listAll } from "../../src/kube/watch.ts";
import { type ClusterFlags, connectToCluster } from "../flags/cluster.ts";
import { namesOf } from "../flags/resource.ts";
import { KINDS } from "../wait/watch-resources.ts";

/** Someone is waiting at the prompt. */
const TIMEOUT_MS = 3000;

/** As `KIND/NAME`: with the shortest clear word for the kind, or, once a kind has been typed, with every word. */
export async function resourceNames(flags: ClusterFlags, isKindTyped: boolean): Promise<string[]> {
  const { api, namespace } = await connectToCluster(flags);
  const impatient = api.with({ signal: AbortSignal.timeout(TIMEOUT_MS) });
  const lists = KINDS.map(async (type) => {
    const { objects } = await listAll(impatient, { type, namespace, metadataOnly: true });
    const words = [...new Set(namesOf(type).slice(isKindTyped ? 0 : -1))];
    return words.flatMap((word) => objects.map(({ metadata }) => `${word}/${metadata.name}`));
  });
  return (await Promise.all(lists)).flat();
}
