import type { KubeObject } from "../../schemas/external/object.ts";
import { mapConcurrently } from "../base/concurrency.ts";
import { Failure, listSome } from "../base/failure.ts";
import { hasStatus } from "../kube/api-error.ts";
import { CRD } from "../kube/resource-types.ts";
import { diffObjects, type ObjectChange } from "../manifest/diff.ts";
import type { ApplyOptions } from "./apply.ts";
import {
  type ApplyContext,
  asObjectFailure,
  type ObjectFailure,
  PARALLEL_REQUESTS,
  retryingConflicts,
} from "./context.ts";
import { entryId } from "./inventory.ts";
import { normalize } from "./normalize.ts";
import { isImmutableChange } from "./object/recreate.ts";
import { send } from "./object/server-side-apply.ts";
import { fieldsLostInAdoption } from "./ownership/adoption.ts";
import { conflictingFields } from "./ownership/co-ownership.ts";
import { findTakeoverManager } from "./ownership/hand-over.ts";
import { isOwnedBy, otherOwners } from "./ownership/owner.ts";
import { decidePrune, pruneExclusionsFor, staleEntries } from "./prune/policy.ts";
import { findListed } from "./prune/prune.ts";
import type { DesiredObject, DesiredState } from "./resolve.ts";

export interface Preview {
  changes: ObjectChange[];
  /** The objects that the cluster would refuse. */
  failures: ObjectFailure[];
}

/** What `sync` would do, by the server's own dry runs. A new object gets none: what it needs may be new too. */
export async function dryRunApply(
  context: ApplyContext,
  { objects: wanted, unknownKinds }: DesiredState,
  options: ApplyOptions,
): Promise<Preview> {
  const failures = [...unknownKinds];
  const changing = new Set(
    wanted
      .filter(({ id, hash }) => id.kind === CRD.kind && context.inventory.get(id)?.hash !== hash)
      .map(({ id }) => id.name),
  );
  const changes = await mapConcurrently(wanted, PARALLEL_REQUESTS, (item) =>
    retryingConflicts(() => previewObject(context, item, changing.has(item.definedBy ?? ""))).catch(
      (error: unknown) => {
        failures.push(asObjectFailure(item.id, error));
        return [];
      },
    ),
  );
  const stale = options.prune === "Never" ? [] : staleEntries(context, wanted);
  const spared = {
    ...(await pruneExclusionsFor(context, wanted, stale)),
    managers: options.handOver?.managers,
  };
  const removals = await mapConcurrently(stale, PARALLEL_REQUESTS, async (entry): Promise<ObjectChange[]> => {
    const found = await findListed(context, entry);
    const goes = found && decidePrune(entry, found.live, context.owner, spared) === "delete";
    return goes ? [{ ...entryId(entry), change: "removed", fields: [] }] : [];
  });
  return { changes: [...changes, ...removals].flat(), failures };
}

async function previewObject(
  context: ApplyContext,
  wanted: DesiredObject,
  isDefinitionChanging: boolean,
): Promise<ObjectChange[]> {
  const { id, type, hash, mode, handOverTo } = wanted;
  const entry = context.inventory.get(id);
  if ((entry?.handedOver && handOverTo.length > 0) || (entry?.completed && entry.hash === hash)) return [];
  const added: ObjectChange = { ...id, change: "added", fields: [] };
  const live = await context.api.get(type, id).catch((error: unknown) => {
    // Its CRD, or this version of it, comes with the bundle.
    if (!wanted.definedBy || !hasStatus(error, 404)) throw error;
  });
  if (!live) return [added];
  if (mode === "IfAbsent" || findTakeoverManager(live, handOverTo)) return [];
  try {
    const dryRunResult = await send(context, wanted, live, { force: true, dryRun: true });
    const others = otherOwners(live, context.owner).map(({ name }) => name);
    if (others.length > 0 && conflictingFields(live, dryRunResult, context.owner).length > 0)
      throw new Failure(
        "OwnershipConflict",
        `it also belongs to the deployment ${listSome(others)}, and changes only once all want the same`,
      );
    const changes = diffObjects([contentOf(live)], [contentOf(dryRunResult)]);
    if (isOwnedBy(live, context.owner)) return changes;
    return [
      {
        ...id,
        change: "changed",
        fields: changes[0]?.fields ?? [],
        adoption: { resets: fieldsLostInAdoption(dryRunResult, context.owner) },
      },
    ];
  } catch (error) {
    if (mode === "Recreate" && isImmutableChange(error)) return [{ ...added, change: "removed" }, added];
    // It may well be valid under the schema that comes with it.
    if (isDefinitionChanging && hasStatus(error, 400, 422, 500)) return [{ ...added, change: "changed" }];
    throw error;
  }
}

function contentOf({ status, ...live }: KubeObject): KubeObject {
  const content = normalize(live, live.metadata.namespace);
  delete content.metadata.annotations?.["deprecated.daemonset.template.generation"];
  return content;
}
