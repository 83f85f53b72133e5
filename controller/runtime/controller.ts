import { setMaxListeners } from "node:events";
import { ANNOTATIONS, FINALIZER } from "../../schemas/api/annotations.ts";
import { durationMs } from "../../schemas/api/duration.ts";
import { type CommonStatus, findCondition, type Resource } from "../../schemas/api/resource.ts";
import type { ObjectHeader } from "../../schemas/external/object.ts";
import { backoffMs } from "../../src/base/concurrency.ts";
import { Failure, messageOf } from "../../src/base/failure.ts";
import { isSameJson } from "../../src/base/json.ts";
import { Redactor } from "../../src/base/redact.ts";
import { timestamp } from "../../src/base/time.ts";
import { hasStatus } from "../../src/kube/api-error.ts";
import { type Cache, keyOf } from "./cache.ts";
import {
  isFailing,
  PAUSED,
  type ReconcileOutcome,
  toConditions,
  whileSuspended,
  withOutcome,
} from "./conditions.ts";
import type { ResourceEvent } from "./events.ts";
import { parseKnownSpec } from "./known-spec.ts";
import type { Log } from "./log.ts";
import { WorkQueue } from "./queue.ts";
import type { ReconcileContext, Reconciler, ShardFilter } from "./reconciler.ts";
import { type ResourceStore, StaleRead } from "./resource-store.ts";
import { WatchIndex } from "./watch-index.ts";

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 60_000;
const LONGEST_RETRY_AFTER_MS = 3_600_000;

/** The loop that every kind shares: queueing, suspension, the finalizer, status, events and retries. */
export class Controller<T extends Resource> {
  readonly #reconciler: Reconciler<T>;
  readonly #resources: ResourceStore<T>;
  readonly #log: Log;
  readonly #queue: WorkQueue;
  readonly #watchIndex = new WatchIndex();
  readonly #failures = new Map<string, number>();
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
      if (before && after && isSameJson(inputOf(before), inputOf(after))) return;
      const isLost = after && this.#reconciler.shardFilter?.owns(after) === false;
      if (isLost || before?.metadata.generation !== after?.metadata.generation)
        this.#running.get(key)?.abort();
      this.enqueue(key);
    });
  }

  /** Wakes the resources that depend on an object of this cache when it changes in a way that `matters`. */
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
    this.#failures.delete(key);
    this.#queue.add(key);
  }

  /** Like `wake`, for hints from outside, which may come often and so never override a server's Retry-After. */
  enqueueUnlessThrottled(key: string, { unlessFailing = false } = {}): void {
    const isHeld =
      (this.#notBeforeMs.get(key) ?? 0) > Date.now() || (unlessFailing && this.#failures.has(key));
    if (!isHeld) this.enqueue(key);
  }

  requeue(key: string, delayMs: number): void {
    this.#queue.add(key, delayMs);
  }

  async stop(): Promise<void> {
    const stopped = this.#queue.stop();
    for (const ctx of this.#running.values()) ctx.abort();
    await stopped;
  }

  async #run(key: string): Promise<void> {
    this.#watchIndex.clear(key);
    this.#notBeforeMs.delete(key);
    const resource = this.#resources.cache.get(key);
    if (!resource) {
      this.#failures.delete(key);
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
    this.#queue.add(key, this.#nextRetryMs(key, LONGEST_RETRY_MS));
  }

  async #handle(resource: T, signal: AbortSignal): Promise<void> {
    const { deletionTimestamp, finalizers = [], generation, annotations } = resource.metadata;
    if (deletionTimestamp && !finalizers.includes(FINALIZER)) return;

    const status: CommonStatus = { ...resource.status };
    const redactor = new Redactor();
    const ctx = this.#contextFor(resource, status, redactor, signal);
    const assistance = this.#reconciler.reconcileExternal?.(resource, ctx);
    if (assistance) return assistance.then(() => void this.#failures.delete(keyOf(resource.metadata)));
    this.#reconciler.updateSharedStatus?.(resource, ctx);
    const attempt = await this.#attempt(resource, ctx);
    if (!attempt) {
      this.#failures.delete(keyOf(resource.metadata));
      const conditions = whileSuspended(status.conditions ?? [], generation, timestamp());
      return this.#writeStatus(resource, { ...status, observedGeneration: generation, conditions });
    }
    const outcome = { ...attempt, message: redactor.redact(attempt.message) };
    if (deletionTimestamp && outcome.kind === "ready") {
      this.#report(resource, { type: "Normal", reason: "Succeeded", message: outcome.message });
      return this.#changeFinalizers(resource, (present) => present.filter((name) => name !== FINALIZER));
    }
    await this.#writeStatus(resource, {
      ...status,
      observedGeneration: generation,
      lastHandledReconcileAt: annotations?.[ANNOTATIONS.requestedAt.key] ?? status.lastHandledReconcileAt,
      conditions: withOutcome(outcome, status.conditions ?? [], generation, timestamp()),
    });
    this.#queue.add(keyOf(resource.metadata), this.#delayAfter(resource, outcome));
  }

  /** Undefined for a suspended or paused resource about which there is nothing new to say. */
  async #attempt(resource: T, ctx: ReconcileContext<T>): Promise<ReconcileOutcome | undefined> {
    const reconciler = this.#reconciler;
    try {
      const { spec, unknownFields } = parseKnownSpec(reconciler.definition.spec, resource.spec);
      const checked = { ...resource, spec };
      ctx.unknownFields = unknownFields;
      const pause = await reconciler.pauseReason?.(checked, ctx);
      ctx.setCondition(PAUSED, pause ? { status: "True", reason: "Paused", message: pause } : undefined);
      if (!resource.metadata.deletionTimestamp) {
        if (!checked.spec.suspend && !pause) return await reconciler.reconcile(checked, ctx);
        await reconciler.reconcileSuspended?.(checked, ctx);
        return undefined;
      }
      // Whoever deletes a CRD is removing kubebundle, not the fleet's CNI. That is handled as a move is.
      if (await this.#resources.isCrdTerminating?.())
        checked.metadata = {
          ...checked.metadata,
          annotations: { ...checked.metadata.annotations, [ANNOTATIONS.deleteForMove.key]: "" },
        };
      return (await reconciler.finalize?.(checked, ctx)) ?? { kind: "ready", message: "nothing to undo" };
    } catch (error) {
      ctx.signal.throwIfAborted();
      if (error instanceof StaleRead) throw error;
      if (!(error instanceof Failure)) {
        this.#log.error({ ...fieldsOf(resource), err: error }, "internal error");
        return { kind: "failed", reason: "InternalError", message: messageOf(error) };
      }
      const { reason, message, retryAfterMs } = error;
      return error.permanent
        ? { kind: "stalled", reason, message }
        : { kind: "failed", reason, message, retryAfterMs };
    }
  }

  #contextFor(
    resource: T,
    status: CommonStatus,
    redactor: Redactor,
    signal: AbortSignal,
  ): ReconcileContext<T> {
    const { namespace } = resource.metadata;
    return {
      signal,
      setStatus: (fields) => Object.assign(status, fields),
      setCondition: (type, finding) => {
        const present = status.conditions ?? [];
        const updated = toConditions(
          finding ? [{ type, ...finding }] : [],
          present,
          resource.metadata.generation,
          timestamp(),
        );
        status.conditions = [...present.filter((condition) => condition.type !== type), ...updated];
      },
      track: (kind, name) =>
        this.#watchIndex.add(keyOf(resource.metadata), `${kind}/${keyOf({ namespace, name })}`),
      event: (event) => this.#report(resource, { ...event, message: redactor.redact(event.message) }),
      addSecrets: (values) => redactor.addSecrets(values),
      ensureFinalizer: (annotations) =>
        this.#changeFinalizers(resource, (present) => [...new Set([...present, FINALIZER])], annotations),
    };
  }

  async #changeFinalizers(
    resource: T,
    change: (present: string[]) => string[],
    annotations?: Record<string, string>,
  ): Promise<void> {
    const current = this.#resources.cache.get(keyOf(resource.metadata));
    if (current?.metadata.uid !== resource.metadata.uid) throw new StaleRead("the resource is gone");
    const present = current.metadata.finalizers ?? [];
    const finalizers = change(present);
    if (finalizers.length === present.length) return;
    try {
      await this.#resources.writeFinalizers(current, finalizers, annotations);
    } catch (error) {
      throw hasStatus(error, 409) ? new StaleRead("the resource has just changed") : error;
    }
  }

  async #writeStatus(resource: T, status: CommonStatus): Promise<void> {
    if (isSameJson(status, resource.status)) return;
    await this.#resources.writeStatus(resource, status);
    const [before, after] = [findCondition(resource.status, "Ready"), findCondition(status, "Ready")];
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
    // The status says as much, and a rollout would write one more Event for each cluster.
    if (event.reason !== "Progressing") this.#resources.recordEvent(resource, event);
  }

  #delayAfter(resource: T, outcome: ReconcileOutcome): number {
    const key = keyOf(resource.metadata);
    // The jitter keeps resources that were created together from polling together.
    const intervalMs = (durationMs(resource.spec.interval) || LONGEST_RETRY_MS) * (1 - Math.random() / 10);
    if (outcome.kind === "failed") {
      const askedMs = Math.min(outcome.retryAfterMs ?? 0, LONGEST_RETRY_AFTER_MS);
      if (askedMs > 0) this.#notBeforeMs.set(key, Date.now() + askedMs);
      return Math.max(askedMs, this.#nextRetryMs(key, Math.min(intervalMs, LONGEST_RETRY_MS)));
    }
    if (outcome.kind !== "stalled" && outcome.recheckMs)
      return this.#nextRetryMs(key, Math.min(intervalMs, outcome.recheckMs));
    this.#failures.delete(key);
    return intervalMs;
  }

  #nextRetryMs(key: string, longestMs: number): number {
    const failures = (this.#failures.get(key) ?? 0) + 1;
    this.#failures.set(key, failures);
    return backoffMs(failures, FIRST_RETRY_MS, longestMs);
  }
}

/** All that a user can change. Our own writes, to the status, the finalizers and these annotations, are not in it. */
function inputOf({
  metadata: { uid, generation, deletionTimestamp, labels, annotations, ownerReferences },
}: Resource): unknown[] {
  const ours = [ANNOTATIONS.previousRelease, ANNOTATIONS.lastWrite, ANNOTATIONS.finished];
  const given = { ...annotations, ...Object.fromEntries(ours.map(({ key }) => [key, undefined])) };
  return [uid, generation, deletionTimestamp, labels, given, ownerReferences];
}

function fieldsOf({ kind, metadata: { namespace, name } }: Resource): Record<string, string> {
  return { kind, namespace, name };
}
