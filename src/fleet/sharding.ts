import { ANNOTATIONS, FINALIZER, SHARD_LABEL } from "../../schemas/api/annotations.ts";
import type { ObjectHeader } from "../../schemas/external/object.ts";
import { shortHash } from "../base/digest.ts";
import type { Labels } from "./selection.ts";

/** The controller that runs without `--shard`. */
export const DEFAULT_SHARD = "default";

/** Who is to reconcile a deployment, and who does. The holder is empty once it has been released. */
export function shardsOf({ metadata }: ObjectHeader): { wanted: string; holder: string } {
  return {
    wanted: metadata.labels?.[SHARD_LABEL] || DEFAULT_SHARD,
    holder: metadata.annotations?.[ANNOTATIONS.heldBy.key] ?? DEFAULT_SHARD,
  };
}

/** What a shard has to do about a deployment. `await` means claiming it only if its holder has lost its Lease. */
export function shardAction(
  deployment: ObjectHeader,
  own: string,
): "work" | "release" | "claim" | "await" | "none" {
  const { wanted, holder } = shardsOf(deployment);
  // Nothing is written to a target before the finalizer, so without it there is nobody to wait for.
  const isBegun = deployment.metadata.finalizers?.includes(FINALIZER) ?? false;
  if (wanted !== own) return holder === own && isBegun ? "release" : "none";
  if (holder === own) return "work";
  return holder && isBegun ? "await" : "claim";
}

/**
 * The shard for all deployments of one Cluster, so that they share a connection: the one that its label names, or else
 * the one that scores highest for it. Adding or removing a shard thus moves only that shard's share.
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

/** One that a label names may be the only one with a route to the cluster, although sets do not spread over it. */
export function isShardInUse(shard: string, shards: readonly string[], labelled: Labels[]): boolean {
  return shards.includes(shard) || labelled.some((labels) => labels?.[SHARD_LABEL] === shard);
}

export function inShard<T extends ObjectHeader>(deployment: T, shard: string | undefined): T {
  const { [SHARD_LABEL]: _earlier, ...labels } = deployment.metadata.labels ?? {};
  return {
    ...deployment,
    metadata: { ...deployment.metadata, labels: shard ? { ...labels, [SHARD_LABEL]: shard } : labels },
  };
}
