// The runtime is what the controllers of all kinds share, and it knows no kind. An informer fills a cache, a change puts
// the resource's key in the work queue, a reconciler reads current state and returns a result, and the runtime writes
// the status and the Events and decides when the next reconcile is due.
import { setMaxListeners } from "node:events";
import { ANNOTATIONS, FINALIZER } from "../../schemas/api/annotations.ts";
import { durationMs } from "../../schemas/api/duration.ts";
import { type CommonStatus, findCondition, type Resource } from "../../schemas/api/resource.ts";
import type { ObjectHeader } from "../../schemas/external/object.ts";
import { Failure, messageOf } from "../../src/base/failure.ts";
import { isSameJson } from "../../src/base/json.ts";
import { Redactor } from "../../src/base/redact.ts";
import { timestamp } from "../../src/base/time.ts";
import { hasStatus } from "../../src/kube/api-error.ts";
import { type Cache, keyOf } from "./cache.ts";
import {
  isFailing,
  PAUSED,
  type ReadyState,
  suspendedConditions,
  withConditions,
  withOutcome,
} from "./conditions.ts";
import type { ResourceEvent } from "./events.ts";
import { parseKnownSpec } from "./known-spec.ts";
import type { Log } from "./log.ts";
import { WorkQueue } from "./queue.ts";
import {
  orFailed,
  type PartialResult,
  type ReconcileContext,
  type ReconcileOutcome,
  type Reconciler,
  type ReconcileResult,
  type ShardFilter,
  withUpdate,
} from "./reconciler.ts";
import { type ResourceStore, StaleRead } from "./resource-store.ts";
import { WatchIndex } from "./watch-index.ts";

const LONGEST_RETRY_MS = 60_000;
const LONGEST_RETRY_AFTER_MS = 3_600_000;

/** The loop that every kind shares: queueing, suspension, the finalizer, status, events and retries. */
export class Controller<T extends Resource> {
  readonly #reconciler: Reconciler<T>;
  readonly #resources: ResourceStore<T>;
  readonly #log: Log;
  readonly #queue: WorkQueue;
  readonly #watchIndex = new WatchIndex();
  readonly #notBeforeMs = new Map<string, number>();
  readonly #running = new Map<string, AbortController>();

  constructor(reconciler: Reconciler<T>, resources: ResourceStore<T>, log: Log) {
    this.#reconciler = reconciler;
    this.#resources = resources;
    this.#log = log;
    this.#queue = new WorkQueue({
      run: (key) => this.#run(key),
      groupOf: (key) => {
        const resource = resources.cache.get(key);
        return resource ? reconciler.groupOf(resource) : "";
      },
      workers: 32,
      workersPerGroup: 16,
      slowAfterMs: 2000,
      maxInFlight: 1024,
    });
    if (resources.leadership) this.#queue.startAfter(resources.leadership.elected);
  }

  /** Call it once every cache that the reconciler reads is filled. */
  start(): void {
    this.#resources.cache.onChange((key, before, after) => {
      const { ownAnnotations = [] } = this.#reconciler;
      if (before && after && isSameJson(inputOf(before, ownAnnotations), inputOf(after, ownAnnotations)))
        return;
      const isLost = after && this.#reconciler.shardFilter?.owns(after) === false;
      if (isLost || before?.metadata.generation !== after?.metadata.generation)
        this.#running.get(key)?.abort();
      this.enqueue(key);
    });
  }

  /** Watches a cache, and enqueues the resources that track an object when it changes and `matters` returns true. */
  watch<Other extends ObjectHeader>(
    kind: string,
    cache: Cache<Other>,
    matters: (before: Other, after: Other) => boolean = () => true,
  ): void {
    cache.onChange((key, before, after) => {
      if (before && after && !matters(before, after)) return;
      for (const dependent of this.dependentsOf(kind, key)) this.enqueue(dependent);
    });
  }

  dependentsOf(kind: string, key: string): string[] {
    return this.#watchIndex.dependentsOf(`${kind}/${key}`);
  }

  enqueue(key: string): void {
    this.#queue.resetBackoff(key);
    this.#queue.add(key);
  }

  /** Like `enqueue`, but respects a server's Retry-After. Use it for external triggers, which may come often. */
  enqueueUnlessThrottled(key: string, { unlessFailing = false } = {}): void {
    const isThrottled =
      (this.#notBeforeMs.get(key) ?? 0) > Date.now() || (unlessFailing && this.#queue.isRetrying(key));
    if (!isThrottled) this.enqueue(key);
  }

  requeue(key: string, delayMs: number): void {
    this.#queue.add(key, delayMs);
  }

  async stop(): Promise<void> {
    const stopped = this.#queue.stop();
    for (const abort of this.#running.values()) abort.abort();
    await stopped;
  }

  async #run(key: string): Promise<void> {
    this.#watchIndex.clear(key);
    this.#notBeforeMs.delete(key);
    const resource = this.#resources.cache.get(key);
    if (!resource) {
      this.#queue.resetBackoff(key);
      this.#reconciler.onRemoved?.(key);
      return;
    }
    const { shardFilter } = this.#reconciler;
    if (shardFilter && !shardFilter.owns(resource)) return this.#transfer(resource, shardFilter);
    const abort = new AbortController();
    setMaxListeners(0, abort.signal);
    this.#running.set(key, abort);
    const startMs = performance.now();
    try {
      await this.#handle(resource, abort.signal);
    } catch (error) {
      if (!abort.signal.aborted) this.#retry(resource, error);
    } finally {
      this.#running.delete(key);
      this.#resources.leadership?.onReconcile(resource.kind, (performance.now() - startMs) / 1000);
    }
  }

  async #transfer(resource: T, shardFilter: ShardFilter<T>): Promise<void> {
    const key = keyOf(resource.metadata);
    this.#reconciler.onRemoved?.(key);
    try {
      const delayMs = await shardFilter.transfer(resource);
      if (delayMs !== undefined) this.#queue.add(key, delayMs);
    } catch (error) {
      this.#retry(resource, error);
    }
  }

  #retry(resource: T, error: unknown): void {
    const key = keyOf(resource.metadata);
    const level = error instanceof StaleRead ? "debug" : "warn";
    this.#log[level]({ ...fieldsOf(resource), error: messageOf(error) }, "cannot update the resource");
    this.#queue.retry(key, LONGEST_RETRY_MS);
  }

  async #handle(resource: T, signal: AbortSignal): Promise<void> {
    const { deletionTimestamp, finalizers = [], generation, annotations } = resource.metadata;
    if (deletionTimestamp && !finalizers.includes(FINALIZER)) return;
    const key = keyOf(resource.metadata);
    const redactor = new Redactor();
    const ctx = this.#contextFor(resource, redactor, signal);
    const external = this.#reconciler.reconcileExternal?.(resource, ctx);
    const result: ReconcileResult<T> | PartialResult<T> = await (external ??
      orFailed(this.#reconcile(resource, ctx)));
    for (const event of result.events ?? [])
      this.#report(resource, { ...event, message: redactor.redact(event.message) });
    if (external && "error" in result) throw result.error as Error;
    if (external) {
      this.#queue.resetBackoff(key);
      return;
    }

    const outcome: ReconcileOutcome | undefined =
      "kind" in result ? result : "error" in result ? { kind: "failed", error: result.error } : undefined;
    const state = outcome && this.#readyStateOf(resource, outcome, signal);
    if (state) state.message = redactor.redact(state.message);
    if (deletionTimestamp && state?.kind === "ready") {
      this.#report(resource, { type: "Normal", reason: "Succeeded", message: state.message });
      return this.#changeFinalizers(resource, (current) => current.filter((name) => name !== FINALIZER));
    }
    const now = timestamp();
    const conditions = withConditions(
      resource.status?.conditions ?? [],
      result.conditions ?? {},
      generation,
      now,
    );
    const requestedAt = state && annotations?.[ANNOTATIONS.requestedAt.key];
    await this.#writeStatus(resource, {
      ...resource.status,
      ...this.#reconciler.sharedStatus?.(resource),
      ...result.status,
      observedGeneration: generation,
      lastHandledReconcileAt: requestedAt ?? resource.status?.lastHandledReconcileAt,
      conditions: state
        ? withOutcome(state, conditions, generation, now)
        : suspendedConditions(conditions, generation, now),
    });
    if (result.requeueAfterMs !== undefined) this.#queue.add(key, result.requeueAfterMs);
    if (outcome) this.#scheduleNext(resource, outcome);
    else this.#queue.resetBackoff(key);
  }

  async #reconcile(stored: T, ctx: ReconcileContext): Promise<ReconcileResult<T> | PartialResult<T>> {
    const reconciler = this.#reconciler;
    const { spec, unknownFields } = parseKnownSpec(reconciler.definition.spec, stored.spec);
    const resource = { ...stored, spec };
    ctx.unknownFields = unknownFields;
    const pause = await reconciler.pauseReason?.(resource, ctx);
    const run = async (): Promise<ReconcileResult<T> | PartialResult<T>> => {
      if (resource.metadata.deletionTimestamp) {
        const isCrdTerminating = (await this.#resources.isCrdTerminating?.()) ?? false;
        return (
          reconciler.finalize?.(resource, ctx, isCrdTerminating) ?? {
            kind: "ready",
            message: "nothing to clean up",
          }
        );
      }
      if (spec.suspend || pause) return reconciler.reconcileSuspended?.(resource, ctx) ?? {};
      return reconciler.reconcile(resource, ctx);
    };
    const paused = pause ? ({ status: "True", reason: "Paused", message: pause } as const) : undefined;
    return withUpdate({ conditions: { [PAUSED]: paused } }, await orFailed(run()));
  }

  /** Throws if the reconcile was aborted or worked from an outdated copy, because its status must then not be written. */
  #readyStateOf(resource: T, outcome: ReconcileOutcome, signal: AbortSignal): ReadyState {
    if (outcome.kind !== "failed") return { ...outcome };
    const { error } = outcome;
    signal.throwIfAborted();
    if (error instanceof StaleRead) throw error;
    if (error instanceof Failure)
      return { kind: error.permanent ? "stalled" : "failed", reason: error.reason, message: error.message };
    this.#log.error({ ...fieldsOf(resource), err: error }, "internal error");
    return { kind: "failed", reason: "InternalError", message: messageOf(error) };
  }

  #contextFor(resource: T, redactor: Redactor, signal: AbortSignal): ReconcileContext {
    return {
      signal,
      track: (kind, key) => this.#watchIndex.add(keyOf(resource.metadata), `${kind}/${keyOf(key)}`),
      addSecrets: (values) => redactor.addSecrets(values),
      ensureFinalizer: (annotations) =>
        this.#changeFinalizers(resource, (current) => [...new Set([...current, FINALIZER])], annotations),
    };
  }

  async #changeFinalizers(
    resource: T,
    change: (existing: string[]) => string[],
    annotations?: Record<string, string>,
  ): Promise<void> {
    const current = this.#resources.cache.get(keyOf(resource.metadata));
    if (current?.metadata.uid !== resource.metadata.uid) throw new StaleRead("the resource is gone");
    const existing = current.metadata.finalizers ?? [];
    const finalizers = change(existing);
    if (finalizers.length === existing.length) return;
    try {
      await this.#resources.writeFinalizers(current, finalizers, annotations);
    } catch (error) {
      throw hasStatus(error, 409) ? new StaleRead("the resource has just changed") : error;
    }
  }

  async #writeStatus(resource: T, status: CommonStatus): Promise<void> {
    if (isSameJson(status, resource.status)) return;
    await this.#resources.writeStatus(resource, status);
    const before = findCondition(resource.status, "Ready");
    const after = findCondition(status, "Ready");
    const isWaiting = findCondition(status, "Reconciling")?.reason === "Progressing";
    // While waiting, the message changes with every pod that starts.
    if (!after || (after.reason === before?.reason && (isWaiting || after.message === before.message)))
      return;
    const type = isFailing(status) ? "Warning" : "Normal";
    this.#report(resource, { type, reason: after.reason as ResourceEvent["reason"], message: after.message });
  }

  #report(resource: T, event: ResourceEvent): void {
    this.#log[event.type === "Normal" ? "info" : "warn"](
      { ...fieldsOf(resource), reason: event.reason },
      event.message,
    );
    // Progressing gets no Event, because the status already shows it and a rollout would write one for each cluster.
    if (event.reason !== "Progressing") this.#resources.recordEvent(resource, event);
  }

  #scheduleNext(resource: T, outcome: ReconcileOutcome): void {
    const key = keyOf(resource.metadata);
    // The jitter keeps resources that were created together from polling together.
    const intervalMs = (durationMs(resource.spec.interval) || LONGEST_RETRY_MS) * (1 - Math.random() / 10);
    const failure = outcome.kind === "failed" && outcome.error instanceof Failure ? outcome.error : undefined;
    if (outcome.kind === "failed" && !failure?.permanent) {
      const retryAfterMs = Math.min(failure?.retryAfterMs ?? 0, LONGEST_RETRY_AFTER_MS);
      if (retryAfterMs > 0) this.#notBeforeMs.set(key, Date.now() + retryAfterMs);
      this.#queue.retry(key, Math.min(intervalMs, LONGEST_RETRY_MS), retryAfterMs);
    } else if (outcome.kind !== "failed" && outcome.pollMs) {
      this.#queue.poll(key, Math.min(intervalMs, outcome.pollMs));
    } else {
      this.#queue.resetBackoff(key);
      this.#queue.add(key, intervalMs);
    }
  }
}

/**
 * Returns the fields that a user can change. It excludes our own writes: the status, the finalizers and some
 * annotations.
 */
function inputOf({ metadata }: Resource, ownAnnotations: string[]): unknown[] {
  const { uid, generation, deletionTimestamp, labels, annotations, ownerReferences } = metadata;
  const userAnnotations = {
    ...annotations,
    ...Object.fromEntries(ownAnnotations.map((key) => [key, undefined])),
  };
  return [uid, generation, deletionTimestamp, labels, userAnnotations, ownerReferences];
}

function fieldsOf({ kind, metadata: { namespace, name } }: Resource): Record<string, string> {
  return { kind, namespace, name };
}
