import { setImmediate as nextTurn, setTimeout as delay } from "node:timers/promises";

export async function sleep(ms: number, signal: AbortSignal | undefined): Promise<void> {
  try {
    await delay(ms, undefined, { signal });
  } catch (error) {
    signal?.throwIfAborted();
    throw error;
  }
}

/**
 * Returns a delay that starts at `firstMs` and doubles with each failure, up to `maxMs`. Jitter subtracts up to 20%.
 */
export function backoffMs(failures: number, firstMs: number, maxMs: number): number {
  return Math.min(firstMs * 2 ** (failures - 1), maxMs) * (1 - Math.random() / 5);
}

/**
 * A signal that aborts when its parent aborts or when a timeout expires. `AbortSignal.any` is not used, because on
 * Node 20 it leaks memory in long-lived parents and the garbage collector can remove its timeouts.
 */
export class Deadline {
  readonly #controller = new AbortController();
  readonly #parent: AbortSignal | undefined;
  #timer: NodeJS.Timeout | undefined;
  readonly #onParentAbort = (): void => this.#controller.abort(this.#parent?.reason);
  readonly signal: AbortSignal = this.#controller.signal;

  constructor(ms: number, parent: AbortSignal | undefined) {
    this.#parent = parent;
    if (parent?.aborted) this.#onParentAbort();
    else parent?.addEventListener("abort", this.#onParentAbort, { once: true });
    this.restart(ms);
  }

  get expired(): boolean {
    return this.signal.aborted && !this.#parent?.aborted;
  }

  restart(ms: number): void {
    clearTimeout(this.#timer);
    this.#timer = startTimer(ms, () => this.#controller.abort(new DOMException("timed out", "TimeoutError")));
  }

  release(): void {
    clearTimeout(this.#timer);
    this.#parent?.removeEventListener("abort", this.#onParentAbort);
  }
}

export async function withDeadline<T>(
  ms: number,
  parent: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const deadline = new Deadline(ms, parent);
  try {
    return await work(deadline.signal);
  } finally {
    deadline.release();
  }
}

/** Calls `setTimeout` with a capped delay, because `setTimeout` fires immediately for delays over 24 days. */
export function startTimer(ms: number, action: () => void): NodeJS.Timeout {
  return setTimeout(action, Math.min(ms, 2 ** 31 - 1));
}

/** Maps with at most `width` concurrent calls. After a failure no new call starts, and the running calls finish. */
export async function mapConcurrently<T, R>(
  items: readonly T[],
  width: number,
  work: (item: T) => Promise<R>,
): Promise<R[]> {
  const results: R[] = [];
  const errors: unknown[] = [];
  const queue = items.entries();
  const drain = async (): Promise<void> => {
    for (const [index, item] of queue) {
      if (errors.length > 0) return;
      try {
        results[index] = await work(item);
      } catch (error) {
        errors.push(error);
      }
    }
  };
  await Promise.all(Array.from({ length: Math.min(width, items.length) }, drain));
  if (errors.length > 0) throw errors[0];
  return results;
}

/** Lets concurrent callers with the same key share one run. The result is not cached after the run ends. */
export class SingleFlight<T> {
  readonly #running = new Map<string, Promise<T>>();

  run(key: string, work: () => Promise<T>): Promise<T> {
    const running = this.#running.get(key) ?? work().finally(() => this.#running.delete(key));
    this.#running.set(key, running);
    return running;
  }
}

/** Limits how many callers run concurrently. Waiting callers start in the order of their arrival. */
export class Semaphore {
  #free: number;
  readonly #waiting: (() => void)[] = [];

  constructor(count: number) {
    this.#free = count;
  }

  async take<T>(work: () => Promise<T>): Promise<T> {
    this.#free--;
    if (this.#free < 0) await new Promise<void>((resolve) => this.#waiting.push(resolve));
    try {
      return await work();
    } finally {
      this.#free++;
      this.#waiting.shift()?.();
    }
  }
}

const YIELD_AFTER_MS = 10;

/** Maps the items in order, and yields to the event loop regularly so that other work can run. */
export async function mapYielding<T, R>(
  items: readonly T[],
  work: (item: T, index: number) => R | Promise<R>,
): Promise<R[]> {
  const results: R[] = [];
  let sinceMs = performance.now();
  for (const [index, item] of items.entries()) {
    results.push(await work(item, index));
    if (performance.now() - sinceMs < YIELD_AFTER_MS) continue;
    await nextTurn();
    sinceMs = performance.now();
  }
  return results;
}
