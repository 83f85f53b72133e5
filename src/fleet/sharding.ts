import { ANNOTATIONS, FINALIZER, SHARD_LABEL } from "../../schemas/api/annotations.ts";
import type { ObjectHeader } from "../../schemas/external/object.ts";
import { shortHash } from "../base/digest.ts";
import type { Labels } from "./selection.ts";

/** The shard of the controller that runs without `--shard`. */
export const DEFAULT_SHARD = "default";

/**
 * Returns the shard that should reconcile a deployment and the shard that holds it. `holder` is empty if the
 * previous holder has given the deployment up and no shard has claimed it yet.
 */
export function shardsOf({ metadata }: ObjectHeader): { wanted: string; holder: string } {
  return {
    wanted: metadata.labels?.[SHARD_LABEL] || DEFAULT_SHARD,
    holder: metadata.annotations?.[ANNOTATIONS.heldBy.key] ?? DEFAULT_SHARD,
  };
}

/**
 * Decides what the shard `own` must do with a deployment. `await` means: claim it only if its holder has lost its
 * Lease.
 */
export function shardAction(
  deployment: ObjectHeader,
  own: string,
): "reconcile" | "unclaim" | "claim" | "await" | "none" {
  const { wanted, holder } = shardsOf(deployment);
  // The finalizer is added before the first write to a target cluster. Without it, there is no holder to wait for.
  const hasFinalizer = deployment.metadata.finalizers?.includes(FINALIZER) ?? false;
  if (wanted !== own) return holder === own && hasFinalizer ? "unclaim" : "none";
  if (holder === own) return "reconcile";
  return holder && hasFinalizer ? "await" : "claim";
}

/**
 * Returns the shard for all deployments of one Cluster, so that they share a connection. This is the shard in the
 * Cluster's label, or else the shard with the highest hash for that Cluster (rendezvous hashing). Adding or
 * removing a shard therefore moves only that shard's clusters.
 */
export function shardFor({ metadata }: ObjectHeader, shards: readonly string[]): string | undefined {
  const scoreOf = (shard: string): string =>
    shortHash(`${shard}/${metadata.namespace ?? ""}/${metadata.name}`);
  return (
    metadata.labels?.[SHARD_LABEL] ||
    shards.reduce<string | undefined>(
      (best, shard) => (best && scoreOf(best) > scoreOf(shard) ? best : shard),
      undefined,
    )
  );
}

/**
 * Whether a shard is in the list or is named by a label. Sets do not distribute clusters to a shard that is only
 * named by a label, but it may be the only shard with a route to its cluster.
 */
export function isShardInUse(shard: string, shards: readonly string[], labelled: Labels[]): boolean {
  return shards.includes(shard) || labelled.some((labels) => labels?.[SHARD_LABEL] === shard);
}

export function inShard<T extends ObjectHeader>(deployment: T, shard: string | undefined): T {
  const { [SHARD_LABEL]: _previous, ...labels } = deployment.metadata.labels ?? {};
  return {
    ...deployment,
    metadata: { ...deployment.metadata, labels: shard ? { ...labels, [SHARD_LABEL]: shard } : labels },
  };
}
