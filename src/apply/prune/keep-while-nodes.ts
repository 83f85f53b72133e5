import { ANNOTATIONS } from "../../../schemas/api/annotations.ts";
import { describeId, type KubeObject } from "../../../schemas/external/object.ts";
import type { InventoryEntry } from "../../../schemas/stored/inventory.ts";
import { mapConcurrently } from "../../base/concurrency.ts";
import { listSome } from "../../base/failure.ts";
import { textAt } from "../../base/json.ts";
import { parseRange, toKubernetesVersion } from "../../base/semver-range.ts";
import { NODE } from "../../kube/resource-types.ts";
import { listAll } from "../../kube/watch.ts";
import { type ApplyContext, asObjectFailure, combineFailures, PARALLEL_REQUESTS } from "../context.ts";
import { entryId } from "../inventory.ts";
import { findListed } from "./prune.ts";

/** Separates the stale objects that old nodes still need, each with a note. A node of unknown version counts as old. */
export async function keptForOldNodes(
  context: ApplyContext,
  stale: InventoryEntry[],
): Promise<{ due: InventoryEntry[]; notes: string[] }> {
  let nodes: Promise<KubeObject[]> | undefined;
  const noteOn = async (entry: InventoryEntry): Promise<string | undefined> => {
    const { key } = ANNOTATIONS.keepWhileNodes;
    const range = (await findListed(context, entry))?.live.metadata.annotations?.[key];
    if (range === undefined) return undefined;
    const fits = parseRange(range, key);
    nodes ??= listAll(context.api, { type: NODE }).then(({ objects }) => objects);
    const old = (await nodes).filter((node) => {
      const version = toKubernetesVersion(textAt(node, "status", "nodeInfo", "kubeletVersion"));
      return version === undefined || fits(version);
    });
    return old.length > 0
      ? `the old ${describeId(entryId(entry))} stays for the nodes on ${range}: ${listSome(
          old.map(({ metadata }) => metadata.name),
          3,
        )}`
      : undefined;
  };
  const notes = await mapConcurrently(stale, PARALLEL_REQUESTS, (entry) =>
    noteOn(entry).catch((error: unknown) => {
      throw combineFailures([asObjectFailure(entryId(entry), error)], "PruneFailed");
    }),
  );
  return {
    due: stale.filter((_, index) => !notes[index]),
    notes: notes.filter((note) => note !== undefined),
  };
}
