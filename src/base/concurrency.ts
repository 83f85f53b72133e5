import { setImmediate as nextTurn, setTimeout as delay } from "node:timers/promises";

export async function sleep(ms: number, signal: AbortSignal | undefined): Promise<void> {
  try {
    await delay(ms, undefined, { signal });
  } catch (error) {
    signal?.throwIfAborted();
    throw error;
  }
}

/** Doubles from `firstMs` with each failure up to `maxMs`, less up to a fifth so that retries spread out. */
export function backoffMs(failures: number, firstMs: number, maxMs: number): number {
  return Math.min(firstMs * 2 ** (failures - 1), maxMs) * (1 - Math.random() / 5);
}

/**
 * A signal that aborts with its parent or after a time. `AbortSignal.any` is not used: on Node 20 it
 * leaks into long-lived parents and loses timeouts to the garbage collector.
 */
export class Deadline {
  readonly #controller = new AbortController();
  readonly #parent: AbortSignal | undefined;
  #timer: NodeJS.Timeout | undefined;
  readonly #follow = (): void => this.#controller.abort(this.#parent?.reason);
  readonly signal: AbortSignal = this.#controller.signal;

  constructor(ms: number, parent: AbortSignal | undefined) {
    this.#parent = parent;
    if (parent?.aborted) this.#follow();
    else parent?.addEventListener("abort", this.#follow, { once: true });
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
    this.#parent?.removeEventListener("abort", this.#follow);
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

/** `setTimeout`, which on its own fires at once for anything over 24 days. */
export function startTimer(ms: number, action: () => void): NodeJS.Timeout {
  return setTimeout(action, Math.min(ms, 2 ** 31 - 1));
}

/** Maps with at most `width` calls under way. After a failure none is started, and those under way finish. */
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

/** Lets concurrent callers with the same key share one run. Nothing is remembered once it ends. */
export class SingleFlight<T> {
  readonly #running = new Map<string, Promise<T>>();

  run(key: string, work: () => Promise<T>): Promise<T> {
    const running = this.#running.get(key) ?? work().finally(() => this.#running.delete(key));
    this.#running.set(key, running);
    return running;
  }
}

/** Lets a limited number of callers work at once, in the order in which they came. */
export class Semaphore {
  #free: number;
  readonly #waiting: (() => void)[] = [];

  constructor(count: number) {
    this.#free = count;
  }

  async take<T>(work: () => Promise<T>): Promise<T> {
    if (this.#free-- <= 0) await new Promise<void>((resolve) => this.#waiting.push(resolve));
    try {
      return await work();
    } finally {
      this.#free++;
      this.#waiting.shift()?.();
    }
  }
}

const LONGEST_TURN_MS = 10;

/** Maps in order, and lets other work in whenever it has had the thread for a while. */
export async function mapYielding<T, R>(
  items: readonly T[],
  work: (item: T, index: number) => R | Promise<R>,
): Promise<R[]> {
  const results: R[] = [];
  let sinceMs = performance.now();
  for (const [index, item] of items.entries()) {
    results.push(await work(item, index));
    if (performance.now() - sinceMs < LONGEST_TURN_MS) continue;
    await nextTurn();
    sinceMs = performance.now();
  }
  return results;
}
