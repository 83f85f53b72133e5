import { groupOf, idKey, type KubeObject, type ObjectId } from "../../../schemas/external/object.ts";
import { isJsonObject, type Json } from "../../../schemas/json.ts";
import type { InventoryEntry } from "../../../schemas/stored/inventory.ts";
import { sleep } from "../../base/concurrency.ts";
import { Failure } from "../../base/failure.ts";
import { objectsAt, valueAt } from "../../base/json.ts";
import { optionalRequest } from "../../kube/api-error.ts";
import type { ApplyContext } from "../context.ts";
import { entryId } from "../inventory.ts";
import { isDesiredByOthers, isOwnedBy } from "../ownership/owner.ts";
import { type PruneScope, removeListed } from "../prune/prune.ts";
import type { DesiredObject } from "../resolve.ts";
import { applyObject } from "./apply-object.ts";
import { planObject } from "./plan-object.ts";

const ADMISSION_GROUP = "admissionregistration.k8s.io";
/** The API server takes about a second to notice a changed policy. */
const PROPAGATION_MS = 10_000;
const RETRY_MS = 250;
/** The kinds that a pod cannot start without, each with a pattern for the pod fields that refer to it. */
const POD_REFERENCES = new Map([
  ["ConfigMap", /configMap/],
  ["Secret", /secret/i],
  ["ServiceAccount", /serviceAccount/],
  ["PersistentVolumeClaim", /claimName/],
  ["PriorityClass", /priorityClassName/],
]);

/**
 * Returns the webhooks, policies and bindings that an admission error names, as `webhook/NAME`, `Policy/NAME` or
 * `Binding/NAME`.
 */
export function rejectingWebhooksAndPolicies(message: string): string[] {
  const webhook = /(?:failed calling|admission) webhook "([^"]+)"/.exec(message)?.[1];
  const [, policy, binding] =
    /AdmissionPolicy '([^']+)'(?: with binding '([^']+)')? denied/.exec(message) ?? [];
  return [
    webhook && `webhook/${webhook}`,
    policy && `Policy/${policy}`,
    binding && `Binding/${binding}`,
  ].flatMap((name) => name ?? []);
}

function namesOf(live: KubeObject): string[] {
  const kind = /(Policy|Binding)$/.exec(live.kind)?.[1];
  return kind
    ? [`${kind}/${live.metadata.name}`]
    : objectsAt(live, "webhooks").map(({ name }) => `webhook/${name as string}`);
}

/**
 * Prevents a webhook or admission policy of the previous revision from blocking the new revision. If one rejects a
 * write, it is updated or deleted early, as the new revision specifies. This happens only if the inventory lists it and
 * no other deployment owns it.
 */
export class OwnAdmission {
  readonly #context: ApplyContext;
  readonly #desired: Map<string, DesiredObject>;
  readonly #pruneScope: PruneScope | undefined;
  readonly #tried = new Set<string>();
  /** For each changed webhook or policy, the time until which the API server may still use its old version. */
  readonly #changedUntilMs = new Map<string, number>();
  #own: Promise<{ entry: InventoryEntry; live: KubeObject }[]> | undefined;

  /** Without `pruneScope`, nothing is deleted. */
  constructor(context: ApplyContext, desired: DesiredObject[], pruneScope: PruneScope | undefined) {
    this.#context = context;
    this.#desired = new Map(desired.map((item) => [idKey(item.id), item]));
    this.#pruneScope = pruneScope;
  }

  /** Repeats `attempt` while it is rejected by a webhook or policy that has just been changed. */
  async retrying<T>(attempt: () => Promise<T>, refusalsOf: (result: T) => Failure[]): Promise<T> {
    for (;;) {
      const result = await attempt();
      const names = refusalsOf(result).flatMap(({ message }) => rejectingWebhooksAndPolicies(message));
      await this.#changeEarly(names);
      if (!names.some((name) => (this.#changedUntilMs.get(name) ?? 0) > Date.now())) return result;
      await sleep(RETRY_MS, this.#context.api.signal);
    }
  }

  /**
   * Saves the inventory. If one of this instance's webhooks still rejects the write, the error is returned and not
   * thrown.
   */
  async saveInventory(): Promise<Failure | undefined> {
    const save = (): Promise<Failure | undefined> =>
      this.#context.inventory.save().then(
        () => undefined,
        (error: unknown) => {
          if (!(error instanceof Failure) || rejectingWebhooksAndPolicies(error.message).length === 0)
            throw error;
          return error;
        },
      );
    const rejection = await this.retrying(save, (error) => (error ? [error] : []));
    if (rejection && (await this.#named(rejectingWebhooksAndPolicies(rejection.message))).length === 0)
      throw rejection;
    return rejection;
  }

  async #changeEarly(names: string[]): Promise<void> {
    for (const { entry, live } of await this.#named(names)) {
      const key = idKey(entryId(entry));
      if (this.#tried.has(key) || isDesiredByOthers(live, this.#context.owner)) continue;
      this.#tried.add(key);
      if (await optionalRequest(this.#change(entry, live)))
        for (const name of namesOf(live)) this.#changedUntilMs.set(name, Date.now() + PROPAGATION_MS);
    }
  }

  /** Updates or deletes one webhook or policy, and returns whether it changed. */
  async #change(entry: InventoryEntry, live: KubeObject): Promise<boolean> {
    const desired = this.#desired.get(idKey(entryId(entry)));
    if (!desired)
      return this.#pruneScope !== undefined && (await removeListed(this.#context, entry, this.#pruneScope));
    if (desired.hash === entry.hash) return false;
    const applied = await applyObject(this.#context, planObject(desired, live, entry, this.#context.owner));
    return applied !== undefined && applied.metadata.resourceVersion !== live.metadata.resourceVersion;
  }

  async #named(names: string[]): Promise<{ entry: InventoryEntry; live: KubeObject }[]> {
    if (names.length === 0) return [];
    this.#own ??= this.#readOwn();
    const own = await this.#own;
    return own.filter(({ live }) => namesOf(live).some((name) => names.includes(name)));
  }

  async #readOwn(): Promise<{ entry: InventoryEntry; live: KubeObject }[]> {
    const { api, discovery, inventory, owner } = this.#context;
    const listed = inventory.entries.filter(
      ({ apiVersion, hook, handedOver }) => groupOf(apiVersion) === ADMISSION_GROUP && !hook && !handedOver,
    );
    const found = await Promise.all(
      listed.map(async (entry) => {
        const type = await discovery.findInGroup(ADMISSION_GROUP, entry.kind);
        const live = type && (await optionalRequest(api.get(type, entry)));
        return live && isOwnedBy(live, owner) ? [{ entry, live }] : [];
      }),
    );
    return found.flat();
  }
}

/**
 * Returns the objects that may be updated while the inventory cannot be written, so that a webhook's backend can be
 * fixed as with `kubectl apply`. Objects that the inventory does not list are excluded, and so are workloads whose pods
 * need one.
 */
export function updatableUnrecorded(desired: DesiredObject[], unlisted: DesiredObject[]): DesiredObject[] {
  const missing = new Set(unlisted);
  const needed = unlisted.filter(({ id }) => POD_REFERENCES.has(id.kind));
  return desired.filter((item) => {
    const pod = valueAt(item.object, "spec", "template", "spec");
    return !missing.has(item) && !needed.some(({ id }) => refersTo(pod, id, ["", ""]));
  });
}

/** Whether a pod's spec names the object in a field for its kind, such as `configMapRef.name` or `claimName`. */
function refersTo(value: Json | undefined, id: ObjectId, keys: [string, string]): boolean {
  if (Array.isArray(value)) return value.some((item) => refersTo(item, id, keys));
  if (isJsonObject(value))
    return Object.entries(value).some(([key, item]) => refersTo(item, id, [keys[1], key]));
  return value === id.name && (POD_REFERENCES.get(id.kind)?.test(keys.join(".")) ?? false);
}
