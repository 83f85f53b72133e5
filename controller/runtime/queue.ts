import { backoffMs, startTimer } from "../../src/base/concurrency.ts";

export interface QueueOptions {
  /** Never rejects. */
  run: (key: string) => Promise<void>;
  /** Keys that depend on the same server share a group, so that an unreachable server delays only that group. */
  groupOf: (key: string) => string;
  workers: number;
  workersPerGroup: number;
  /** A run that takes longer than this is waiting on something slow. It continues, but frees its worker. */
  slowAfterMs: number;
  /** The maximum number of runs in progress, including those that have freed their worker. */
  maxInFlight: number;
}

const FIRST_DELAY_MS = 250;

/**
 * A queue of keys. A key is queued at most once, keeps its earliest due time, and never runs concurrently with itself.
 */
export class WorkQueue {
  readonly #options: QueueOptions;
  /** The keys that are due, by group. Groups and keys are both in the order in which they will run. */
  readonly #due = new Map<string, Set<string>>();
  readonly #dueKeys = new Set<string>();
  readonly #timers = new Map<string, { atMs: number; timer: NodeJS.Timeout }>();
  readonly #running = new Map<string, Promise<void>>();
  readonly #runningInGroup = new Map<string, number>();
  readonly #again = new Set<string>();
  readonly #retries = new Map<string, number>();
  readonly #polls = new Map<string, number>();
  #busyWorkers = 0;
  #stopped = false;
  #isPaused = false;

  constructor(options: QueueOptions) {
    this.#options = options;
  }

  add(key: string, delayMs = 0): void {
    if (this.#stopped || this.#dueKeys.has(key) || this.#again.has(key)) return;
    const atMs = Date.now() + delayMs;
    const planned = this.#timers.get(key);
    if (delayMs > 0 && planned && planned.atMs <= atMs) return;
    clearTimeout(planned?.timer);
    this.#timers.delete(key);

    if (delayMs > 0) {
      this.#timers.set(key, { atMs, timer: startTimer(delayMs, () => this.add(key)) });
    } else if (this.#running.has(key)) {
      this.#again.add(key);
    } else {
      const group = this.#options.groupOf(key);
      this.#due.set(group, (this.#due.get(group) ?? new Set<string>()).add(key));
      this.#dueKeys.add(key);
      this.#dispatch();
    }
  }

  /** Runs a key again after an error. The delay doubles with each error in a row, up to `maxDelayMs`. */
  retry(key: string, maxDelayMs: number, minDelayMs = 0): void {
    this.add(key, Math.max(minDelayMs, nextDelayMs(this.#retries, key, maxDelayMs)));
  }

  /**
   * Runs a key again to check for a change that causes no event. The delay doubles too, and is counted separately from
   * errors.
   */
  poll(key: string, maxDelayMs: number): void {
    this.#retries.delete(key);
    this.add(key, nextDelayMs(this.#polls, key, maxDelayMs));
  }

  resetBackoff(key: string): void {
    this.#retries.delete(key);
    this.#polls.delete(key);
  }

  isRetrying(key: string): boolean {
    return this.#retries.has(key);
  }

  /** Queues keys but runs none of them until the promise resolves. */
  startAfter(started: Promise<void>): void {
    this.#isPaused = true;
    void started.then(() => {
      this.#isPaused = false;
      this.#dispatch();
    });
  }

  /** Starts no more runs, and waits for those in progress. */
  async stop(): Promise<void> {
    this.#stopped = true;
    for (const { timer } of this.#timers.values()) clearTimeout(timer);
    await Promise.all(this.#running.values());
  }

  #dispatch(): void {
    const { workers, workersPerGroup, maxInFlight } = this.#options;
    for (const [group, keys] of this.#due) {
      if (
        this.#stopped ||
        this.#isPaused ||
        this.#busyWorkers >= workers ||
        this.#running.size >= maxInFlight
      )
        return;
      const [key] = keys;
      if (key === undefined || (this.#runningInGroup.get(group) ?? 0) >= workersPerGroup) continue;
      keys.delete(key);
      this.#dueKeys.delete(key);
      // Moving the group to the back serves the groups round-robin, also within this loop.
      this.#due.delete(group);
      if (keys.size > 0) this.#due.set(group, keys);
      this.#start(key, group);
    }
  }

  #start(key: string, group: string): void {
    this.#busyWorkers++;
    this.#countInGroup(group, 1);
    let hasWorker = true;
    const freeWorker = (): void => {
      if (hasWorker) this.#busyWorkers--;
      hasWorker = false;
      this.#dispatch();
    };
    const slowTimer = setTimeout(freeWorker, this.#options.slowAfterMs);
    const run = Promise.resolve(key)
      .then(this.#options.run)
      .finally(() => {
        clearTimeout(slowTimer);
        this.#running.delete(key);
        this.#countInGroup(group, -1);
        if (this.#again.delete(key)) this.add(key);
        freeWorker();
      });
    this.#running.set(key, run);
  }

  #countInGroup(group: string, change: number): void {
    const count = (this.#runningInGroup.get(group) ?? 0) + change;
    if (count > 0) this.#runningInGroup.set(group, count);
    else this.#runningInGroup.delete(group);
  }
}

function nextDelayMs(counts: Map<string, number>, key: string, maxDelayMs: number): number {
  const count = (counts.get(key) ?? 0) + 1;
  counts.set(key, count);
  return backoffMs(count, FIRST_DELAY_MS, maxDelayMs);
}
